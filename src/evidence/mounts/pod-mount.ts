import { groupBy } from '../../core/collections.ts';
import { isWithin, type Mount, type MountTable } from '../../core/node/mount.ts';
import { aliasesOf, placeIn, takenAlong } from '../../core/node/propagation.ts';

/** What a path under `<kubelet root>/pods` is to the kubelet. */
export interface PodMountPoint {
  podUid: string;
  role: 'volume' | 'subPath';
  /** The volume's name, or for a claim its PersistentVolume's. */
  volume: string;
  /** `empty-dir`, `secret`, `csi`, `nfs`… A subPath's path does not tell. */
  plugin?: string;
}

export interface PodMount {
  mount: Mount;
  point: PodMountPoint;
}

const PODS = '/pods/';
const MEMORY_PLUGINS = new Set(['empty-dir', 'secret', 'configmap', 'projected', 'downward-api']);

export function podFolder(root: string, podUid: string): string {
  return `${root}${PODS}${podUid}`;
}

export function podUidOf(root: string, path: string): string | undefined {
  if (!path.startsWith(root) || !path.startsWith(PODS, root.length)) return undefined;
  const start = root.length + PODS.length;
  const end = path.indexOf('/', start);
  return path.slice(start, end < 0 ? undefined : end);
}

/** Undefined for any path at which the kubelet does not itself mount: what is there is someone else's. */
export function podMountPoint(root: string, path: string): PodMountPoint | undefined {
  const podUid = podUidOf(root, path);
  if (podUid === undefined) return undefined;
  const names = path.slice(root.length + PODS.length + podUid.length + 1).split('/');
  const [area, first = '', second] = names;
  if (second === undefined) return undefined;
  if (area === 'volume-subpaths') return names.length === 4 ? { podUid, role: 'subPath', volume: first } : undefined;
  const plugin = first.replace(/^kubernetes\.io~/, '');
  const isVolume = area === 'volumes' && names.slice(3).join('/') === (plugin === 'csi' ? 'mount' : '');
  return isVolume ? { podUid, role: 'volume', volume: second, plugin } : undefined;
}

/** A tmpfs that the kubelet made for this pod, as opposed to a bind of someone's folder that happens to be in memory. */
export function isMemoryVolume(mount: Mount, point: PodMountPoint): boolean {
  return mount.type === 'tmpfs' && mount.root === '/' && MEMORY_PLUGINS.has(point.plugin ?? '');
}

/**
 * Other places where the same filesystem is mounted. The pod's own subPaths do not count, nor do the twins that a
 * bind-mounted kubelet root shows under another prefix.
 */
export function mountsBeyondPod(table: MountTable, mount: Mount, podUid: string): Mount[] {
  return table.onDevice(mount.device).filter((other) => !other.path.includes(`/${podUid}/`));
}

/**
 * The mounts of others that unmounting a pod's volume or a staging mount would take along. A bind of a shared folder
 * shows whatever is mounted on its source later, and unmounting that copy unmounts the original.
 */
export function othersTakenAlong(table: MountTable, root: string, path: string): string[] {
  // Layers that sit on the same folder of one peer group take the same paths along, and a stack has thousands.
  const alike = groupBy(table.at(path), (layer) => {
    const parent = table.parentOf(layer);
    return parent && `${String(parent.shared)} ${placeIn(parent, path)}`;
  });
  const taken = [...alike.values()]
    .flatMap((layers) => layers.slice(0, 1))
    .flatMap((layer) => takenAlong(table, layer));
  if (taken.length === 0) return [];
  const podUid = podUidOf(root, path);
  const folder = podUid === undefined ? path.replace(/(\/globalmount)?\/[^/]+$/, '') : podFolder(root, podUid);
  const own = aliasesOf(table, folder);
  return [...new Set(taken.map((other) => other.path))].filter((other) => !own.some((each) => isWithin(other, each)));
}

export function subPathsOf(mounts: readonly Mount[], root: string, point: PodMountPoint): Mount[] {
  const folder = `${podFolder(root, point.podUid)}/volume-subpaths/${point.volume}`;
  return mounts.filter((mount) => isWithin(mount.path, folder));
}

const grouped = new WeakMap<MountTable, { root: string; byPod: Map<string, PodMount[]> }>();

/** The mounts at the kubelet's own mount points, by pod UID. Of those stacked on one path, only the top. */
export function mountsByPod(table: MountTable, root: string): ReadonlyMap<string, PodMount[]> {
  const known = grouped.get(table);
  if (known?.root === root) return known.byPod;
  const podMounts: PodMount[] = [];
  for (const mount of table.all) {
    const point = podMountPoint(root, mount.path);
    if (point && table.at(mount.path).at(-1) === mount) podMounts.push({ mount, point });
  }
  const byPod = groupBy(podMounts, ({ point }) => point.podUid);
  grouped.set(table, { root, byPod });
  return byPod;
}
