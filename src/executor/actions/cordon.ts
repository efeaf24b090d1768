import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext } from '../action.ts';

/** Closes a node to new pods, and returns how to open it again. Undefined if someone else had closed it already. */
export async function cordon(
  node: string,
  { api, signal }: ActionContext,
): Promise<(() => Promise<unknown>) | undefined> {
  const path = resourcePath('v1', 'nodes', undefined, node);
  const set = (unschedulable: true | null): Promise<unknown> =>
    api().send('PATCH', path, { spec: { unschedulable } }, { signal });
  if ((await api().get<{ spec?: { unschedulable?: boolean } }>(path, { signal }))?.spec?.unschedulable)
    return undefined;
  await set(true);
  return () => set(null);
}
