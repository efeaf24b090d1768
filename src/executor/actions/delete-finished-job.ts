import { whyPodsHoldJob, type DeleteFinishedJobStep } from '../../model/floods.ts';
import { refOf } from '../../model/object.ts';
import { listed } from '../../model/prose.ts';
import { briefPod } from '../../sources/cluster/ended-pods.ts';
import type { ApiJob } from '../../sources/cluster/jobs.ts';
import { uncollected } from '../../sources/cluster/old-jobs.ts';
import type { Action } from '../action.ts';
import { deleteAlone, preconditionsOf, readAgain, stillThere } from './api-object.ts';
import { readPods } from './delete-job.ts';

export const deleteFinishedJob: Action<DeleteFinishedJobStep> = async (step, context) => {
  const body = await readAgain<ApiJob>(step.job, context);
  if ('refused' in body) return body;
  const job = uncollected(body);
  if (!job) return { refused: 'it is no longer a finished Job that nothing will collect' };
  // The Job's preconditions say nothing of its pods, which go with it.
  const podBodies = await readPods(body, context);
  const pods = podBodies.map((pod) => ({ ...briefPod(pod), namespace: job.namespace }));
  const refused = whyPodsHoldJob(pods, context.now());
  if (refused) return { refused };

  return {
    record: { apiVersion: 'v1', kind: 'List', items: [body, ...podBodies] },
    async perform() {
      const refusal = await deleteAlone(step.job, preconditionsOf(body), context);
      if (refusal) return refusal;
      // Losing its owner changes a pod's version. One that is left by a crash here is found as a stray.
      for (const pod of pods) await deleteAlone(refOf('v1', 'Pod', pod), { uid: pod.uid }, context);
      return {
        async measure(settleBy) {
          const podsLeft = await stillThere({ apiVersion: 'v1', kind: 'Pod' }, pods, settleBy, context);
          const jobsLeft = await stillThere(step.job, [job], settleBy, context);
          const left = [...jobsLeft.map(({ name }) => `Job ${name}`), ...podsLeft.map(({ name }) => `pod ${name}`)];
          return {
            freed: { jobs: 1 - jobsLeft.length, pods: pods.length - podsLeft.length },
            remains: left.length > 0 ? `still being deleted: ${listed(left)}` : undefined,
          };
        },
      };
    },
  };
};
