import type { ApiJob } from '../../evidence/jobs/jobs.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext } from '../action.ts';
import { podsIn, type Listing } from '../dependents/index.ts';

/**
 * A Job's pods as they are now. `fullCount` is how many it has, if a consistent read shows that and its controller
 * will make no more while those exist.
 */
export async function readPods(
  job: ApiJob,
  fullCount: number | undefined,
  listings: Listing[],
  context: ActionContext,
): Promise<ApiPod[]> {
  const { api, signal, bulk } = context;
  const { namespace, uid } = job.metadata;
  const isOwn = (pod: ApiPod): boolean => pod.metadata.ownerReferences?.some((owner) => owner.uid === uid) ?? false;
  const whole = (pod: ApiPod): ApiPod => ({ apiVersion: 'v1', kind: 'Pod', ...pod }) as ApiPod;
  const labels = Object.entries(job.spec.selector?.matchLabels ?? {});
  const ownLabel = labels.find(([, value]) => value === uid);

  if (!bulk || !ownLabel) {
    const labelSelector = labels.map((label) => label.join('=')).join(',') || undefined;
    const options = { labelSelector, consistent: true, signal };
    return api().list(resourcePath('v1', 'pods', namespace), options, (pod: ApiPod) =>
      isOwn(pod) ? whole(pod) : undefined,
    );
  }

  // A consistent list may read the whole namespace from etcd. The listings give only names, and only if they add up.
  const named = podsIn(listings, uid);
  if (named.length === fullCount) {
    const pods: ApiPod[] = [];
    for (const known of named) {
      const pod = await api().get<ApiPod>(resourcePath('v1', 'pods', namespace, known.name), { signal });
      // One whose labels were taken off is no longer the Job's, though it may still name its owner.
      if (pod?.metadata.uid === known.uid && isOwn(pod) && pod.metadata.labels?.[ownLabel[0]] === uid)
        pods.push(whole(pod));
    }
    if (pods.length === fullCount) return pods;
  }
  return (await bulk.podLists.including(namespace, ownLabel)).filter(isOwn).map(whole);
}
