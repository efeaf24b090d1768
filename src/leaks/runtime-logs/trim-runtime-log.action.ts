import type { Prepare } from '../../actions/action.ts';
import { readPartsAgain } from '../../actions/read-again.ts';
import { kubelet, nodePods } from '../../evidence/index.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import { runtimeLogs } from './index.ts';
import type { TrimRuntimeLogStep } from './judge.ts';
import type { RuntimeLogOperations } from './worker.ts';
import type { RuntimeLogWriteOperations } from './write-log.ts';

export const prepareTrimRuntimeLog: Prepare<TrimRuntimeLogStep> = async ({ identity }, context) => {
  const parts = await readPartsAgain([runtimeLogs], context, [kubelet, nodePods]);
  const { logs, isInMemory } = parts['runtime-logs'];
  const log = logs.find(({ path, inode }) => `${path}@${inode}` === identity);
  if (!log) return { refused: 'its container has gone, or it is no longer that file' };
  return {
    record: log,
    async perform() {
      const write = writerOn<RuntimeLogWriteOperations>(context.host.workers, context);
      if (!(await write('trimRuntimeLog', log.path, log.inode))) return { refused: 'it is no longer that file' };
      return {
        async measure() {
          const left = await context.host.reader<RuntimeLogOperations>(context)('readRuntimeLog', log.path, log.id);
          return { freed: { [isInMemory ? 'memoryBytes' : 'diskBytes']: Math.max(0, log.bytes - (left?.bytes ?? 0)) } };
        },
      };
    },
  };
};
