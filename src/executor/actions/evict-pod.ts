import { whyNeverEvicted } from '../../model/eviction.ts';
import { isWithin } from '../../model/mount.ts';
import type { Meta } from '../../model/object.ts';
import { oomLoopOf, whyNotEvictable } from '../../model/oom-loop.ts';
import { podFolder, podMountPoint } from '../../model/pod-mount.ts';
import type { Pod } from '../../model/pod.ts';
import type { EvictPodStep } from '../../model/step.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import { trimPod, type ApiPod } from '../../sources/cluster/trim-pod.ts';
import { readUsage } from '../../sources/cluster/volume-usage.ts';
import { trimNodePod } from '../../sources/node/node-pods.ts';
import type { Action, ActionContext, Measurement, Refusal } from '../action.ts';
import { pathOf, preconditionsOf, readAgain, refusalFor, stillThere } from './api-object.ts';
import { cordon } from './cordon.ts';

export const evictPod: Action<EvictPodStep> = async (step, context) => {
  const body = await readAgain<ApiPod>(step.pod, context);
  if ('refused' in body) return body;
  const pod = trimPod(body);
  const refused =
    'node' in step
      ? (whyNeverEvicted(trimNodePod(body)) ?? (await whatIsInside(pod, context)))
      : await whyNotLooping(step.fullBytes, pod, context);
  if (refused) return { refused };

  async function evict(dryRun?: ['All']): Promise<Refusal | undefined> {
    const metadata = { namespace: pod.namespace, name: pod.name };
    const eviction = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata,
      deleteOptions: { preconditions: preconditionsOf(body as ApiPod), dryRun },
    };
    try {
      await context.api().send('POST', `${pathOf(step.pod)}/eviction`, eviction, { signal: context.signal });
      return undefined;
    } catch (error) {
      if (error instanceof ApiError && error.causes.includes('DisruptionBudget'))
        return { refused: `a PodDisruptionBudget does not allow it: ${error.message}` };
      return refusalFor(error);
    }
  }

  /** The node is closed only for an eviction that the server would take, and opened again if it then does not. */
  async function evictBehindCordon(node: string): Promise<Refusal | undefined> {
    const foreseen = await evict(['All']);
    if (foreseen) return foreseen;
    const uncordon = await cordon(node, step.target, context);
    const refusal = await evict();
    if (refusal) await uncordon();
    return refusal;
  }

  return {
    record: body,
    async perform() {
      const refusal = 'node' in step && pod.controller ? await evictBehindCordon(step.node) : await evict();
      return refusal ?? { measure: (settleBy) => measure(pod, settleBy, context) };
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

/** The kubelet deletes an emptyDir with all that is mounted inside it, whoever mounted that. */
async function whatIsInside({ uid }: Meta, { snapshot }: ActionContext): Promise<string | undefined> {
  const root = snapshot.parts.kubelet?.root ?? '';
  const emptyDirs = `${podFolder(root, uid)}/volumes/kubernetes.io~empty-dir`;
  const inside = (await readMounts()).find(({ path }) => isWithin(path, emptyDirs) && !podMountPoint(root, path));
  return inside && `deleting it would wipe ${inside.path}, which is mounted inside its emptyDir`;
}

/** It claims no bytes: from the API there is no second reading of the node's memory. */
async function measure(pod: Pod, settleBy: number, context: ActionContext): Promise<Measurement> {
  const left = await stillThere({ apiVersion: 'v1', kind: 'Pod' }, [pod], settleBy, context);
  return left.length > 0 ? { freed: {}, remains: 'the pod is still terminating' } : { freed: { pods: 1 } };
}
