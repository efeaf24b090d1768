import { describeObject, refOf, type Meta, type ObjectRef } from '../../core/object.ts';
import type { Step } from '../../core/step.ts';
import type { OwnCordon } from '../../evidence/cluster/cordon.ts';
import type { NodePod } from '../../evidence/node/node.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import type { ActionContext } from '../action.ts';

export interface EvictPodStep extends Step {
  action: 'evict-pod';
  pod: ObjectRef;
  purpose: Purpose;
  /** The pods that must go after it for it to be of use. */
  together?: ObjectRef[];
  /** The node to close first, so that the pod's controller does not put it straight back. */
  cordon?: string;
}

export interface UncordonStep extends Step {
  action: 'uncordon';
  node: ObjectRef;
  /** When bilge cordoned it. A later cordon is not the one that was judged. */
  since: number;
}

/** Asked at the last moment, of the pod as it is now: the step's own, and each of those that go `together` with it. */
export type WhyNoHelp<Kind extends EvictPodStep = EvictPodStep> = (
  pod: ApiPod,
  step: Kind,
  context: ActionContext,
) => Promise<string | undefined>;

/** Whoever makes a step supplies this. It can refuse an eviction, and cannot lift one of the action's guards. */
export interface Purpose {
  whyNoHelp: WhyNoHelp;
  /** The rule that takes the same step with `--node`, where the node's mounts can be seen. */
  remoteRule?: string;
}

const CRITICAL_PRIORITY = 2_000_000_000;

/** Its check is loaded when it is first asked, so a plan that names it stays pure. */
export function definePurpose<Kind extends EvictPodStep>({
  load,
  remoteRule,
}: Pick<Purpose, 'remoteRule'> & { load: () => Promise<WhyNoHelp<Kind>> }): Purpose {
  return { remoteRule, whyNoHelp: async (pod, step, context) => (await load())(pod, step as Kind, context) };
}

/** What every eviction's step says of its pod. */
export function evictionOf(pod: Meta, purpose: Purpose): EvictPodStep {
  const ref = refOf('v1', 'Pod', pod);
  const keep = { object: ref, namespace: pod.namespace, since: pod.createdAt };
  return {
    action: 'evict-pod',
    risk: 'disruptive',
    target: describeObject(ref),
    identity: pod.uid,
    keep,
    pod: ref,
    purpose,
  };
}

/** Disruptive: a drain that began under this cordon has left no trace, and an evicted pod that still waits comes back. */
export function uncordoningOf(name: string, { nodeUid, since }: OwnCordon): UncordonStep {
  const node = { apiVersion: 'v1', kind: 'Node', name, uid: nodeUid };
  return {
    action: 'uncordon',
    risk: 'disruptive',
    target: describeObject(node),
    identity: `${nodeUid}/${since}`,
    keep: { object: node, since },
    node,
    since,
  };
}

/** Why a pod is not evicted for any purpose; undefined if it may be. */
export function whyNeverEvicted({
  staticUid,
  priority = 0,
  deletedAt,
  propagatingVolume,
}: NodePod): string | undefined {
  if (staticUid !== undefined) return 'it is a static pod';
  if (priority >= CRITICAL_PRIORITY) return 'it has a critical priority';
  if (deletedAt !== undefined) return 'it is already being deleted';
  // https://github.com/kubernetes/kubernetes/issues/136504
  return (
    propagatingVolume &&
    `deleting it can wipe whatever is mounted inside its Bidirectional emptyDir ${propagatingVolume}`
  );
}
