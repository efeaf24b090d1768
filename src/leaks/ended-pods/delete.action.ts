import type { ActionContext, Prepare } from '../../actions/action.ts';
import { listNamespace } from '../../actions/dependents/index.ts';
import { readAgain, readMetadata } from '../../actions/objects/api-object.ts';
import { prepareDeletion, whyAnyWipes } from '../../actions/objects/deletion.ts';
import { readPods } from '../../actions/objects/job-pods.ts';
import { whyDeletionWipes } from '../../actions/objects/wiped-mounts.ts';
import { uncollected, type ApiJob } from '../../evidence/jobs/jobs.ts';
import { trimPod, type ApiPod } from '../../evidence/pods/trim-pod.ts';
import { trimMetadata } from '../../platform/kube/metadata.ts';
import { briefPod, briefStray } from './collect.ts';
import { formerJobOf, whyPodsHoldJob, type DeleteFinishedJobStep, type DeletePodStep } from './parts.ts';

export const prepareDeletePod: Prepare<DeletePodStep> = async (step, context) => {
  const listings = await listNamespace(step.pod.namespace, context);
  const body = await readAgain<ApiPod>(step.pod, context);
  if ('refused' in body) return body;
  const pod = trimMetadata(body.metadata);
  if (pod.deletedAt !== undefined) return { refused: 'it is already being deleted' };
  if (pod.controller?.uid !== step.ownerUid) return { refused: 'its owner has changed' };
  const refused =
    (pod.controller ? briefPod(body) : briefStray(body)).obstacle ??
    (pod.controller ? undefined : await whyNotAStray(body, context)) ??
    (await whyDeletionWipes(body, context));
  if (refused) return { refused };

  const perform = prepareDeletion({ ref: step.pod, body, pods: [], since: step.keep.since }, listings, context);
  return 'refused' in perform ? perform : { record: body, perform };
};

async function whyNotAStray(pod: ApiPod, context: ActionContext): Promise<string | undefined> {
  const job = formerJobOf(pod);
  if (!job) return 'it is no longer a pod that a Job left behind';
  const ref = { apiVersion: 'batch/v1', kind: 'Job', namespace: pod.metadata.namespace, ...job };
  return (await readMetadata(ref, context)) && `its Job ${job.name} exists`;
}

export const prepareDeleteFinishedJob: Prepare<DeleteFinishedJobStep> = async (step, context) => {
  const listings = await listNamespace(step.job.namespace, context);
  const body = await readAgain<ApiJob>(step.job, context);
  if ('refused' in body) return body;
  const job = uncollected(body);
  if (!job) return { refused: 'it is no longer a finished Job that nothing will collect' };
  // The Job's preconditions say nothing of its pods, which go with it.
  const podBodies = await readPods(body, step.fullCount, listings, context);
  const refused = whyPodsHoldJob(podBodies.map(briefPod), context.now()) ?? (await whyAnyWipes(podBodies, context));
  if (refused) return { refused };

  const whyPodStays = (pod: ApiPod): string | undefined => whyPodsHoldJob([briefPod(pod)], context.now());
  const deletion = { ref: step.job, body, pods: podBodies.map(trimPod), whyPodStays, since: job.finishedAt };
  const perform = prepareDeletion(deletion, listings, context);
  if ('refused' in perform) return perform;
  return { record: { apiVersion: 'v1', kind: 'List', items: [body, ...podBodies] }, perform };
};
