import { listAt, textAt, valueAt } from '../../lint/fields.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { sharedReads } from './shared-reads.ts';

export interface CronJob extends ApiObject {
  status?: { active?: { name: string }[] };
}

/** The reference to the CronJob that controls a Job. Another group's kind of that name is not one. */
export function cronJobOwnerOf(job: unknown): { name: string; uid: string } | undefined {
  const owner = listAt(job, 'metadata', 'ownerReferences').find((each) => valueAt(each, 'controller') === true);
  const [name, uid] = [textAt(owner, 'name'), textAt(owner, 'uid')];
  const isCronJob = textAt(owner, 'kind') === 'CronJob' && textAt(owner, 'apiVersion')?.startsWith('batch/');
  return isCronJob && name !== undefined && uid !== undefined ? { name, uid } : undefined;
}

export type ReadCronJob = (namespace: string, job: unknown, signal: AbortSignal) => Promise<CronJob | undefined>;

/** Reads a Job's CronJob as it is now, so that an annotation counts from the moment that it is set. */
export function cronJobReader(api: KubeApi): ReadCronJob {
  const get = sharedReads((path, signal) => api.get<CronJob>(path, { signal }));
  return async (namespace, job, signal) => {
    const owner = cronJobOwnerOf(job);
    if (!owner) return undefined;
    const cronJob = await get(resourcePath('batch/v1', 'cronjobs', namespace, owner.name), signal);
    return cronJob?.metadata.uid === owner.uid ? cronJob : undefined;
  };
}
