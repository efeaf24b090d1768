// What keeps each of containerd's snapshots and blobs from its garbage collector, by the references that it follows.
import { groupBy } from '../../core/collections.ts';
import type { ContainerdStore, StoredBlob, StoredIngest, StoredSnapshot } from '../../core/node/containerd.ts';

export interface StoreOwner {
  /** A `pin` is a snapshot or blob with the label that keeps it for good. */
  kind: 'image' | 'container' | 'lease' | 'pin';
  /** An image's tag where it has one, a container's or lease's id, or the key or digest of what is pinned. */
  name: string;
  /** All of an image's names. */
  names?: string[];
  /** A lease or image that is past its expiry. The collector's next run takes it. */
  hasExpired?: boolean;
}

export type StoredThing = StoredSnapshot | StoredBlob | StoredIngest;
type Labels = Record<string, string>;

export const PIN_LABEL = 'containerd.io/gc.root';
export const FLAT_LABEL = 'containerd.io/gc.flat';
const REFERENCE = /^containerd\.io\/gc\.(ref|bref|cond)\.(?:snapshot\.([^/]+)|(content|image|container)(?:[./]|$))/;

/** Undefined for what never expires. containerd ignores a date that it cannot read. */
export function expiryOf({ labels }: { labels: Labels }): number | undefined {
  const date = labels['containerd.io/gc.expire'] ?? '';
  return /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(date) ? Date.parse(date) || undefined : undefined;
}

/**
 * Every snapshot, blob and ingest of the store, with its owners: images first, then containers, leases and pins. A
 * container owns the layers below its own too. What has none is garbage that the collector has not yet taken, or an
 * ingest without a lease, which containerd keeps for a day.
 */
export function ownersIn(store: ContainerdStore, now: number): Map<StoredThing, StoreOwner[]> {
  const things = new Map<string, StoredThing>([
    ...store.snapshots.map((each) => [snapshotId(each.snapshotter, each.key), each] as const),
    ...store.blobs.map((each) => [`content ${each.digest}`, each] as const),
    ...store.ingests.map((each) => [`ingests ${each.ref}`, each] as const),
  ]);
  const owners = new Map([...things.values()].map((thing): [StoredThing, StoreOwner[]] => [thing, []]));
  const { direct, labelled } = referencesIn(store);

  function own(owner: StoreOwner, ids: string[], isFlat = false): void {
    const reached = new Set(ids);
    for (const id of reached) {
      const thing = things.get(id);
      if (thing) owners.get(thing)?.push(owner);
      for (const next of [...(direct.get(id) ?? []), ...(isFlat ? [] : (labelled.get(id) ?? []))]) reached.add(next);
    }
  }
  const isPast = (each: { labels: Labels }): boolean => (expiryOf(each) ?? Infinity) < now;

  for (const alike of groupBy(store.images, ({ target }) => target).values()) {
    const names = alike.map(({ name }) => name).sort((a, b) => rankOf(a) - rankOf(b));
    const ids = names.map((name) => `images ${name}`);
    own({ kind: 'image', name: names[0] ?? '', names, hasExpired: alike.every(isPast) || undefined }, ids);
  }
  for (const { id } of store.containers) own({ kind: 'container', name: id }, [`containers ${id}`]);
  for (const lease of store.leases) {
    const ids = lease.resources.map(({ type, id }) => `${type} ${id}`);
    own({ kind: 'lease', name: lease.id, hasExpired: isPast(lease) || undefined }, ids, FLAT_LABEL in lease.labels);
  }
  for (const [id, thing] of things)
    if ('labels' in thing && PIN_LABEL in thing.labels) own({ kind: 'pin', name: nameOfStored(thing) }, [id]);
  return owners;
}

export function nameOfStored(thing: StoredThing): string {
  return 'key' in thing ? thing.key : 'digest' in thing ? thing.digest : thing.ref;
}

/** A tag, then a repository's digest, then the bare id. */
function rankOf(name: string): number {
  return /^sha\d+:/.test(name) ? 2 : Number(name.includes('@'));
}

/** Things are named as a lease names them: by type, then id. */
function snapshotId(snapshotter: string, key: string): string {
  return `snapshots/${snapshotter} ${key}`;
}

/** A flat lease follows only the direct ones. */
function referencesIn(store: ContainerdStore): Record<'direct' | 'labelled', Map<string, string[]>> {
  const [direct, labelled] = [new Map<string, string[]>(), new Map<string, string[]>()];
  function link(links: Map<string, string[]>, from: string, to: string): void {
    if (!links.get(from)?.push(to)) links.set(from, [to]);
  }
  function add(id: string, labels: Labels, next?: string): void {
    if (next !== undefined) link(direct, id, next);
    for (const [label, value] of Object.entries(labels)) {
      const [, way, snapshotter, type] = REFERENCE.exec(label) ?? [];
      if (way === undefined) continue;
      // A condition stands before the key. Whether it holds is the collector's to say, so it counts as met.
      const name = way === 'cond' ? value.slice(value.indexOf('|') + 1) : value;
      const other = snapshotter
        ? snapshotId(snapshotter, name)
        : `${type ?? ''}${type === 'content' ? '' : 's'} ${name}`;
      if (way === 'bref') link(labelled, other, id);
      else link(labelled, id, other);
    }
  }
  for (const { snapshotter, key, parent, labels } of store.snapshots)
    add(snapshotId(snapshotter, key), labels, parent && snapshotId(snapshotter, parent));
  for (const { digest, labels } of store.blobs) add(`content ${digest}`, labels);
  for (const { name, target, labels } of store.images) add(`images ${name}`, labels, `content ${target}`);
  for (const { id, snapshotter, snapshotKey, labels } of store.containers)
    add(`containers ${id}`, labels, snapshotId(snapshotter, snapshotKey));
  return { direct, labelled };
}
