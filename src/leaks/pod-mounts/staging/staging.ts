import type { Holder } from '../../../core/node/holder.ts';
import { isWithin, type Mount, type MountTable } from '../../../core/node/mount.ts';
import { podUidOf } from '../../../evidence/mounts/pod-mount.ts';
import type { Kubelet } from '../../../evidence/node/node.ts';

/** A CSI volume, as far as the node can tell. */
export interface VolumeIdentity {
  driver?: string;
  /** The SHA-256 of its handle, by which the kubelet names its staging folder. */
  digest?: string;
}

/** A staging mount that was there at two readings, some seconds apart. */
export interface StagingMount extends VolumeIdentity {
  path: string;
  stagedAt: number;
  holders: Holder[];
  /** The Node's volumesInUse lists it: the kubelet has yet to unstage it, and until then it is not detached. */
  isListed?: boolean;
  /** Its `vol_data.json` has gone. */
  lacksMetadata?: boolean;
  /** A pod whose folder still has a `vol_data.json` of it. */
  podUid?: string;
  /** When a CSI volume may last have been taken from a pod here. Unstaging follows that. */
  unpublishedAt?: number;
}

/** Which of these digests may be the volume's. One that cannot be identified may have any. */
export function mayBeAmong(digests: Iterable<string>, { digest }: VolumeIdentity): string | undefined {
  return [...digests].find((each) => digest === undefined || each === digest);
}

export interface VolumeUse {
  /** Unset when it could be any volume. */
  digest?: string;
  /** "pod default/web claims" */
  by: string;
}

export interface StagingMounts {
  suspects: StagingMount[];
  uses: VolumeUse[];
}

/** Where a CSI driver mounts a volume once for the node, before it binds it into each pod. */
export interface StagingPoint extends VolumeIdentity {
  /** The folder that holds `globalmount` and `vol_data.json`, as names below the kubelet root. */
  names: string[];
  /** Up to Kubernetes 1.23 the path names the PersistentVolume, and neither the driver nor the digest. */
  volume?: string;
}

const CSI = ['plugins', 'kubernetes.io', 'csi'];

export function csiFolder(root: string): string {
  return [root, ...CSI].join('/');
}

/** Some drivers, such as Ceph's for RBD, mount on a folder inside `globalmount`. */
export function stagingPoint(root: string, path: string): StagingPoint | undefined {
  if (!isWithin(path, csiFolder(root))) return undefined;
  const [first = '', second = '', third, ...rest] = path.slice(csiFolder(root).length + 1).split('/');
  if (third !== 'globalmount' || rest.length > 1) return undefined;
  const names = [...CSI, first, second];
  if (first === 'pv') return { names, volume: second };
  return /^[0-9a-f]{64}$/.test(second) ? { names, driver: first, digest: second } : undefined;
}

/** Of those stacked on one path, only the top. One that lies inside another is not a staging mount. */
export function stagedIn(table: MountTable, root: string): { mount: Mount; point: StagingPoint }[] {
  const folder = csiFolder(root);
  const inside = table.all.filter(({ path }) => path.startsWith(folder));
  return inside.flatMap((mount) => {
    const point = stagingPoint(root, mount.path);
    if (!point || table.at(mount.path).at(-1) !== mount) return [];
    const outer = [root, ...point.names, 'globalmount'].join('/');
    return outer === mount.path || table.at(outer).length === 0 ? [{ mount, point }] : [];
  });
}

/** Why a staged volume is, or may be, in use; undefined if nothing says so. */
export function whyStaged(
  mount: Mount,
  { digest }: VolumeIdentity,
  { table, root, uses }: { table: MountTable; root: string; uses: readonly VolumeUse[] },
): string | undefined {
  // One filesystem can hold many volumes, each in a folder of its own.
  const overlaps = (other: Mount): boolean => isWithin(other.root, mount.root) || isWithin(mount.root, other.root);
  const bind = table
    .onDevice(mount.device)
    .find((other) => podUidOf(root, other.path) !== undefined && overlaps(other));
  if (bind) return `a pod has it mounted at ${bind.path}`;
  const certain = digest === undefined ? undefined : uses.find((use) => use.digest === digest);
  if (certain) return `${certain.by} it`;
  const possible = uses.find((use) => digest === undefined || use.digest === undefined);
  return possible && `${possible.by} a volume that may be this one`;
}

/**
 * Why a running kubelet may not have begun to unstage a volume. Until it does, it does not stage it again either: it
 * would have the driver publish the bare folder to the next pod. A kubelet that starts stages every volume afresh.
 */
export function whyKubeletCountsOnIt(
  mount: Mount,
  { podUid }: Pick<StagingMount, 'podUid'>,
  { table, kubelet }: { table: MountTable; kubelet: Kubelet },
): string | undefined {
  if (kubelet.pid === undefined) return undefined;
  if (podUid !== undefined)
    return `the folder of pod ${podUid} still has its vol_data.json, so the kubelet may be waiting to unpublish it`;
  // Like the kubelet, this takes the same path under another prefix for the mount itself.
  const ending = mount.path.slice(kubelet.root.length);
  const other = table.onDevice(mount.device).find(({ root, path }) => root === mount.root && !path.endsWith(ending));
  return other && `it is also mounted at ${other.path}, and until that goes the kubelet does not unstage it`;
}
