import { messageOf } from '../../model/errors.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext } from '../action.ts';

const UNCORDON_MS = 5000;

/** Closes a node to new pods, and returns how to open it again. Undefined if someone else had closed it already. */
export async function cordon(
  node: string,
  { api, signal }: ActionContext,
): Promise<(() => Promise<unknown>) | undefined> {
  const path = resourcePath('v1', 'nodes', undefined, node);
  const set = (unschedulable: true | null, until: AbortSignal): Promise<unknown> =>
    api().send('PATCH', path, { spec: { unschedulable } }, { signal: until });
  if ((await api().get<{ spec?: { unschedulable?: boolean } }>(path, { signal }))?.spec?.unschedulable)
    return undefined;
  await set(true, signal);
  // The step's own signal may be what cut the eviction short.
  return () =>
    set(null, AbortSignal.timeout(UNCORDON_MS)).catch((error: unknown) => {
      throw new Error(`${node} may be left cordoned: ${messageOf(error)}`, { cause: error });
    });
}
