import type { ContainerdStore, StoredSnapshot } from '../../src/core/node/containerd.ts';
import { NOW } from './node.ts';

export const GC = 'containerd.io/gc';
export const LONG_AGO = NOW - 3 * 3_600_000;

export const layer = (key: string, more: Partial<StoredSnapshot> = {}): StoredSnapshot => ({
  snapshotter: 'overlayfs',
  key,
  kind: 'committed',
  createdAt: LONG_AGO,
  labels: {},
  ...more,
});

export const blob = (digest: string, labels = {}) => ({ digest, diskBytes: 1000, createdAt: LONG_AGO, labels });

/** Each resource is its type, a space and its id. */
export const lease = (id: string, resources: string[], labels = {}) => ({
  id,
  createdAt: LONG_AGO,
  labels,
  resources: resources.map((each) => ({ type: each.split(' ')[0]!, id: each.split(' ')[1]! })),
});

export const expiring = (at: number) => ({ [`${GC}.expire`]: new Date(at).toISOString() });

/** An image of two layers under CRI's three names, a container of it, and whatever is given. */
export function storeWith(more: Partial<ContainerdStore> = {}): ContainerdStore {
  const names = ['sha256:config', 'localhost/app@sha256:manifest', 'localhost/app:1'];
  return {
    namespace: 'k8s.io',
    snapshots: [
      layer('base'),
      layer('top', { parent: 'base' }),
      layer('c1', { parent: 'top', kind: 'active' }),
      ...(more.snapshots ?? []),
    ],
    blobs: [
      blob('manifest', { [`${GC}.ref.content.config`]: 'config', [`${GC}.ref.content.l.0`]: 'packed' }),
      blob('config', { [`${GC}.ref.snapshot.overlayfs`]: 'top' }),
      blob('packed'),
      ...(more.blobs ?? []),
    ],
    ingests: more.ingests ?? [],
    leases: more.leases ?? [],
    images: more.images ?? names.map((name) => ({ name, target: 'manifest', labels: {} })),
    containers: more.containers ?? [{ id: 'c1', image: '', snapshotter: 'overlayfs', snapshotKey: 'c1', labels: {} }],
  };
}
