// containerd keeps what a pull has fetched under a lease until the image exists. A pull that dies leaves its lease for a
// day, and on a quiet node for longer. CRI shows none of it, so the kubelet's image collector cannot free it.
import { defineAction } from '../../actions/action.ts';
import { kubelet, nodePods, runtime } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { PATH, TEXT } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeOrphanedImageData } from './judge.ts';
import type { CollectGarbageStep, DeleteLeaseStep } from './leftovers.ts';

export const imageLeftovers = defineSource({
  name: 'image-leftovers',
  role: 'other',
  needs: [kubelet, runtime],
  text: { snapshotter: 'word' },
  load: async () => (await import('./read.ts')).readImageLeftovers,
});

const collectGarbage = defineAction<CollectGarbageStep>({
  name: 'collect-image-data',
  changes: 'node',
  load: async () => (await import('./collect.action.ts')).prepareCollectGarbage,
});

const deleteLease = defineAction<DeleteLeaseStep>({
  name: 'delete-pull-lease',
  changes: 'node',
  load: async () => (await import('./collect.action.ts')).prepareDeleteLease,
});

export const orphanedImageData = defineRule({
  id: 'orphaned-image-data',
  title: "containerd's snapshots and content that no image or container owns",
  scope: 'node',
  needs: [kubelet, imageLeftovers],
  mayBeDenied: [imageLeftovers],
  wants: [nodePods],
  thresholds: {
    bytes: { default: 16 * 2 ** 20, unit: 'bytes', description: 'What one cause leaves is reported from this much' },
    keptBytes: {
      default: 256 * 2 ** 20,
      unit: 'bytes',
      description:
        'What someone keeps with a pin or a lease of their own is a warning from this much, and below it info',
    },
  },
  actions: [collectGarbage, deleteLease],
  relieves: ['imagefs.available', 'imagefs.inodesFree'],
  judge: judgeOrphanedImageData,
});

export default defineLeak({
  rules: [orphanedImageData],
  advises: [
    `ctr(?: --address ${PATH})? --namespace k8s\\.io (?:leases list|content list|snapshots --snapshotter ${TEXT} info ${TEXT})`,
  ],
});
