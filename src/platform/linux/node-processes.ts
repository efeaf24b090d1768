import { countDyingCgroups, inspectCgroup, listPodCgroups, podPidUsage } from './node-processes/cgroups.ts';
import { findIdleShims } from './node-processes/shims.ts';
import { findZombies } from './node-processes/zombies.ts';
import { describeProcess } from './processes.ts';

export const nodeProcessOperations = {
  countDyingCgroups,
  describeProcess,
  findIdleShims,
  findZombies,
  inspectCgroup,
  listPodCgroups,
  podPidUsage,
};
