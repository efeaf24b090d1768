import type { NodePod } from './node.ts';

/** In an outcome's detail when its step was what cordoned the node. */
export const CORDONED = 'bilge cordoned the node';

const CRITICAL_PRIORITY = 2_000_000_000;

/** Why a pod is not evicted to relieve its node, whatever it holds; undefined if it may be. */
export function whyNeverEvicted({
  staticUid,
  priority = 0,
  controller,
  deletedAt,
  phase,
  propagatingVolume,
  toleratesCordon,
}: NodePod): string | undefined {
  if (staticUid !== undefined) return 'it is a static pod';
  if (priority >= CRITICAL_PRIORITY) return 'it has a critical priority';
  if (controller && (controller.kind === 'DaemonSet' || toleratesCordon))
    return `its ${controller.kind} would put it straight back`;
  if (deletedAt !== undefined) return 'it is already being deleted';
  // The Eviction API does not ask a disruption budget about any other.
  if (phase !== 'Running') return `it is ${phase}`;
  // https://github.com/kubernetes/kubernetes/issues/136504
  return (
    propagatingVolume &&
    `deleting it can wipe whatever is mounted inside its Bidirectional emptyDir ${propagatingVolume}`
  );
}
