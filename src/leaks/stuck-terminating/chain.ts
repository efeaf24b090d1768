// Follows a deletion through whatever holds it, to the thing that a person must repair.
import { groupBy } from '../../core/collections.ts';
import { isServerless } from '../../core/node-type.ts';
import { anyGate, conversionBlocker, deadGate, namedBy, refusingGate } from './admission.ts';
import type { Blocker, StuckObject, StuckPod, Surroundings } from './blockage.ts';
import {
  BUILT_IN_FINALIZERS,
  FINALIZERS,
  waitsForKubelet,
  type Hold,
  type Holder,
  type TerminatingPod,
} from './deletions.ts';

type Stuck = StuckPod | StuckObject;

/** All that is being deleted, however briefly. */
interface Scene {
  pods: StuckPod[];
  objects: StuckObject[];
  deletedNamespaces: Set<string | undefined>;
  floorMs: number;
}

export function overdueMsOf(pod: TerminatingPod, { nodes }: Surroundings): number {
  const node = waitsForKubelet(pod) ? nodes?.get(pod.node ?? '') : undefined;
  // The kubelet's last delete moves `deletionTimestamp` back to the first request, however long the pod took to stop.
  // And a kubelet that has just come back has had no time yet.
  return pod.listedAt - Math.max(pod.deletedAt, pod.stoppedAt ?? 0, node?.ready ? (node.readySince ?? 0) : 0);
}

