import { oomLoopOf, whyNotEvictable } from '../../model/oom-loop.ts';
import type { Pod } from '../../model/pod.ts';
import type { EvictPodStep } from '../../model/step.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { trimPod, type ApiPod } from '../../sources/cluster/trim-pod.ts';
import { readUsage } from '../../sources/cluster/volume-usage.ts';
import type { Action, ActionContext, Measurement } from '../action.ts';
import { pathOf, preconditionsOf, readAgain, refusalFor, stillThere } from './api-object.ts';

export const evictPod: Action<EvictPodStep> = async (step, context) => {
  const body = await readAgain<ApiPod>(step.pod, context);
  if ('refused' in body) return body;
  const pod = trimPod(body);
  const loop = oomLoopOf(pod);
  if (!loop) return { refused: 'no container of it is down after an OOM kill' };
  const refused = whyNotEvictable(pod) ?? (loop.killedBeforeStart ? undefined : await whyNotFull(step, pod, context));
  if (refused) return { refused };

  return {
    record: body,
    async perform() {
      const eviction = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { namespace: pod.namespace, name: pod.name },
        deleteOptions: { preconditions: preconditionsOf(body) },
      };
      try {
        await context.api().send('POST', `${pathOf(step.pod)}/eviction`, eviction, { signal: context.signal });
      } catch (error) {
        if (error instanceof ApiError && error.causes.includes('DisruptionBudget'))
          return { refused: `a PodDisruptionBudget does not allow it: ${error.message}` };
        return refusalFor(error);
      }
      return { measure: (settleBy) => measure(pod, settleBy, context) };
    },
  };
};

async function whyNotFull(step: EvictPodStep, pod: Pod, { api, signal }: ActionContext): Promise<string | undefined> {
  const [usage] = await readUsage(api(), pod.node ?? '', [pod], signal);
  if (!usage) return 'its memory volume could not be measured';
  return usage.bytes < step.fullBytes ? 'its memory volume is no longer full' : undefined;
}

/** It claims no bytes: from the API there is no second reading of the node's memory. */
async function measure(pod: Pod, settleBy: number, context: ActionContext): Promise<Measurement> {
  const left = await stillThere({ apiVersion: 'v1', kind: 'Pod' }, [pod], settleBy, context);
  return left.length > 0 ? { freed: {}, remains: 'the pod is still terminating' } : { freed: { pods: 1 } };
}
