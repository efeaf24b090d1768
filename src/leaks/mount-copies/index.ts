import { kubelet, mounts, nodePods, runtime, staticPods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_MOUNTS, NAME, PATH, UNMOUNT } from '../advice.ts';
import { defineLeak, defineRule, limitOn } from '../define.ts';
import { judgeMultiplyingMounts } from './judge-multiplying.ts';
import { judgePinnedMount } from './judge-pinned.ts';

const mountGrowth = defineSource({
  name: 'mount-growth',
  role: 'other',
  needs: [kubelet, mounts],
  after: [nodePods],
  text: { container: 'word', volume: 'word', mountPath: 'path', hostPath: 'path' },
  load: async () => (await import('./read.ts')).readMountGrowth,
});

const namespaceMounts = defineSource({
  name: 'namespace-mounts',
  role: 'resource',
  needs: [kubelet, mounts],
  text: { hostPath: 'path' },
  load: async () => (await import('./read.ts')).readNamespaceMounts,
});

const pinnedMounts = defineSource({
  name: 'pinned-mounts',
  role: 'other',
  needs: [kubelet, namespaceMounts, nodePods, staticPods, runtime],
  text: { hostPath: 'path' },
  load: async () => (await import('./read.ts')).readPinnedMounts,
});

export const pinnedMount = defineRule({
  id: 'pinned-mount',
  title: 'Volumes that are gone from the host, but alive in another mount namespace',
  scope: 'node',
  needs: [kubelet, nodePods, staticPods, runtime, pinnedMounts],
  thresholds: {
    leastMemory: {
      default: 2 ** 20,
      unit: 'bytes',
      description: 'A tmpfs that cannot be attributed to a pod is reported from this size.',
    },
    criticalMemory: {
      default: 2 ** 30,
      unit: 'bytes',
      description: "One holder that keeps this much of pods' memory is critical.",
    },
  },
  judge: judgePinnedMount,
});

export const multiplyingMounts = defineRule({
  id: 'multiplying-mounts',
  title: 'Mounts that multiply on the host each time that a container starts',
  scope: 'node',
  needs: [kubelet, mounts, mountGrowth],
  wants: [nodePods],
  thresholds: {
    criticalRestarts: {
      default: 5,
      unit: 'count',
      description: 'Mounts that reach fs.mount-max within this many restarts are critical.',
    },
    unexplainedHeight: {
      default: 32,
      unit: 'count',
      description: "A stack that none of the node's pods accounts for is info below this height.",
    },
  },
  judge: judgeMultiplyingMounts,
});

export default defineLeak({
  rules: [pinnedMount, multiplyingMounts],
  limits: { mounts: limitOn('mounts') },
  advises: [
    `kubectl get pod --namespace ${NAME} ${NAME} -o yaml`,
    UNMOUNT,
    LOOK_AT_MOUNTS,
    `findmnt --list --noheadings --output TARGET \\| grep -cxF ${PATH}`,
  ],
});
