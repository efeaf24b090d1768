import type { Job } from '../../model/batch.ts';
import type { Warning } from '../../model/cluster.ts';
import { groupBy } from '../../model/collections.ts';
import { blockerOf, whatStarted, whyNotARun } from '../../model/job-run.ts';
import type { Meta } from '../../model/object.ts';
import type { Pod } from '../../model/pod.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { timeOf, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';
import { shortMessage } from './trim-pod.ts';

interface ApiEvent extends ApiObject {
  involvedObject: { uid?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
}

const REASONS = new Set([
  'FailedCreate',
  'FailedMount',
  'FailedAttachVolume',
  'FailedMapVolume',
  'FailedCreatePodSandBox',
]);

export const events = defineSource({
  name: 'events',
  needs: ['jobs', 'pods'],
  async read({ api, signal }, { jobs, pods }) {
    const podsOf = groupBy(pods.ofJobs, (pod) => pod.controller?.uid);
    const suspects = jobs.flatMap((job) => unexplained(job, podsOf.get(job.uid) ?? []));
    const warnings: Warning[][] = [];
    for (const inNamespace of groupBy(suspects, ({ namespace }) => namespace).values())
      warnings.push(await readWarnings(api(), inNamespace, signal));
    return warnings.flat();
  },
});

/** The objects of a waiting run whose status does not say what it waits for. */
export function unexplained(job: Job, pods: Pod[]): Meta[] {
  if (whyNotARun(job, pods) ?? pods.some(whatStarted)) return [];
  if (blockerOf(job, pods, () => undefined)) return [];
  return pods.length === 0 ? [job] : pods;
}

/** The latest warning about each of some objects, all of one namespace. */
export async function readWarnings(api: KubeApi, objects: Meta[], signal: AbortSignal): Promise<Warning[]> {
  const [first] = objects;
  if (!first) return [];
  const uids = new Set(objects.map(({ uid }) => uid));
  const fieldSelector = uids.size === 1 ? `type=Warning,involvedObject.uid=${first.uid}` : 'type=Warning';
  const latest = await api.fold(
    resourcePath('v1', 'events', first.namespace),
    // The API server keeps no cache of Events, so they may as well be read in pages.
    { fieldSelector, consistent: true, signal },
    () => new Map<string, Warning>(),
    (tally, { metadata, involvedObject: { uid = '' }, reason = '', message = '', lastTimestamp }: ApiEvent) => {
      if (!uids.has(uid) || !REASONS.has(reason)) return;
      const at = timeOf(lastTimestamp ?? metadata.creationTimestamp) ?? 0;
      if (at >= (tally.get(uid)?.at ?? 0)) tally.set(uid, { uid, reason, message: shortMessage(message), at });
    },
  );
  return [...latest.values()];
}
