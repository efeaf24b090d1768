// runc and crun add a line to a container's log.json whenever they fail, and nothing rotates it. An exec probe whose
// program is missing fails for ever, and the file is in /run, which the runtime needs to start anything.
import { defineAction } from '../../actions/action.ts';
import { kubelet, nodePods, runtime } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_OBJECTS } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeGrowingRuntimeLog, STATE_LIMIT, type TrimRuntimeLogStep } from './judge.ts';

export const runtimeLogs = defineSource({
  name: 'runtime-logs',
  role: 'other',
  needs: [kubelet, runtime],
  after: [nodePods],
  text: { folder: 'path', container: 'word' },
  load: async () => (await import('./read.ts')).readRuntimeLogs,
});

const trimRuntimeLog = defineAction<TrimRuntimeLogStep>({
  name: 'trim-runtime-log',
  changes: 'node',
  load: async () => (await import('./trim-runtime-log.action.ts')).prepareTrimRuntimeLog,
});

export const growingRuntimeLog = defineRule({
  id: 'growing-runtime-log',
  title: "A container's log.json in /run that a failing exec probe adds to for ever",
  scope: 'node',
  needs: [kubelet, runtimeLogs],
  mayBeDenied: [runtimeLogs],
  wants: [nodePods],
  thresholds: {
    bytes: { default: 4 * 2 ** 20, unit: 'bytes', description: 'From this size a log is reported, whatever wrote it' },
    fullShare: { default: 90, unit: 'percent', description: 'From this share of /run in use, it is critical' },
  },
  actions: [trimRuntimeLog],
  judge: judgeGrowingRuntimeLog,
});

export default defineLeak({
  rules: [growingRuntimeLog],
  limits: {
    [STATE_LIMIT]: {
      heldBy: ({ rule, held }) => (rule === growingRuntimeLog.id ? (held.memoryBytes ?? held.diskBytes) : 0),
    },
  },
  advises: [LOOK_AT_OBJECTS],
});
