// The sources that several leaks read. Each loads its reader when it is first read.
import {
  CLAIM_FIELDS,
  CRONJOB_WATCH,
  JOB_WATCH,
  METADATA,
  NODE_WATCHES,
  POD_WATCHES,
} from './cluster/fields-in-use.ts';
import { all, watch } from './cluster/shape.ts';
import type { ObjectCensus, ObjectCollector } from './objects/census.ts';
import { LEDGER_TEXT } from './ledgers/ledger.ts';
import type { Collector, PodCensus } from './pods/census.ts';
import type { ApiPod } from './pods/trim-pod.ts';
import type { Given } from './snapshot.ts';
import { defineSource, type Source } from './source.ts';
import type { TextOf } from './text.ts';

export const cronJobs = defineSource({
  name: 'cronjobs',
  role: 'other',
  watches: [CRONJOB_WATCH],
  rights: ['get cronjobs.batch'],
  load: async () => (await import('./jobs/cronjobs.ts')).readCronJobs,
});

export const jobs = defineSource({
  name: 'jobs',
  role: 'other',
  watches: [JOB_WATCH],
  rights: ['get jobs.batch'],
  load: async () => (await import('./jobs/jobs.ts')).readJobs,
});

export const pods = defineSource({
  name: 'pods',
  role: 'other',
  // Jobs come first, so that no Job seems to lack a pod only because it was made after the pods were listed.
  after: [jobs],
  watches: POD_WATCHES,
  rights: ['get pods'],
  load: async () => (await import('./pods/read.ts')).readCensus,
});

/** The census, with what a collector adds to it. Checks that a snapshot knows what to keep of that. */
export function podsWith<Found extends object>(
  collector: Omit<Collector<Found>, 'text'> & NoInfer<TextOf<'pods', Found> & Pick<Collector, 'text'>>,
): Source<'pods', PodCensus & Found> {
  return { ...pods, collectors: [collector] } as Source as Source<'pods', PodCensus & Found>;
}

/** For findings that name the pods which wait for a volume. */
export const waitingPods = podsWith({
  watches: [
    watch(
      'v1',
      'pods',
      {
        metadata: all('uid creationTimestamp deletionTimestamp'),
        spec: CLAIM_FIELDS,
        status: { conditions: all('type status') },
      },
      ({ status }: ApiPod) => status?.phase === 'Pending',
    ),
  ],
  text: { claims: 'word' },
  load: async () => (await import('./pods/claims.ts')).tallyWaiting,
});

export const nodes = defineSource({
  name: 'nodes',
  role: 'other',
  watches: NODE_WATCHES,
  rights: ['get nodes'],
  load: async () => (await import('./cluster/read.ts')).readNodes,
});

export const namespaces = defineSource({
  name: 'namespaces',
  role: 'other',
  watches: [watch('v1', 'namespaces', { metadata: METADATA })],
  rights: ['get namespaces'],
  load: async () => (await import('./cluster/read.ts')).readNamespaces,
});

export const objectCounts = defineSource({
  name: 'object-counts',
  role: 'other',
  rights: ['get /metrics'],
  // The API server renders megabytes for its metrics.
  isCostly: true,
  load: async () => (await import('./objects/counts.ts')).readObjectCounts,
});

/** Every kind that may be listed. It declares no rights: a leak names the kinds that the controller should see. */
const objects = defineSource({
  name: 'objects',
  role: 'other',
  after: [objectCounts],
  rights: [],
  text: { undiscovered: 'word' },
  withhold: (_, dump) => dump.note('objects', 'only the kinds that are in the dump were checked'),
  isCostly: true,
  load: async () => (await import('./objects/read.ts')).readObjects,
});

/** The census of all kinds but pods, with what a collector adds to it. Checks that a snapshot knows what to keep of that. */
export function objectsWith<Found extends object>(
  collector: Omit<ObjectCollector<Found>, 'text' | 'watches'> &
    NoInfer<TextOf<'objects', Found> & Pick<Collector, 'text'>>,
): Source<'objects', ObjectCensus & Found> {
  return { ...objects, collectors: [{ ...collector, watches: [] }] } as Source as Source<
    'objects',
    ObjectCensus & Found
  >;
}

export const kubelet = defineSource({
  name: 'kubelet',
  role: 'other',
  load: async () => (await import('./kubelet/read.ts')).readKubelet,
});

export const mounts = defineSource({
  name: 'mounts',
  role: 'resource',
  needs: [kubelet],
  load: async () => (await import('../platform/linux/mount-table.ts')).readMounts,
});

export const podFolders = defineSource({
  name: 'pod-folders',
  role: 'resource',
  needs: [kubelet],
  load: async () => (await import('./kubelet/read.ts')).readPodFolders,
});

export const runtime = defineSource({
  name: 'runtime',
  role: 'owner',
  needs: [kubelet],
  load: async () => (await import('./node/local-pods.ts')).readRuntime,
});

export const staticPods = defineSource({
  name: 'static-pods',
  role: 'owner',
  needs: [kubelet],
  load: async () => (await import('./node/local-pods.ts')).readStaticPods,
});

export const nodePods = defineSource({
  name: 'node-pods',
  role: 'owner',
  needs: [kubelet],
  after: [mounts, podFolders, runtime],
  begin: async (context, needed: Given<'kubelet'>) =>
    (await import('./node/node-pods.ts')).askForOwnNode(context, needed),
  load: async () => (await import('./node/node-pods.ts')).readNodePods,
});

export const leftoverMounts = defineSource({
  name: 'leftover-mounts',
  role: 'other',
  needs: [kubelet, mounts, nodePods, staticPods, runtime],
  load: async () => (await import('./mounts/leftover-mounts.ts')).readLeftoverMounts,
});

export const signals = defineSource({
  name: 'signals',
  role: 'other',
  needs: [kubelet],
  after: [mounts],
  load: async () => (await import('./pressure/signals.ts')).readSignals,
});

export const evictionThresholds = defineSource({
  name: 'eviction-thresholds',
  role: 'other',
  needs: [kubelet, mounts, signals],
  after: [nodePods],
  load: async () => (await import('./pressure/eviction-thresholds.ts')).readEvictionThresholds,
});

export const usage = defineSource({
  name: 'usage',
  role: 'other',
  needs: [kubelet, mounts, signals, evictionThresholds],
  after: [runtime, nodePods],
  text: LEDGER_TEXT,
  load: async () => (await import('./pressure/usage.ts')).readUsageNearThresholds,
});

export const images = defineSource({
  name: 'images',
  role: 'other',
  needs: [kubelet, nodePods, staticPods, runtime],
  load: async () => (await import('./images/read.ts')).readImages,
});

export const deletedFiles = defineSource({
  name: 'deleted-files',
  role: 'other',
  needs: [kubelet],
  load: async () => (await import('./deleted-files/read.ts')).readDeletedFiles,
});
