import { defineAction } from '../../actions/action.ts';
import { kubelet, mounts, nodePods, runtime, staticPods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_PROCESSES } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeLeakedCgroups, type RemoveCgroupStep } from './judge.ts';

const podCgroups = defineSource({
  name: 'pod-cgroups',
  role: 'resource',
  needs: [kubelet, mounts],
  load: async () => (await import('./read.ts')).readPodCgroups,
});

export const leftoverCgroups = defineSource({
  name: 'leftover-cgroups',
  role: 'other',
  needs: [kubelet, mounts, podCgroups, nodePods, staticPods, runtime],
  load: async () => (await import('./read.ts')).readLeftoverCgroups,
});

const removeCgroup = defineAction<RemoveCgroupStep>({
  name: 'remove-cgroup',
  changes: 'node',
  load: async () => (await import('./remove-cgroup.action.ts')).prepareRemoveCgroup,
});

export const leakedCgroups = defineRule({
  id: 'leaked-cgroups',
  title: 'Cgroups of pods that are gone, and removed cgroups that the kernel cannot free',
  scope: 'node',
  needs: [kubelet, nodePods, staticPods, runtime, leftoverCgroups],
  thresholds: {
    cgroups: {
      default: 100,
      unit: 'count',
      description: 'From this many empty cgroups it is a warning, and below it info',
    },
    dying: { default: 10_000, unit: 'count', description: 'From this many dying cgroups they are a finding' },
  },
  actions: [removeCgroup],
  explains: { uses: ['dead-cgroups'], of: ['gone', 'no pod'] },
  judge: judgeLeakedCgroups,
});

export default defineLeak({ rules: [leakedCgroups], advises: [LOOK_AT_PROCESSES, 'sysctl vm\\.drop_caches=3'] });
