import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext } from '../action.ts';

const REASON = 'kubebilge.dev/cordoned-for';

/** Closes a node to new pods, and returns how to open it again if that was this call's doing. */
export async function cordon(
  node: string,
  reason: string,
  { api, signal }: ActionContext,
): Promise<() => Promise<unknown>> {
  const path = resourcePath('v1', 'nodes', undefined, node);
  const set = (value: string | null): Promise<unknown> =>
    api().send(
      'PATCH',
      path,
      { metadata: { annotations: { [REASON]: value } }, spec: { unschedulable: value === null ? null : true } },
      { signal },
    );
  if ((await api().get<{ spec?: { unschedulable?: boolean } }>(path, { signal }))?.spec?.unschedulable)
    return () => Promise.resolve();
  await set(reason);
  return () => set(null);
}
