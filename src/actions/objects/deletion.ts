// Deletes a pod, or a Job with its pods, and takes nothing else that someone may miss.
import { setTimeout as sleep } from 'node:timers/promises';
import { describeObject, refOf, type ObjectRef } from '../../core/object.ts';
import { listed } from '../../core/prose.ts';
import { ephemeralClaimsOf, heldByPods, type Pod } from '../../evidence/pods/pod.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import { ApiError } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { Throttled } from '../../platform/kube/throttle.ts';
import type { ActionContext, Performed, Prepared, Refusal } from '../action.ts';
import { dependentsIn, valuable, whyDependentsKept, type Dependent, type Listing } from '../dependents/index.ts';
import {
  awaitsOrphaning,
  preconditionsOf,
  readAgain,
  readMetadata,
  refusalFor,
  remnantsOf,
  sendDelete,
} from './api-object.ts';
import { pathOf } from './path.ts';
import { whyDeletionWipes } from './wiped-mounts.ts';

/** Time enough for a kubelet and the controllers to let go of what is past its deletion. */
const OVERDUE_MS = 20_000;

const ORPHANING_MS = 30_000;
const POLL_MS = 50;
const LONGEST_POLL_MS = 1000;

interface Deletion {
  ref: ObjectRef;
  body: ApiObject;
  /** A Job's. */
  pods: Pod[];
  /** Asked of one of those again, if the run is paused after its Job has gone. */
  whyPodStays?: (pod: ApiPod) => string | undefined;
  /** What a keep duration counts from. */
  since: number;
}

export async function whyAnyWipes(pods: ApiPod[], context: ActionContext): Promise<string | undefined> {
  for (const pod of pods) {
    const reason = await whyDeletionWipes(pod, context);
    if (reason) return `its pod ${pod.metadata.name} must stay: ${reason}`;
  }
  return undefined;
}

/**
 * A plain delete takes whatever the object owns. An `Orphan` one takes nothing, but is also an update, which admission
 * may turn down for good. So that one is only for an object that owns something of value, or may.
 */
export function prepareDeletion(
  deletion: Deletion,
  listings: Listing[],
  context: ActionContext,
): Prepared['perform'] | Refusal {
  const { ref, body, pods, since } = deletion;
  const { found, unseen } = dependentsIn(listings, [ref.uid, ...pods.map(({ uid }) => uid)]);
  const kept = whyDependentsKept(found, since, context.now());
  if (kept) return { refused: kept };

  const claims = pods.flatMap(ephemeralClaimsOf);
  const isOwnClaim = ({ kind, name }: Dependent): boolean => kind === 'PersistentVolumeClaim' && claims.includes(name);
  const staying = valuable(found).filter((dependent) => !isOwnClaim(dependent));
  if (!unseen && staying.length === 0) {
    const options = { propagationPolicy: 'Background', preconditions: preconditionsOf(body) } as const;
    return async () => (await sendDelete(ref, options, context)) ?? deleted(ref, pods, {}, context);
  }

  const names = listed(staying.map(({ what }) => what));
  const why = unseen ? `what it owns cannot be listed (${unseen.reason})` : `it owns ${names}`;
  const obstacle =
    claims.length > 0
      ? `the claim ${listed(claims)} would be left for good`
      : whyOrphaningStalls(listings, context.now());
  if (obstacle) return { refused: `${why}, and it cannot be deleted alone: ${obstacle}` };
  return async () => {
    const result = await deleteAlone(deletion, context);
    if ('refused' in result) return result;
    return deleted(ref, pods, { ...result, detail: names ? `left ${names} in place` : undefined }, context);
  };
}

/** Made out here, so that it holds on to no body until its batch is measured. */
function deleted(
  ref: ObjectRef,
  pods: Pod[],
  { spared, detail }: { spared?: Map<string, string>; detail?: string },
  { api, signal, now, bulk }: ActionContext,
): Performed {
  const context = { api, signal, now, bulk };
  const going = pods
    .filter(({ uid }) => !spared?.has(uid))
    .map(({ namespace, name, uid, requests }) => ({ namespace, name, uid, requests }));
  for (const { namespace, uid } of going)
    context.bulk?.remnants.leftToCollector(resourcePath('v1', 'pods', namespace), uid);
  return {
    async measure(settleBy) {
      const podsLeft = await remnantsOf({ apiVersion: 'v1', kind: 'Pod' }, going, settleBy, context);
      const ownLeft = await remnantsOf(ref, [ref], settleBy, context);
      const gone = going.filter(({ uid }) => !podsLeft.some((pod) => pod.uid === uid));
      const count = 1 - ownLeft.length;
      const freed = ref.kind === 'Job' ? { ...heldByPods(gone), jobs: count } : { pods: count };

      const left = [...ownLeft, ...podsLeft];
      // The collector may take many minutes to reach a pod of a large batch. An interrupted run has not waited at all.
      const isOverdue = ({ deletedAt }: (typeof left)[number]): boolean =>
        deletedAt === undefined ? !context.bulk : deletedAt + OVERDUE_MS < context.now();
      const isStuck = settleBy > 0 && left.some(isOverdue);
      const names = listed(
        left.map(({ finalizers, ...object }) =>
          finalizers.length > 0
            ? `${describeObject(object)} (finalizer ${listed(finalizers)})`
            : describeObject(object),
        ),
      );
      const unfinished = [
        ...(spared?.values() ?? []),
        ...(isStuck ? [`the delete was accepted, but has not removed ${names}`] : []),
      ];
      return {
        freed,
        ...(detail && { detail }),
        remains: left.length > 0 && !isStuck ? `still being deleted: ${names}` : undefined,
        unfinished: unfinished.join('; ') || undefined,
      };
    },
  };
}

