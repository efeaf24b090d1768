import { messageOf } from '../../core/errors.ts';
import { isoTime } from '../../core/time.ts';
import { CORDON_ANNOTATION, CORDON_HOLD_MS } from '../../evidence/cluster/cordon.ts';
import { ownCordonOf, type CordonedNode, type CordonMark } from '../../evidence/cluster/own-cordon.ts';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { ownIdentity } from '../../platform/this-process.ts';
import type { ActionContext, Refusal } from '../action.ts';
import { refusalFor } from '../objects/api-object.ts';

const UNCORDON_MS = 5000;
/** A kubelet writes its Node now and then, and more often under pressure. */
const MOST_CONFLICTS = 5;

/** A mark closes the node, null opens it, and undefined leaves it alone. */
type Decision = (node: CordonedNode) => CordonMark | null | undefined;

/** Evicts with the node closed to new pods. If the pod stays, so does the node as it was. */
export async function underCordon(
  name: string,
  evict: () => Promise<Refusal | undefined>,
  { api, signal, now }: ActionContext,
): Promise<Refusal | undefined> {
  // Other machines go by these times.
  const at = Math.floor(api().serverTime?.() ?? now());
  let hasAsked = false;
  let isEvicted = false;
  const close: Decision = (node) => {
    const since = node.spec?.unschedulable ? ownCordonOf(node)?.since : at;
    if (since === undefined) return undefined;
    hasAsked ||= since === at;
    const heldUntil = isoTime(at + CORDON_HOLD_MS);
    return { since: isoTime(since), heldUntil, run: ownIdentity() };
  };
  // A cordon whose answer was lost may be there, and one that was made may be someone else's by now.
  const putBack = async (): Promise<void> => {
    if (isEvicted || !hasAsked) return;
    const open: Decision = (node) => (ownCordonOf(node)?.since === at ? null : undefined);
    // The step's own signal may be what cut the eviction short.
    await update(api(), name, open, AbortSignal.timeout(UNCORDON_MS)).catch((error: unknown) => {
      throw new Error(`${name} may be left cordoned: ${messageOf(error)}`, { cause: error });
    });
  };

  try {
    const denied = await update(api(), name, close, signal).then(() => undefined, refusalFor);
    if (denied) return { refused: `${name} could not be cordoned: ${denied.refused}` };
    const refusal = await evict();
    isEvicted = !refusal;
    return refusal;
  } finally {
    await putBack();
  }
}

/** One patch sets or clears both the cordon and its mark, on the version of the Node that was judged. */
export async function patchCordon(
  api: KubeApi,
  { metadata: { name, resourceVersion } }: CordonedNode,
  mark: CordonMark | null,
  signal: AbortSignal,
): Promise<void> {
  const patch = {
    metadata: { resourceVersion, annotations: { [CORDON_ANNOTATION]: mark && JSON.stringify(mark) } },
    spec: { unschedulable: mark && true },
  };
  await api.send('PATCH', resourcePath('v1', 'nodes', undefined, name), patch, { signal });
}

async function update(api: KubeApi, name: string, decide: Decision, signal: AbortSignal): Promise<void> {
  for (let conflicts = 0; ; conflicts++) {
    const node = await api.get<CordonedNode>(resourcePath('v1', 'nodes', undefined, name), { signal });
    if (!node) throw new Error(`there is no Node ${name}`);
    const mark = decide(node);
    if (mark === undefined) return;
    try {
      await patchCordon(api, node, mark, signal);
      return;
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 409) || conflicts === MOST_CONFLICTS) throw error;
    }
  }
}
