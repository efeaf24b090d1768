import { setTimeout as sleep } from 'node:timers/promises';
import type { Prepare } from '../../actions/action.ts';
import { codeOf } from '../../core/errors.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import type { DetachLoopStep, TeardownParts } from '../teardown.ts';
import { whyInUse } from './guard.ts';

/** udev opens a device whenever it changes, and until it lets go the mount that holds the file is busy. */
const LETTING_GO_MS = 1000;

export const detachLoop: Prepare<DetachLoopStep, TeardownParts> = async ({ loop, roots, stopsLater }, context) => {
  const inUse = whyInUse(context, { path: loop.file, roots, stopsLater });
  if (inUse !== undefined) return { refused: inUse };
  const isAttached = async (): Promise<boolean> =>
    (await context.host.reader(context)('findLoopDevices')).some(
      ({ device, file }) => device === loop.device && file === loop.file,
    );
  // Loop devices' numbers are reused at once.
  if (!(await isAttached())) return { refused: 'it is no longer attached to that file' };
  return {
    record: loop,
    async perform() {
      await writerOn(context.host.workers, context)('detachLoop', loop.device).catch((error: unknown) => {
        // One that mount(8) set up goes by itself.
        if (codeOf(error) !== 'ENXIO') throw error;
      });
      const deadline = performance.now() + LETTING_GO_MS;
      while ((await isAttached()) && performance.now() < deadline) await sleep(50);
      return {
        measure: async () => ({ freed: {}, remains: (await isAttached()) ? 'something still has it open' : undefined }),
      };
    },
  };
};
