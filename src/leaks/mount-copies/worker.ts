// Picks the kubelet's mounts out of another namespace's table.
import { fstatSync, openSync } from 'node:fs';
import { isServed, kindOf } from '../../core/node/filesystem.ts';
import { isWithin, type Mount } from '../../core/node/mount.ts';
import { parseMountinfo } from '../../core/node/mountinfo.ts';
import { homeOf, placeIn, rebase } from '../../core/node/propagation.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import { podMountPoint } from '../../evidence/mounts/pod-mount.ts';
import { mountIdOf, O_PATH, using } from '../../platform/linux/beneath.ts';
import { unlessMissing, usedBytes } from '../../platform/linux/files.ts';
import { mountNamespaces } from '../../platform/linux/holders.ts';
import { describeProcess } from '../../platform/linux/processes.ts';
import type { MountCopy, PinnedFilesystem } from './judge-pinned.ts';

/**
 * The kubelet mounts a memory volume with no option but its size. Runtimes and systemd give each tmpfs of their own
 * a mode or one of nosuid, nodev and noexec, and a masked path is read-only.
 */
const PLAIN_TMPFS =
  /^(?:[^ ]+ ){5}r[ow](?:,relatime)?(?: [^ ]+)*? - tmpfs tmpfs rw(?:,(?:size=\w+|nr_inodes=\d+|noswap|inode64|seclabel|context="[^"]*"))*$/;
const IMAGE = /^(squashfs|erofs|iso9660|fuse\.(fuse-overlayfs|squashfuse|snapfuse|lxcfs))$/;
const STAGING = /^\/plugins\/kubernetes\.io\/(csi\/[^/]+\/[^/]+\/globalmount|[^/]+\/mounts\/.+)$/s;

/** A folder by its filesystem and its path in there, which are the same in every namespace. */
interface Place {
  device: string;
  path: string;
}

/** Reads /proc alone. The root comes in an object because it is not a path that this call can block on. */
function findMountCopies({ root }: { root: string }, host: Mount[]): MountCopy[] {
  const copiesIn = copyFinder(host, root);
  const found: MountCopy[][] = [];
  for (const { ours, pids, mountinfo } of mountNamespaces()) {
    const copies = ours ? [] : copiesIn(mountinfo());
    if (copies.length === 0 || pids[0] === undefined) continue;
    const holder = { ...describeProcess(pids[0]), by: 'mount namespace' as const };
    found.push(copies.map((copy) => ({ ...copy, holder })));
  }
  return found.flat();
}

/** Undefined unless the path still leads to that very mount, so nothing that covers it is asked. */
function measureCopy(path: string, mountId: number): Pick<PinnedFilesystem, 'usedBytes' | 'changedAt'> | undefined {
  return unlessMissing(() =>
    using(openSync(pathToBytes(path), O_PATH), (fd) =>
      mountIdOf(fd) === mountId
        ? { usedBytes: usedBytes(`/proc/self/fd/${fd}`), changedAt: Math.floor(fstatSync(fd).mtimeMs) }
        : undefined,
    ),
  );
}

/** Returns a function of one namespace's mountinfo. */
export function copyFinder(host: readonly Mount[], root: string): (mountinfo: string) => Omit<MountCopy, 'holder'>[] {
  const onHost = new Set(host.map(({ device }) => device));
  const areas = [`${root}/pods`, `${root}/plugins`].flatMap((folder) => {
    const home = homeOf(host, folder);
    return home ? { folder, ...placeOf(folder, home) } : [];
  });

  // Going by the place and not the path finds a copy under /host, and passes over the pods of a kind node.
  function kubeletPathOf({ device, path }: Place): string | undefined {
    const area = areas.find((each) => each.device === device && isWithin(path, each.path));
    if (!area) return undefined;
    const hostPath = rebase(path, area.path, area.folder);
    return podMountPoint(root, hostPath) || STAGING.test(hostPath.slice(root.length)) ? hostPath : undefined;
  }

  const showsKubelet = (mount: Mount): boolean =>
    areas.some(({ device, path }) => mount.device === device && isWithin(path, mount.root));

  // An ordinary container has of the kubelet's filesystem only a few files and volumes, with nothing mounted inside them.
  const onAreas = new RegExp(`(?:^|\\n)\\d+ \\d+ (?:${areas.map(({ device }) => device).join('|')}) [^\\n]*`, 'g');
  const mayHaveCopies = (mountinfo: string): boolean =>
    parseMountinfo(mountinfo.match(onAreas)?.join('') ?? '').some(
      (mount) => showsKubelet(mount) || mountinfo.includes(` ${mount.id} `),
    );

  return (mountinfo) => {
    if (!mayHaveCopies(mountinfo)) return [];
    const lines = mountinfo.split('\n').filter((line) => line !== '');
    const mounts = parseMountinfo(mountinfo);
    const byId = new Map(mounts.map((mount) => [mount.id, mount]));
    const served = mounts.filter(isServed);
    const couldBind = mounts.some(showsKubelet);
    return mounts.flatMap((mount, index) => {
      if (onHost.has(mount.device)) return [];
      const parent = byId.get(mount.parentId);
      const hostPath = parent && kubeletPathOf(placeOf(mount.path, parent));
      const mayBeVolume = couldBind && (PLAIN_TMPFS.test(lines[index] ?? '') || isStorage(mount));
      if (hostPath === undefined && !mayBeVolume) return [];
      const measurable = mount.type === 'tmpfs' && !served.some(({ path }) => isWithin(mount.path, path));
      return { mount, hostPath, measurable };
    });
  };
}

/** A disk or a server's filesystem, but for a container's root and images. The kernel's own have major number 0, as Btrfs and ZFS do. */
function isStorage(mount: Mount): boolean {
  if (mount.path === '/' || IMAGE.test(mount.type)) return false;
  if (isServed(mount)) return true;
  return kindOf(mount) === 'block' && (!mount.device.startsWith('0:') || /^(btrfs|zfs)$/.test(mount.type));
}

function placeOf(path: string, home: Mount): Place {
  return { device: home.device, path: placeIn(home, path) };
}

export const mountCopyOperations = { findMountCopies, measureCopy };

export type MountCopyOperations = typeof mountCopyOperations;
