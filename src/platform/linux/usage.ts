import { measurePodCgroups } from './usage/cgroups.ts';
import { filesystemsOf, listPodUids, measurePodTrees } from './usage/disks.ts';

export const usageOperations = { filesystemsOf, listPodUids, measurePodCgroups, measurePodTrees };
