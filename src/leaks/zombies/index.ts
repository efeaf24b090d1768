import { kubelet, mounts, nodePods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_PROCESSES, NAME } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeZombieProcesses } from './judge.ts';

export const zombies = defineSource({
  name: 'zombies',
  role: 'other',
  needs: [kubelet, mounts],
  load: async () => (await import('./read.ts')).readZombies,
});

export const zombieProcesses = defineRule({
  id: 'zombie-processes',
  title: 'Ended processes that their parent does not reap, each of which keeps a PID',
  scope: 'node',
  needs: [kubelet, zombies],
  wants: [nodePods],
  thresholds: {
    zombies: { default: 100, unit: 'count', description: 'From this many in one pod or service they are a finding' },
    share: { default: 10, unit: 'percent', description: 'Fewer are a finding too, from this share of the PID limit' },
    criticalShare: {
      default: 80,
      unit: 'percent',
      description: 'Zombies that hold their share are critical when this much of the limit is in use',
    },
  },
  explains: { uses: ['zombies'] },
  judge: judgeZombieProcesses,
});

export default defineLeak({
  rules: [zombieProcesses],
  limits: {
    // The node's, or one pod's or service's.
    pids: {
      heldBy: ({ held, subject }, { name }) => (['pids', `pids/${subject.name}`].includes(name) ? held.pids : 0),
    },
  },
  advises: [`kubectl describe pod -n ${NAME} ${NAME}`, LOOK_AT_PROCESSES],
});
