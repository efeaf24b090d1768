// Reads of containerd's own API. Ask only a runtime whose name is `containerd`.
import pMap from 'p-map';
import {
  CRI_NAMESPACE,
  type ContainerdLayout,
  type ContainerdStore,
  type SnapshotMount,
  type StoredBlob,
  type StoredContainer,
  type StoredLease,
  type StoredSnapshot,
  type LeasedResource,
} from '../../core/node/containerd.ts';
import { unlessGone, type Channel, type Method } from '../cri/channel.ts';
import * as api from './methods.ts';
import { callContainerd, millisecondsOf, type Containerd, type Timestamp } from './methods.ts';

const SNAPSHOTTER = 'io.containerd.snapshotter.v1';
const CONTENT = 'io.containerd.content.v1';
const KINDS = ['unknown', 'view', 'active', 'committed'] as const;
const PARALLEL_CALLS = 4;

type Labelled = Pick<StoredLease, 'labels'> & { createdAt: Timestamp };
type SnapshotName = Pick<StoredSnapshot, 'snapshotter' | 'key'>;

async function list<Item>(containerd: Containerd, method: Method, request?: object): Promise<Item[]> {
  return (await callContainerd<{ items: Item[] }>(containerd, method, request)).items;
}

export async function listNamespaces(channel: Channel, signal: AbortSignal): Promise<string[]> {
  const items = await list<{ name: string }>({ channel, namespace: CRI_NAMESPACE, signal }, api.LIST_NAMESPACES);
  return items.map(({ name }) => name);
}

export async function readLayout(channel: Channel, signal: AbortSignal): Promise<ContainerdLayout> {
  type Plugin = Record<'type' | 'id', string> & { exports: { root?: string }; initError: object | null };
  const filters = [SNAPSHOTTER, CONTENT].map((type) => `type==${type}`);
  const plugins = await list<Plugin>({ channel, namespace: CRI_NAMESPACE, signal }, api.LIST_PLUGINS, { filters });
  const loaded = (wanted: string): Plugin[] => plugins.filter(({ type, initError }) => type === wanted && !initError);
  return {
    snapshotters: loaded(SNAPSHOTTER).map(({ id, exports }) => ({ name: id, folder: exports.root })),
    contentFolder: loaded(CONTENT)[0]?.exports.root,
  };
}

/**
 * It is no transaction. What is owned is read before its owners, and leases before the images and containers that take
 * over from them, but what is being pulled or removed just now can still seem to have no owner.
 */
export async function readStore(containerd: Containerd, layout: ContainerdLayout): Promise<ContainerdStore> {
  const [snapshots, blobs, ingests] = await Promise.all([
    listSnapshots(containerd, layout),
    listBlobs(containerd),
    list<{ ref: string; offset: string; updatedAt: Timestamp }>(containerd, api.LIST_INGESTS),
  ]);
  const leases = await pMap(
    await listLeases(containerd),
    async (lease) => ({
      ...lease,
      resources: (await unlessGone(list<LeasedResource>(containerd, api.LIST_LEASED, { id: lease.id }))) ?? [],
    }),
    { concurrency: PARALLEL_CALLS },
  );
  const [images, containers] = await Promise.all([
    list<Pick<Labelled, 'labels'> & { name: string; target: { digest: string } | null }>(containerd, api.LIST_IMAGES),
    list<StoredContainer>(containerd, api.LIST_CONTAINERS),
  ]);
  return {
    namespace: containerd.namespace,
    snapshots,
    blobs,
    ingests: ingests.map(({ ref, offset, updatedAt }) => ({
      ref,
      diskBytes: Number(offset),
      writtenAt: millisecondsOf(updatedAt),
    })),
    leases,
    images: images.map(({ name, labels, target }) => ({ name, labels, target: target?.digest ?? '' })),
    containers,
  };
}

/** `filters` are in containerd's own syntax. */
export async function listSnapshots(
  containerd: Containerd,
  { snapshotters }: ContainerdLayout,
  filters: string[] = [],
): Promise<StoredSnapshot[]> {
  type Info = Labelled & { key: string; parent: string; kind: number };
  const lists = snapshotters.map(async ({ name: snapshotter }) =>
    (await list<Info>(containerd, api.LIST_SNAPSHOTS, { snapshotter, filters })).map((info) => ({
      ...info,
      snapshotter,
      parent: info.parent || undefined,
      kind: KINDS[info.kind] ?? 'unknown',
      createdAt: millisecondsOf(info.createdAt),
    })),
  );
  return (await Promise.all(lists)).flat();
}

export async function listBlobs(containerd: Containerd, filters: string[] = []): Promise<StoredBlob[]> {
  const items = await list<Labelled & Record<'digest' | 'size', string>>(containerd, api.LIST_BLOBS, { filters });
  return items.map(({ size, ...blob }) => ({
    ...blob,
    diskBytes: Number(size),
    createdAt: millisecondsOf(blob.createdAt),
  }));
}

export async function listLeases(containerd: Containerd): Promise<StoredLease[]> {
  const items = await list<Labelled & { id: string }>(containerd, api.LIST_LEASES);
  return items.map((lease) => ({ ...lease, createdAt: millisecondsOf(lease.createdAt) }));
}

/** Without the layers below. A committed one's is on record; for any other, containerd walks the folder. Undefined if it has gone. */
export async function readSnapshotUsage(
  containerd: Containerd,
  { snapshotter, key }: SnapshotName,
): Promise<Record<'diskBytes' | 'inodes', number> | undefined> {
  type Usage = Record<'size' | 'inodes', string>;
  const usage = await unlessGone(callContainerd<Usage>(containerd, api.SNAPSHOT_USAGE, { snapshotter, key }));
  return usage && { diskBytes: Number(usage.size), inodes: Number(usage.inodes) };
}

/** These only tell. To answer, others reach a registry or set up a device. */
const TELLS_MOUNTS = new Set(['overlayfs', 'native']);

/** It mounts nothing. Those that tell none are left out: a committed snapshot has no mounts. */
export async function readSnapshotMounts(
  containerd: Containerd,
  snapshots: readonly StoredSnapshot[],
): Promise<Map<StoredSnapshot, SnapshotMount[]>> {
  const mounts = new Map<StoredSnapshot, SnapshotMount[]>();
  await pMap(
    snapshots.filter(({ snapshotter, kind }) => TELLS_MOUNTS.has(snapshotter) && ['active', 'view'].includes(kind)),
    async (snapshot) => {
      const { snapshotter, key } = snapshot;
      const told = await unlessGone(list<SnapshotMount>(containerd, api.LIST_MOUNTS, { snapshotter, key }));
      if (told) mounts.set(snapshot, told);
    },
    { concurrency: PARALLEL_CALLS },
  );
  return mounts;
}
