// Puts containerd's snapshots and blobs down to images and pods.
import pMap from 'p-map';
import { CRI_NAMESPACE, type ContainerdStore, type StoredSnapshot } from '../../../core/node/containerd.ts';
import { CONTAINERD } from '../../../core/node/runtime.ts';
import {
  listNamespaces,
  readLayout,
  readSnapshotMounts,
  readSnapshotUsage,
  readStore,
} from '../../../platform/containerd/read-store.ts';
import { POD_UID_LABEL, type Channel } from '../../../platform/cri/channel.ts';
import { fileOfBlob, foldersOfSnapshots } from '../../containerd/folders.ts';
import { ownersIn, type StoredThing } from '../../containerd/owners.ts';
import type { ReadContext } from '../../source.ts';
import type { Claim, Unplaced } from './filesystem.ts';

type Whose = Pick<Claim, 'owner' | 'use' | 'name'>;

/** The one whose folders are known to be laid out as `snapshots/NUMBER/fs`. */
const OVERLAY = 'overlayfs';
const KIND_LABEL = 'io.cri-containerd.kind';
const PARALLEL_CALLS = 4;
/** A layer's recorded size leaves out the two folders beside its files. */
const WRAPPING = { bytes: 2 * 4096, inodes: 2 };
const UNOWNED: Whose = { owner: { kind: 'Runtime', name: CONTAINERD }, use: 'unowned' };

/** `usedImages` are the ids that CRI's containers have: a tag may have moved since they were made. */
export async function readContainerdClaims(
  { channel, signal, note, now }: Pick<ReadContext, 'signal' | 'note' | 'now'> & { channel: Channel },
  usedImages: ReadonlySet<string>,
): Promise<Claim[]> {
  const [layout, namespaces] = await Promise.all([readLayout(channel, signal), listNamespaces(channel, signal)]);
  const claims: Claim[] = [];
  const holds: Unplaced[] = [];
  // Namespaces share a blob, and the earlier claim holds.
  for (const namespace of namespaces.toSorted((a, b) => Number(b === CRI_NAMESPACE) - Number(a === CRI_NAMESPACE))) {
    const containerd = { channel, namespace, signal };
    const store = await readStore(containerd, layout);
    const owners = whoseIn(store, usedImages, now());
    for (const blob of store.blobs) {
      const [whose, path] = [owners.get(blob), fileOfBlob(layout, blob)];
      if (whose && path !== undefined) claims.push({ ...whose, path });
    }

    const other = store.snapshots.find(({ snapshotter }) => snapshotter !== OVERLAY);
    if (other) note(`the layers of containerd's ${other.snapshotter} snapshotter are not told apart`);
    const snapshots = store.snapshots.filter(({ snapshotter }) => snapshotter === OVERLAY);
    const folders = foldersOfSnapshots(snapshots, await readSnapshotMounts(containerd, snapshots));
    async function place(snapshot: StoredSnapshot): Promise<void> {
      const [whose, path] = [owners.get(snapshot), folders.get(snapshot)];
      if (whose && path !== undefined) claims.push(...claimsOfSnapshot(whose, path));
      if (!whose || path !== undefined || snapshot.kind !== 'committed') return;
      const usage = await readSnapshotUsage(containerd, snapshot);
      if (usage)
        holds.push({ ...whose, bytes: usage.diskBytes + WRAPPING.bytes, inodes: usage.inodes + WRAPPING.inodes });
    }
    await pMap(snapshots, place, { concurrency: PARALLEL_CALLS });
  }

  const overlays = layout.snapshotters.find(({ name }) => name === OVERLAY)?.folder;
  if (overlays !== undefined) claims.push({ ...UNOWNED, path: `${overlays}/snapshots`, holds });
  for (const name of layout.contentFolder === undefined ? [] : ['blobs/sha256', 'ingest'])
    claims.push({ ...UNOWNED, path: `${layout.contentFolder ?? ''}/${name}` });
  return claims;
}

function claimsOfSnapshot(whose: Whose, path: string): Claim[] {
  const files = { ...whose, path: `${path}/fs`, seenAs: '/' };
  return [files, whose.use === 'layer' ? { owner: whose.owner, use: 'pod-files', path } : { ...whose, path }];
}

/** What only a lease or a pin keeps is left out. What several images share goes to the first by name that is in use. */
export function whoseIn(store: ContainerdStore, usedImages: ReadonlySet<string>, now: number): Map<StoredThing, Whose> {
  const all = ownersIn(store, now);
  if (store.namespace !== CRI_NAMESPACE) {
    const owner = { kind: 'Runtime', name: `${CONTAINERD}/${store.namespace}` } as const;
    return new Map([...all.keys()].map((thing) => [thing, { owner, use: 'folder' }]));
  }

  const containers = new Map(store.containers.map((container) => [container.id, container]));
  const used = new Set([
    ...usedImages,
    ...store.containers.flatMap(({ image, labels }) => (labels[KIND_LABEL] === 'container' ? [] : image)),
    ...store.images.flatMap(({ name, labels }) => ('io.cri-containerd.pinned' in labels ? name : [])),
  ]);
  const found = new Map<StoredThing, Whose>();
  for (const [thing, owners] of all) {
    const images = owners.filter(({ kind }) => kind === 'image').sort((a, b) => (a.name < b.name ? -1 : 1));
    const inUse = images.find(({ names = [] }) => names.some((name) => used.has(name)));
    const container = containers.get(owners.find(({ kind }) => kind === 'container')?.name ?? '');
    const image = (inUse ?? images[0])?.name ?? container?.image;
    if (container && 'key' in thing && thing.kind !== 'committed') {
      const { [POD_UID_LABEL]: uid, 'io.kubernetes.container.name': name } = container.labels;
      const use = container.labels[KIND_LABEL] === 'sandbox' ? 'pod-files' : 'layer';
      found.set(thing, { owner: uid === undefined ? UNOWNED.owner : { kind: 'Pod', uid }, use, name });
    } else if (image)
      found.set(thing, { owner: { kind: 'Image', image }, use: (inUse ?? container) ? 'image' : 'unused-image' });
  }
  return found;
}
