import { all, watch } from '../../evidence/cluster/shape.ts';
import { waitingPods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_OBJECTS } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeStrandedStorage } from './judge.ts';
import type { StorageParts } from './read.ts';

const storage = defineSource({
  name: 'storage',
  role: 'other',
  text: { storageClass: 'word', claim: 'word', attacher: 'word', volume: 'word' },
  watches: [
    watch('v1', 'persistentvolumes', {
      metadata: all('name creationTimestamp'),
      spec: { ...all('capacity storageClassName persistentVolumeReclaimPolicy'), claimRef: all('namespace name') },
      status: all('phase message lastPhaseTransitionTime'),
    }),
    watch('storage.k8s.io/v1', 'volumeattachments', {
      metadata: all('name creationTimestamp deletionTimestamp'),
      spec: { ...all('attacher nodeName'), source: all('persistentVolumeName') },
      status: all('detachError'),
    }),
    watch('v1', 'nodes', { metadata: all('name') }),
  ],
  // A Node that was merely left out would have its attachments called stranded, and forced off it.
  withhold({ storage: part }: Partial<StorageParts>, dump) {
    if (!part?.attachments.length || dump.whyNodesMayLack === undefined) return;
    part.attachments = [];
    dump.note('storage', `attachments were not judged: ${dump.whyNodesMayLack}`, 'error');
  },
  load: async () => (await import('./read.ts')).readStorage,
});

const unboundClaims = defineSource({
  name: 'unbound-claims',
  role: 'other',
  needs: [storage, waitingPods],
  text: { claim: 'word', volume: 'word' },
  rights: ['list persistentvolumeclaims'],
  load: async () => (await import('./read-claims.ts')).readUnboundClaims,
});

const idleAttachments = defineSource({
  name: 'idle-attachments',
  role: 'other',
  needs: [storage, waitingPods],
  text: { claim: 'word', attacher: 'word', volume: 'word' },
  rights: ['list pods'],
  load: async () => (await import('./read-idle.ts')).readIdleAttachments,
});

export const strandedStorage = defineRule({
  id: 'stranded-storage',
  title: 'Released volumes, and attachments to nodes that are gone or have no use for them',
  scope: 'cluster',
  needs: [storage],
  mayBeDenied: [storage],
  wants: [waitingPods, unboundClaims, idleAttachments],
  thresholds: {
    retainedFor: {
      default: 30 * 86_400_000,
      unit: 'duration',
      description: 'After this long a retained volume is a warning; until then it is info',
    },
    detachingFor: {
      default: 2 * 60_000,
      unit: 'duration',
      description: 'How long a pod may wait for its volume to leave another node, however low --min-age is',
    },
    deletingFor: {
      default: 5 * 60_000,
      unit: 'duration',
      description: 'How long a provisioner may take to delete a released volume, however low --min-age is',
    },
  },
  judge: judgeStrandedStorage,
});

export default defineLeak({ rules: [strandedStorage], advises: [LOOK_AT_OBJECTS] });
