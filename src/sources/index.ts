import { clusterSources } from './cluster/index.ts';
import { csiDrivers } from './node/csi-drivers.ts';
import { kubelet } from './node/kubelet.ts';
import { leftoverMounts } from './node/leftover-mounts.ts';
import { mounts } from './node/mounts.ts';
import { nodePods } from './node/node-pods.ts';
import { runtime } from './node/runtime.ts';
import { staticPods } from './node/static-pods.ts';
import type { Source } from './source.ts';

/** In the order that reports list them. */
export const sources: readonly Source[] = [
  ...clusterSources,
  kubelet,
  mounts,
  runtime,
  staticPods,
  nodePods,
  csiDrivers,
  leftoverMounts,
];
