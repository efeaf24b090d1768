import type { Step } from '../../model/step.ts';
import { coalesced } from '../../platform/coalesce.ts';
import type { Host } from '../../platform/host.ts';
import { findKubelet } from '../../sources/node/services.ts';
import type { Action } from '../action.ts';

const searches = new WeakMap<Host, () => Promise<{ pid: number } | undefined>>();

/** Teardown has no API to ask whether a pod may run. Its guard is a stopped kubelet, looked for before every step. */
export function withKubeletStopped<Kind extends Step>(action: Action<Kind>): Action<Kind> {
  return async (step, context) => {
    const { host } = context;
    const search = searches.get(host) ?? coalesced(() => findKubelet(host.reader(context)));
    searches.set(host, search);
    const kubelet = await search();
    return kubelet ? { refused: `the kubelet is running, as PID ${String(kubelet.pid)}` } : action(step, context);
  };
}
