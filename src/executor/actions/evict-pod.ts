import { oomLoopOf, whyNotEvictable } from '../../model/oom-loop.ts';
import type { Pod } from '../../model/pod.ts';
import type { EvictPodStep } from '../../model/step.ts';
import { trimPod, type ApiPod } from '../../sources/cluster/trim-pod.ts';
import { readUsage } from '../../sources/cluster/volume-usage.ts';
import type { Action, ActionContext } from '../action.ts';
import { preconditionsOf, readAgain } from './api-object.ts';
import { measureEviction, sendEviction } from './eviction.ts';

export const evictPod: Action<EvictPodStep> = async (step, context) => {
  const body = await readAgain<ApiPod>(step.pod, context);
  if ('refused' in body) return body;
  const pod = trimPod(body);
  const refused = await whyNotLooping(step.fullBytes, pod, context);
  if (refused) return { refused };
  return {
    record: body,
    async perform() {
      const refusal = await sendEviction(step.pod, { preconditions: preconditionsOf(body) }, context);
      return refusal ?? { measure: (settleBy) => measureEviction(pod, settleBy, context) };
    },
  };
};

async function whyNotLooping(fullBytes: number, pod: Pod, { api, signal }: ActionContext): Promise<string | undefined> {
  const loop = oomLoopOf(pod);
  if (!loop) return 'no container of it is down after an OOM kill';
  if (whyNotEvictable(pod) !== undefined || loop.killedBeforeStart) return whyNotEvictable(pod);
  const [usage] = await readUsage(api(), pod.node ?? '', [pod], signal);
  if (!usage) return 'its memory volume could not be measured';
  return usage.bytes < fullBytes ? 'its memory volume is no longer full' : undefined;
}
