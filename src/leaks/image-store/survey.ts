// From a whole store to what is left over in it. Pure.
import type { ContainerdStore, StoredLease } from '../../core/node/containerd.ts';
import { expiryOf, FLAT_LABEL, nameOfStored, ownersIn, type StoredThing } from '../../evidence/containerd/owners.ts';
import type { Hold, Leftover } from './leftovers.ts';

/** As containerd's client names a lease when it is given no name: nanoseconds, and three random bytes. */
const MADE_UP_ID = /^\d{1,9}-[\w-]{4}$/;
/** How long containerd keeps a half-written blob that never had a lease. */
const INGEST_KEPT_MS = 24 * 3_600_000;

/**
 * containerd 2 gives each sandbox a lease under its own ID, for its image volumes. A flat lease is an entry in a cache,
 * such as BuildKit's, which has its own way to prune.
 */
export function isAnOwner({ id, labels }: StoredLease, sandboxIds: ReadonlySet<string>): boolean {
  return sandboxIds.has(id) || FLAT_LABEL in labels;
}

export function holdOf(lease: StoredLease): Hold {
  const { id: name, createdAt } = lease;
  const expiresAt = expiryOf(lease);
  const kind = expiresAt !== undefined && MADE_UP_ID.test(name) ? 'pull' : 'lease';
  return { kind, name, createdAt, activeAt: createdAt, expiresAt };
}

/** containerd unpacks each layer into a snapshot named `extract-…`, and only then commits it. */
export function isMountable(thing: StoredThing): boolean {
  return 'key' in thing && thing.kind !== 'committed' && !thing.key.startsWith('extract-');
}

export function kindOfStored(thing: StoredThing): Leftover['kind'] {
  return 'key' in thing ? 'snapshot' : 'digest' in thing ? 'blob' : 'ingest';
}

export function timeOfStored(thing: StoredThing): number {
  return 'ref' in thing ? thing.writtenAt : thing.createdAt;
}

/** Each thing that nothing owns, with what keeps it all the same. */
export function findUnowned(
  store: ContainerdStore,
  listedSandboxes: ReadonlySet<string>,
  now: number,
): Map<StoredThing, Hold[]> {
  const owners = ownersIn(store, now);
  const sandboxIds = new Set([...listedSandboxes, ...store.containers.map(({ id }) => id)]);
  const holds = new Map<string, Hold>();
  for (const lease of store.leases) {
    if (!isAnOwner(lease, sandboxIds)) holds.set(`lease ${lease.id}`, holdOf(lease));
  }
  for (const [thing, all] of owners) {
    const [name, createdAt] = [nameOfStored(thing), timeOfStored(thing)];
    if (!all.some((owner) => owner.kind === 'pin' && owner.name === name)) continue;
    const snapshotter = 'key' in thing ? thing.snapshotter : undefined;
    holds.set(`pin ${name}`, { kind: 'pin', name, snapshotter, createdAt, activeAt: createdAt });
  }

  const unowned = new Map<StoredThing, Hold[]>();
  for (const [thing, all] of owners) {
    const live = all.filter(({ kind, hasExpired }) => kind !== 'lease' || !hasExpired);
    const own = live.flatMap(({ kind, name }) => holds.get(`${kind} ${name}`) ?? []);
    for (const hold of own) hold.activeAt = Math.max(hold.activeAt, timeOfStored(thing));
    const mayResume = all.length === 0 && 'ref' in thing && now - thing.writtenAt < INGEST_KEPT_MS;
    if (own.length < live.length || mayResume) continue;
    unowned.set(thing, own);
    if (isMountable(thing)) for (const hold of own) hold.keepsMountable = true;
  }
  return unowned;
}