/** The function gives undefined for what is not overdue, or only waits for something that is not. */
export function chainsIn(scene: Scene, surroundings: Surroundings): (stuck: Stuck) => Blocker | undefined {
  const { pods, objects, deletedNamespaces, floorMs } = scene;
  const { holdsOf, complaintsOf, conversions = [], namesakes } = surroundings;
  const byUid = new Map<string, Stuck>([...pods, ...objects].map((each) => [each.uid, each]));
  const owned = groupBy<{ owner?: string; each: Stuck }, string | undefined>(
    [
      ...pods.map((each) => ({ owner: each.controller?.uid, each })),
      ...objects.flatMap((each) => each.owners.map((owner) => ({ owner, each }))),
    ],
    ({ owner }) => owner,
  );
  const podsOn = groupBy(pods, ({ node }) => node);
  const busyNamespaces = new Set(pods.flatMap(({ namespace, overdueMs }) => (overdueMs < floorMs ? [namespace] : [])));
  const known = new Map<string, Blocker | undefined>();
  /** Owners can form a ring. */
  const trail = new Set<string>();

  function blockerOf(stuck: Stuck): Blocker | undefined {
    if (stuck.overdueMs < floorMs) return undefined;
    if (!known.has(stuck.uid)) {
      trail.add(stuck.uid);
      known.set(stuck.uid, 'released' in stuck && waitsForKubelet(stuck) ? onNode(stuck, surroundings) : follow(stuck));
      trail.delete(stuck.uid);
    }
    return known.get(stuck.uid);
  }

  function firstOf(awaited: (Stuck | undefined)[]): Blocker | undefined {
    return awaited.map((each) => each && blockerOf(each)).find(Boolean);
  }

  function follow(stuck: Stuck): Blocker | undefined {
    const { uid, namespace } = stuck;
    const holds = holdsOf(uid).map((hold) => ({
      ...hold,
      holders: hold.holders.filter((each) => !trail.has(each.uid)),
    }));
    const hold = holds.find(({ holders }) => holders.length > 0);
    if (hold) return throughHolders(stuck, hold);

    const self = 'resource' in stuck ? [stuck.resource, stuck.kind === 'CustomResourceDefinition' && stuck.name] : [];
    const conversion = conversions.find(({ name }) => self.includes(name));
    const proven = named(uid) ?? deadGate(uid, surroundings) ?? (conversion && conversionBlocker(conversion.name, uid));
    if (proven) return proven;
    const finalizer = nextFinalizer(stuck);
    if (finalizer === undefined)
      return (
        anyGate(uid, surroundings) ?? {
          type: 'unfinished',
          kind: 'kind' in stuck ? stuck.kind : 'Pod',
          namespace,
          name: stuck.name,
          at: uid,
        }
      );
    const own: Blocker = { type: 'finalizer', kind: 'Finalizer', name: finalizer, at: uid };
    if (BUILT_IN_FINALIZERS.has(finalizer))
      return pastControlPlane(
        own,
        holds.some((each) => each.finalizer === finalizer),
      );

    // Many a controller keeps its finalizer until what the object owns has gone, or the pods beside it have.
    const isNode = 'resource' in stuck && stuck.resource === 'nodes';
    const awaited = [
      ...(owned.get(uid) ?? []).map(({ each }) => each),
      ...((isNode && podsOn.get(stuck.name)) || []),
    ].filter((each) => !trail.has(each.uid));
    const controller = controllerOf(finalizer);
    if (controller === 'down') return own;
    const deeper = firstOf(awaited);
    if (awaited.length > 0 && (controller === 'running' || deeper?.type !== 'finalizer')) return deeper;
    if ('resource' in stuck && deletedNamespaces.has(namespace) && busyNamespaces.has(namespace)) return undefined;
    // A controller that gives its own reason has not come to removing its finalizer.
    return complaintsOf(uid).length > 0 ? own : (refusingGate(uid, surroundings) ?? own);
  }

  /** `isFree`: what the finalizer waits for is known to have gone. */
  function pastControlPlane(own: Blocker, isFree: boolean): Blocker {
    const { name, at } = own;
    const isCollected = name === FINALIZERS.foreground || name === FINALIZERS.orphan;
    // A dependent may be of a kind that could not be listed.
    const isDue = name === FINALIZERS.job || (isFree && !isCollected);
    const gate = refusingGate(at, surroundings) ?? (isDue ? anyGate(at, surroundings) : undefined);
    return gate ?? (isCollected ? stalledCollector(at) : undefined) ?? own;
  }

  function throughHolders(stuck: Stuck, { finalizer, holders }: Hold): Blocker | undefined {
    const isOrphaning = finalizer === FINALIZERS.orphan;
    const standing = holders.filter((each) => isOrphaning || (each.deletedAt === undefined && !byUid.has(each.uid)));
    const remade =
      finalizer === FINALIZERS.foreground && holders.every(({ createdAt = 0 }) => createdAt > stuck.deletedAt);
    const deeper = isOrphaning ? undefined : firstOf(holders.map(({ uid }) => byUid.get(uid)));
    const [holder = holders[0]] = standing;
    if (!holder || (standing.length === 0 && (deeper !== undefined || !remade))) return deeper;

    const { kind, namespace, name, uid } = holder;
    if (finalizer === FINALIZERS.definition) return deeper ?? undeleted(stuck, holder);
    if (finalizer !== FINALIZERS.foreground && !isOrphaning)
      // Whatever keeps the namespace's controller from deleting it is that namespace's blocker.
      return deletedNamespaces.has(namespace) ? deeper : { type: 'holder', kind, namespace, name, holder, at: uid };
    const gate = deadGate(uid, surroundings) ?? refusingGate(uid, surroundings);
    if (gate) return { ...gate, holder };
    if (remade)
      return {
        type: 'remade',
        kind: 'kind' in stuck ? stuck.kind : 'Pod',
        namespace: stuck.namespace,
        name: stuck.name,
        holder,
        at: stuck.uid,
      };
    const collector: Blocker = { type: 'collector', kind: 'Finalizer', name: finalizer, at: uid };
    return { ...(anyGate(uid, surroundings) ?? stalledCollector(uid) ?? collector), holder };
  }

  /** The API server deletes a definition's objects itself, past admission. */
  function undeleted({ uid, name }: Stuck, holder: Holder): Blocker {
    if (conversions.some((each) => each.name === name)) return conversionBlocker(name, uid);
    return named(uid) ?? { type: 'finalizer', kind: 'Finalizer', name: FINALIZERS.definition, holder, at: uid };
  }

  /** Before Kubernetes 1.32, one kind that cannot be listed stops the garbage collector for all. */
  function stalledCollector(at: string): Blocker | undefined {
    const [failing] = conversions.filter(({ message }) => message !== undefined);
    return failing && { ...conversionBlocker(failing.name, at), basis: 'likely' };
  }

  function named(uid: string): Blocker | undefined {
    return complaintsOf(uid).flatMap((said) => namedBy(said, uid, surroundings))[0];
  }

  function controllerOf(finalizer: string): 'down' | 'unknown' | 'running' {
    const workloads = namesakes?.filter((each) => each.finalizer === finalizer) ?? [];
    if (workloads.length === 0) return 'unknown';
    return workloads.some(({ ready }) => ready === 0) ? 'down' : 'running';
  }

  /** A built-in finalizer that stands beside another is most often waiting for it. */
  function nextFinalizer({ finalizers }: Stuck): string | undefined {
    const rank = (name: string): number =>
      BUILT_IN_FINALIZERS.has(name) ? 3 : ['down', 'unknown', 'running'].indexOf(controllerOf(name));
    return finalizers.map(({ name }) => name).sort((a, b) => rank(a) - rank(b) || (a < b ? -1 : 1))[0];
  }

  return blockerOf;
}

function onNode({ uid, node: name = '', running }: StuckPod, surroundings: Surroundings): Blocker {
  const { nodes } = surroundings;
  const isProvided = isServerless(nodes?.get(name)?.type);
  if (nodes && (!nodes.has(name) || nodes.get(name)?.ready === false))
    return { type: isProvided ? 'provider' : 'lost-node', kind: 'Node', name, at: uid };
  const hasComplained = surroundings.complaintsOf(uid).length > 0;
  const gate =
    deadGate(uid, surroundings) ?? (running.length > 0 || hasComplained ? undefined : refusingGate(uid, surroundings));
  return gate ?? { type: isProvided ? 'provider' : 'kubelet', kind: 'Node', name, at: uid };
}
