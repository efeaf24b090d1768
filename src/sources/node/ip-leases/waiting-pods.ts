import type { UnlistedLease } from '../../../model/ip-leases.ts';
import type { NodePod } from '../../../model/node.ts';
import type { Sandbox } from '../../../model/runtime.ts';

/** A pod's date is by the API server's clock, and a lease's by the node's. */
const CLOCK_SLACK_MS = 5000;

/**
 * Leaves each pod that waits for a sandbox the newest lease that could be its own. It gets only one: a range that is
 * used up keeps pods waiting, and they must not stand in the way of its cure.
 */
export function withWaitingPods(leases: UnlistedLease[], pods: NodePod[], sandboxes: Sandbox[]): UnlistedLease[] {
  const started = new Set(sandboxes.filter(({ ready }) => ready).map(({ podUid }) => podUid));
  const waiting = pods
    .filter(({ phase, uid, staticUid }) => phase === 'Pending' && !started.has(staticUid ?? uid))
    .sort((a, b) => b.createdAt - a.createdAt);
  return leases
    .toSorted((a, b) => b.changedAt - a.changedAt)
    .map((lease) => {
      if (lease.inUse !== undefined) return lease;
      const index = waiting.findIndex(({ createdAt }) => createdAt - CLOCK_SLACK_MS <= lease.changedAt);
      const [pod] = index < 0 ? [] : waiting.splice(index, 1);
      return pod ? { ...lease, inUse: `it may be for ${pod.namespace ?? ''}/${pod.name}, which is starting` } : lease;
    });
}
