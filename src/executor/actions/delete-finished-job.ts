import { whyPodsHoldJob, type BriefPod, type DeleteFinishedJobStep } from '../../model/floods.ts';
import { refOf, type Meta, type ObjectRef } from '../../model/object.ts';
import { listed } from '../../model/prose.ts';
import { briefPod } from '../../sources/cluster/ended-pods.ts';
import type { ApiJob } from '../../sources/cluster/jobs.ts';
import { uncollected } from '../../sources/cluster/old-jobs.ts';
import type { ApiPod } from '../../sources/cluster/trim-pod.ts';
import type { Action, ActionContext, Performed } from '../action.ts';
import { Throttled } from '../throttle.ts';
import { deleteAlone, preconditionsOf, readAgain, stillThere } from './api-object.ts';
import { readPods } from './job-pods.ts';

type NamedPod = BriefPod & Pick<Meta, 'namespace'>;

const COUNTS = new WeakMap<object, Map<string, number>>();

export const deleteFinishedJob: Action<DeleteFinishedJobStep> = async (step, context) => {
  const body = await readAgain<ApiJob>(step.job, context);
  if ('refused' in body) return body;
  const job = uncollected(body);
  if (!job) return { refused: 'it is no longer a finished Job that nothing will collect' };
  // The Job's preconditions say nothing of its pods, which go with it.
  const podBodies = await readPods(body, countOfPods(job.uid, context), context);
  const pods = podBodies.map((pod) => ({ ...briefPod(pod), namespace: job.namespace }));
  const refused = whyPodsHoldJob(pods, context.now());
  if (refused) return { refused };

  return {
    record: { apiVersion: 'v1', kind: 'List', items: [body, ...podBodies] },
    async perform() {
      const refusal = await deleteAlone(step.job, preconditionsOf(body), context);
      if (refusal) return refusal;
      // Losing its owner changes a pod's version. One that is left by a crash here is found as a stray.
      const deleted: NamedPod[] = [];
      for (const pod of pods) if (await deleteOwnPod(pod, context)) deleted.push(pod);
      return performed(step.job, job, deleted, context);
    },
  };
};

/** A finished Job gets no more pods, so the batch's consistent reading has counted them all. */
function countOfPods(jobUid: string, { snapshot }: ActionContext): number | undefined {
  const byJob = snapshot.parts.pods?.ended?.byJob;
  if (!byJob) return undefined;
  const counts = COUNTS.get(byJob) ?? new Map(byJob.map((pods) => [pods.jobUid, pods.count]));
  COUNTS.set(byJob, counts);
  return counts.get(jobUid) ?? 0;
}

/** False if it has to stay. The Job has gone, so after a 429 the step cannot begin again: the pod alone is checked. */
async function deleteOwnPod(pod: NamedPod, context: ActionContext): Promise<boolean> {
  const ref = refOf('v1', 'Pod', pod);
  for (;;) {
    try {
      await deleteAlone(ref, { uid: pod.uid }, context);
      return true;
    } catch (error) {
      if (!(error instanceof Throttled)) throw error;
    }
    const body = await readAgain<ApiPod>(ref, context);
    if ('refused' in body) return true;
    if (whyPodsHoldJob([briefPod(body)], context.now())) return false;
  }
}

/** Made out here, so that it holds on to no body until its batch is measured. */
function performed(ref: ObjectRef, job: Meta, pods: NamedPod[], context: ActionContext): Performed {
  return {
    async measure(settleBy) {
      const podsLeft = await stillThere({ apiVersion: 'v1', kind: 'Pod' }, pods, settleBy, context);
      const jobsLeft = await stillThere(ref, [job], settleBy, context);
      const left = [...jobsLeft.map(({ name }) => `Job ${name}`), ...podsLeft.map(({ name }) => `pod ${name}`)];
      return {
        freed: { jobs: 1 - jobsLeft.length, pods: pods.length - podsLeft.length },
        remains: left.length > 0 ? `still being deleted: ${listed(left)}` : undefined,
      };
    },
  };
}
