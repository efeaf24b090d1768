import type { ActionContext } from '../actions/action.ts';
import { pathOf } from '../actions/objects/path.ts';
import type { Meta } from '../core/object.ts';
import { trimNodePod } from '../evidence/node/node-pods.ts';
import type { ApiPod } from '../evidence/pods/trim-pod.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import { whyNoRelief } from './candidates.ts';

export async function whyNodeGainsNothing(
  body: ApiPod,
  _step: unknown,
  context: ActionContext,
): Promise<string | undefined> {
  const pod = trimNodePod(body);
  return whyNoRelief(pod) ?? (await whyItReturns(pod, context));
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
