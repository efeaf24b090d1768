import type { Prepare } from '../../actions/action.ts';
import { readPartsAgain } from '../../actions/read-again.ts';
import { kubelet, nodePods } from '../../evidence/index.ts';
import { pause } from '../../platform/abort.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import { leakedLoops } from './index.ts';
import { identityOfLoop, type ReleaseLoopStep } from './judge.ts';

/** udev opens a device for a moment whenever it changes, and the kernel detaches it at the last close. */
const LETTING_GO_MS = 2000;

export const prepareReleaseLoop: Prepare<ReleaseLoopStep> = async ({ identity }, context) => {
  // The API was asked for the whole batch, and a UID does not come back.
  const parts = await readPartsAgain([leakedLoops], context, [kubelet, nodePods]);
  const loop = parts['leaked-loops'].find((each) => identityOfLoop(each) === identity);
  if (!loop) return { refused: 'it has been detached, or its pod may run' };
  if (loop.inUse !== undefined) return { refused: loop.inUse };
  const { device, file, numbers, backing } = loop;
  const isAttached = async (): Promise<boolean> =>
    (await context.host.reader(context)('findLoopDevices')).some(
      (each) => each.device === device && each.file.startsWith(file),
    );
  return {
    record: loop,
    async perform() {
      const write = writerOn(context.host.workers, context);
      const result = await write('detachUnusedLoop', device, numbers[0] ?? '', backing);
      if (result === 'busy') return { refused: 'it is mounted somewhere, or another device is built on it' };
      if (result === 'changed') return { refused: 'it is no longer attached to that file' };
      const deadline = performance.now() + LETTING_GO_MS;
      return {
        async measure() {
          while ((await isAttached()) && performance.now() < deadline) await pause(50, context.signal);
          return (await isAttached())
            ? { freed: {}, remains: 'something still has it open, and it goes when that closes it' }
            : { freed: { loopDevices: 1 } };
        },
      };
    },
  };
};
