import { CORDONED, whyNeverEvicted } from '../../model/eviction.ts';
import { isWithin } from '../../model/mount.ts';
import { describeObject, type Meta, type ObjectRef } from '../../model/object.ts';
import { podFolder, podMountPoint } from '../../model/pod-mount.ts';
import type { PressureEvictionStep } from '../../model/step.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import type { ApiPod } from '../../sources/cluster/trim-pod.ts';
import { trimNodePod } from '../../sources/node/node-pods.ts';
import type { Action, ActionContext } from '../action.ts';
import { keepGuard } from '../keep-guard.ts';
import { pathOf, preconditionsOf, readAgain } from './api-object.ts';
import { cordon } from './cordon.ts';
import { measureEviction, sendEviction } from './eviction.ts';

export const evictForPressure: Action<PressureEvictionStep> = async (step, context) => {
  const body = await readAgain<ApiPod>(step.pod, context);
  if ('refused' in body) return body;
  const refused = await whyItStays(step.pod, body, context);
  if (refused !== undefined) return { refused };
  // If one of the pods that the target needs must stay, evicting the others only does harm.
  for (const other of step.together) {
    const found = await readAgain<ApiPod>(other, context);
    const reason = 'refused' in found ? found.refused : await whyItStays(other, found, context);
    if (reason !== undefined)
      return { refused: `it would not be enough without ${describeObject(other)}, and ${reason}` };
  }

  const pod = trimNodePod(body);
  return {
    record: body,
    async perform() {
      const uncordon = pod.controller && (await cordon(step.node, context));
      const refusal = await sendEviction(step.pod, { preconditions: preconditionsOf(body) }, context).catch(
        async (error: unknown) => {
          await uncordon?.();
          throw error;
        },
      );
      if (refusal) await uncordon?.();
      const detail = `its emptyDir data went with it${uncordon ? `; ${CORDONED}` : ''}`;
      return (
        refusal ?? { measure: async (settleBy) => ({ ...(await measureEviction(pod, settleBy, context)), detail }) }
      );
    },
  };
};

async function whyItStays(ref: ObjectRef, body: ApiPod, context: ActionContext): Promise<string | undefined> {
  const pod = trimNodePod(body);
  return (
    whyNeverEvicted(pod) ??
    (await keepGuard(context)({ keep: { object: ref, since: pod.createdAt } })) ??
    (await whatIsInside(pod, context)) ??
    (await whyItReturns(pod, context)) ??
    (await sendEviction(ref, { preconditions: { uid: ref.uid }, dryRun: ['All'] }, context))?.refused
  );
}

/** The kubelet deletes an emptyDir with all that is mounted inside it, whoever mounted that. */
async function whatIsInside({ uid }: Meta, { snapshot }: ActionContext): Promise<string | undefined> {
  const root = snapshot.parts.kubelet?.root ?? '';
  const emptyDirs = `${podFolder(root, uid)}/volumes/kubernetes.io~empty-dir`;
  const inside = (await readMounts()).find(({ path }) => isWithin(path, emptyDirs) && !podMountPoint(root, path));
  return inside && `deleting it would wipe ${inside.path}, which is mounted inside its emptyDir`;
}

/** A template that names the node goes round the scheduler, and so round a cordon. */
async function whyItReturns(
  { controller, namespace }: Meta,
  { api, signal }: ActionContext,
): Promise<string | undefined> {
  if (!controller || !['v1', 'apps/v1', 'batch/v1'].includes(controller.apiVersion)) return undefined;
  const owner = await api().get<ApiObject & { spec?: { template?: ApiPod } }>(pathOf({ ...controller, namespace }), {
    signal,
  });
  return owner?.spec?.template?.spec.nodeName
    ? `its ${controller.kind} names this node, and would put it straight back`
    : undefined;
}
