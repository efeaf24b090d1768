// The request that each deletion waits for, which is what admission may be refusing.
import {
  FINALIZERS,
  PODS,
  waitsForKubelet,
  type Hold,
  type TerminatingObject,
  type TerminatingPod,
} from './deletions.ts';
import type { Request } from './matching.ts';

/** The kubelet reports that the containers have stopped, then deletes the pod; then controllers remove finalizers. */
export function requestForPod(pod: TerminatingPod): Request {
  if (!waitsForKubelet(pod)) return { ...PODS, ...pod, operation: 'UPDATE' };
  return {
    ...PODS,
    ...pod,
    ...(pod.running.length > 0 ? { operation: 'UPDATE', subresource: 'status' } : { operation: 'DELETE' }),
  };
}

export function requestForObject(object: TerminatingObject): Request {
  const { finalizers } = object;
  if (finalizers.length === 0) return { ...object, operation: 'DELETE' };
  const isDefinition = finalizers.every(({ name }) => name === FINALIZERS.definition);
  return { ...object, operation: 'UPDATE', subresource: isDefinition ? 'status' : undefined };
}

/** The garbage collector deletes dependents, or takes their owner's reference off them. */
export function requestsForHolders({ finalizer, holders }: Hold): Request[] {
  if (finalizer === FINALIZERS.orphan) return holders.map((holder) => ({ ...holder, operation: 'UPDATE' }));
  const undeleted =
    finalizer === FINALIZERS.foreground ? holders.filter(({ deletedAt }) => deletedAt === undefined) : [];
  return undeleted.map((holder) => ({ ...holder, operation: 'DELETE' }));
}