/** So that a run which is tried again and again does not leave one more object terminating each time. */
function whyOrphaningStalls(listings: Listing[], now: number): string | undefined {
  const stalled = listings
    .flatMap(({ orphaning }) => orphaning)
    .find(({ deletedAt }) => deletedAt + ORPHANING_MS < now);
  return stalled && `${stalled.what} was, and still waits for the garbage collector`;
}

/**
 * An `Orphan` delete. The server adds a finalizer; the garbage collector then patches the owner out of each dependent,
 * and the finalizer away. Those patches go through admission, which an old object may no longer pass. `spared` has, by
 * UID, why each pod that has outlived its Job had to.
 */
async function deleteAlone(
  deletion: Deletion,
  context: ActionContext,
): Promise<{ spared: Map<string, string> } | Refusal> {
  const { ref, body } = deletion;
  const pods = deletion.pods.map((pod) => refOf('v1', 'Pod', pod));
  for (const each of [ref, ...pods]) {
    const denial = await whyUpdateDenied(each, context);
    if (denial) return denial;
  }
  // Once the Job has gone, it is too late to learn that its pods may not be deleted.
  for (const pod of pods) {
    const refusal = await sendDelete(pod, orphaning({ uid: pod.uid }), context, true);
    if (refusal) return { refused: `its pod ${pod.name} cannot be deleted: ${refusal.refused}` };
  }

  const refusal = await sendDelete(ref, orphaning(preconditionsOf(body)), context);
  if (refusal) return refusal;
  const spared = new Map<string, string>();
  for (const pod of pods) {
    const reason = await deleteOwnPod(pod, deletion, context);
    if (reason) spared.set(pod.uid, `the Job has gone, but its pod ${pod.name} stays: ${reason}`);
  }
  for (const each of [ref, ...pods]) await untilOrphaned(each, context);
  return { spared };
}

function orphaning(preconditions: Record<string, string>): Parameters<typeof sendDelete>[1] {
  return { propagationPolicy: 'Orphan', preconditions };
}

/** Someone who may not patch it cannot ask, and learns from `untilOrphaned`. */
async function whyUpdateDenied(ref: ObjectRef, { api, signal }: ActionContext): Promise<Refusal | undefined> {
  try {
    await api().send('PATCH', pathOf(ref), { metadata: { uid: ref.uid } }, { dryRun: true, signal });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (!error.isDenial) return error.status === 403 ? undefined : refusalFor(error);
    const need = `to delete it without what it owns, the garbage collector must update ${describeObject(ref)}`;
    return { refused: `${need}, and that is refused: ${error.message}` };
  }
}

/** Why it has to stay. The Job has gone, so after a 429 the step cannot begin again: the pod alone is checked. */
async function deleteOwnPod(
  pod: ObjectRef,
  { whyPodStays }: Deletion,
  context: ActionContext,
): Promise<string | undefined> {
  for (;;) {
    try {
      // Losing its owner changes a pod's version. One that is left by a crash here is found as a stray.
      const refusal = await sendDelete(pod, orphaning({ uid: pod.uid }), context);
      return refusal && (await readMetadata(pod, context)) && refusal.refused;
    } catch (error) {
      if (!(error instanceof Throttled)) throw error;
    }
    const body = await readAgain<ApiPod>(pod, context);
    const reason = 'refused' in body ? undefined : whyPodStays?.(body);
    if (reason) return reason;
  }
}

/** A failure here stops the finding's other deletes. A second, plain delete would take what is not yet detached. */
async function untilOrphaned(ref: ObjectRef, context: ActionContext): Promise<void> {
  const giveUpAt = performance.now() + ORPHANING_MS;
  for (let pollMs = POLL_MS; ; pollMs = Math.min(2 * pollMs, LONGEST_POLL_MS)) {
    const metadata = await readMetadata(ref, context);
    if (!metadata || !awaitsOrphaning(metadata)) return;
    if (performance.now() >= giveUpAt) {
      throw new Error(
        `${describeObject(ref)} is left terminating: the garbage collector has not detached what it owns, perhaps ` +
          'because admission refuses the update. A plain kubectl delete removes it, with whatever it still owns',
      );
    }
    await sleep(pollMs, undefined, { signal: context.signal });
  }
}
