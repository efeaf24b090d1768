import type { DetachLoopStep } from '../../model/teardown-step.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import type { Action } from '../action.ts';

export const detachLoop: Action<DetachLoopStep> = async ({ loop }, context) => {
  const isAttached = async (): Promise<boolean> =>
    (await context.host.reader(context)('findLoopDevices')).some(
      ({ device, file }) => device === loop.device && file === loop.file,
    );
  // Loop devices' numbers are reused at once.
  if (!(await isAttached())) return { refused: 'it is no longer attached to that file' };
  return {
    record: loop,
    async perform() {
      await writerOn(context.host.workers, context)('detachLoop', loop.device);
      return {
        measure: async () => ({ freed: {}, remains: (await isAttached()) ? 'something still has it open' : undefined }),
      };
    },
  };
};
