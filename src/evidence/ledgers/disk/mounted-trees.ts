// What mount tables tell of folders: which pods use them as volumes, and which are hidden.
import { groupBy, lazily } from '../../../core/collections.ts';
import { indexMounts, isWithin, type Mount } from '../../../core/node/mount.ts';
import { parseMountinfo } from '../../../core/node/mountinfo.ts';
import type { LedgerOwner } from '../ledger.ts';
import { isInPlace, keyOfPlace, pathOfFolder, placeIn, type Filesystem, type Place, type Tree } from './filesystem.ts';

/** A folder or file of the node that a container has mounted. */
export interface ContainerMount extends Place {
  podUid: string;
  seenAs: string;
  isReadOnly: boolean;
}

/** Where a pod's mount does not make the files its own. `at` is by `keyOfPlace`. */
interface NotVolumes {
  at: ReadonlySet<string>;
  inside: Place[];
}

type Disk = Pick<Filesystem, 'device' | 'binds'>;

const READ_ONLY = /^(\d+)(?: \S+){4} ro\b/gm;
const VOLUME = /^\/pods\/([^/]+)\/volumes\/([^/]+)\/([^/]+)(?:\/mount)?$/;
const EPHEMERAL_PLUGIN = /~(empty-dir|secret|configmap|projected|downward-api)$/;
/** The runtime gives these to every container. */
const NO_VOLUME = /^\/(etc\/(hosts|hostname|resolv\.conf)|run\/(\.containerenv|secrets)|(dev|proc|sys)(\/.*)?)?$/;

/** From each container's own table. A mount that only came along inside another, as all do with `/`, is left out. */
export function containerMountsIn(
  nodeMounts: Mount[],
  containers: { podUid: string; pid: number }[],
  mountinfoOf: (pid: number) => string,
): ContainerMount[] {
  const nodes = indexMounts(nodeMounts);
  const onNode = lazily(() => new Set(nodeMounts.map((mount) => jointOf(mount, nodes.parentOf(mount)))));
  return containers.flatMap(({ podUid, pid }) => {
    const mountinfo = mountinfoOf(pid);
    const mounts = parseMountinfo(mountinfo);
    const readOnly = new Set([...mountinfo.matchAll(READ_ONLY)].map(([, id]) => Number(id)));
    const table = indexMounts(mounts);
    return mounts.flatMap((mount) => {
      const { id, device, root: folder, path: seenAs } = mount;
      if (NO_VOLUME.test(seenAs) || nodes.onDevice(device).length === 0) return [];
      if (onNode().has(jointOf(mount, table.parentOf(mount)))) return [];
      return { podUid, device, folder, seenAs, isReadOnly: readOnly.has(id) };
    });
  });
}

/** What is mounted on what, which a copy of the mount in any namespace shares. */
function jointOf({ device, root, path }: Mount, parent: Mount | undefined): string {
  return `${device} ${root}\0${parent ? keyOfPlace(placeIn(parent, path)) : ''}`;
}

/** Persistent volumes, which the kubelet mounts, and the other folders that containers can write to. */
export function volumeTrees(
  mounts: Mount[],
  disks: Disk[],
  kubeletRoot: string,
  containerMounts: ContainerMount[],
  notVolumes: NotVolumes,
): Tree[] {
  const byDevice = new Map(disks.map((disk) => [disk.device, disk]));
  const persistent = mounts.flatMap(({ device, root: folder, path }) => {
    const [, podUid, plugin = '', name] = volumeAt(path, kubeletRoot);
    const isVolume = podUid !== undefined && !EPHEMERAL_PLUGIN.test(plugin);
    return isVolume && !notVolumes.at.has(keyOfPlace({ device, folder })) ? { device, folder, podUid, name } : [];
  });
  const others = [...notVolumes.inside, ...persistent];
  const hostPaths = containerMounts.filter(
    (mount) =>
      !mount.isReadOnly && !notVolumes.at.has(keyOfPlace(mount)) && !others.some((one) => isInPlace(mount, one)),
  );

  const uses: (Place & { podUid: string; name?: string })[] = [...persistent, ...hostPaths];
  return [...groupBy(uses, keyOfPlace).values()].flatMap((alike): Tree | [] => {
    const [first] = alike;
    const disk = first && byDevice.get(first.device);
    const path = disk && pathOfFolder(disk, first.folder);
    if (!first || path === undefined) return [];
    const { device, folder, name, podUid } = first;
    const pods = [...new Set(alike.map((each) => each.podUid))].sort().map((uid) => ({ uid }));
    const owner: LedgerOwner = pods.length > 1 ? { kind: 'Pods', pods } : { kind: 'Pod', uid: podUid };
    return { owner, use: name === undefined ? 'host-path' : 'volume', name, path, device, folder };
  });
}

/** The folders and files that mounts cover. */
export function hiddenTrees(mounts: Mount[], disks: Disk[], kubeletRoot: string): Tree[] {
  const table = indexMounts(mounts);
  const byDevice = new Map(disks.map((disk) => [disk.device, disk]));
  const shown = new Set(mounts.map(({ device, root }) => keyOfPlace({ device, folder: root })));
  return mounts.flatMap((mount): Tree | [] => {
    const { path } = mount;
    const parent = table.parentOf(mount);
    const disk = parent && byDevice.get(parent.device);
    const [, uid] = volumeAt(path, kubeletRoot);
    // A pod can have tens of thousands of subPaths, and what is beneath them is counted with its files.
    if (!parent || !disk || (uid === undefined && isWithin(path, `${kubeletRoot}/pods`))) return [];
    const place = placeIn(parent, path);
    if (shown.has(keyOfPlace(place)) || pathOfFolder(disk, place.folder) !== path) return [];
    const owner: LedgerOwner = uid === undefined ? { kind: 'Path', path } : { kind: 'Pod', uid };
    return { owner, use: 'beneath-mount', path, ...place };
  });
}

function volumeAt(path: string, root: string): (string | undefined)[] {
  return (path.startsWith(root) && VOLUME.exec(path.slice(root.length))) || [];
}
