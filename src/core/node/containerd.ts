// What containerd stores, as its own API tells it. CRI shows only the images and containers of one namespace.

type Labels = Record<string, string>;

/** A folder of files: an image's unpacked layer when it is committed, or else what is mounted on top of those. */
export interface StoredSnapshot {
  snapshotter: string;
  key: string;
  /** The key of the layer below. */
  parent?: string;
  kind: 'view' | 'active' | 'committed' | 'unknown';
  createdAt: number;
  labels: Labels;
}

/** A manifest, a config or a packed layer. Namespaces that have the same digest share one file. */
export interface StoredBlob {
  digest: string;
  diskBytes: number;
  createdAt: number;
  labels: Labels;
}

/** A blob that is being written, or that was left half written. */
export interface StoredIngest {
  ref: string;
  diskBytes: number;
  writtenAt: number;
}

export interface StoredLease {
  id: string;
  createdAt: number;
  labels: Labels;
}

/** `type` is `content`, `ingests`, `images` or `snapshots/SNAPSHOTTER`. */
export interface LeasedResource {
  type: string;
  id: string;
}

/** One name. CRI gives an image several: its tags, its digests and its id. */
export interface StoredImage {
  name: string;
  /** The digest of its manifest or index. */
  target: string;
  labels: Labels;
}

/** Sandboxes too. */
export interface StoredContainer {
  id: string;
  image: string;
  snapshotter: string;
  snapshotKey: string;
  labels: Labels;
}

/** All that one of containerd's namespaces has, such as `k8s.io`, `moby` or `buildkit`. None refers to another's. */
export interface ContainerdStore {
  namespace: string;
  snapshots: StoredSnapshot[];
  blobs: StoredBlob[];
  ingests: StoredIngest[];
  leases: (StoredLease & { resources: LeasedResource[] })[];
  images: StoredImage[];
  containers: StoredContainer[];
}

export interface ContainerdLayout {
  /** Those that have loaded. A proxy does not tell its folder, and before containerd 2 only overlayfs does. */
  snapshotters: { name: string; folder?: string }[];
  /** A blob is `blobs/ALGORITHM/HEX` in it, and what is half written is under `ingest`. */
  contentFolder?: string;
}

/** What `mount(2)` would be given for a snapshot. */
export interface SnapshotMount {
  type: string;
  source: string;
  options: string[];
}

/** The namespace that CRI works in. */
export const CRI_NAMESPACE = 'k8s.io';
