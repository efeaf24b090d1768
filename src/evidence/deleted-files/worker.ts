// Finds deleted files from /proc. A file is only looked at once its mount is known to be local: any other may be hung.
import { fstatSync, statSync, type BigIntStats } from 'node:fs';
import { posix } from 'node:path';
import { lazily } from '../../core/collections.ts';
import { indexMounts, isWithin, type Mount, type MountTable } from '../../core/node/mount.ts';
import { parseMountinfo } from '../../core/node/mountinfo.ts';
import { pathFromBytes } from '../../core/path-bytes.ts';
import { mountIdOf, openFolder, using } from '../../platform/linux/beneath.ts';
import { INOTIFY_LINK, type Descriptor } from '../../platform/linux/descriptors.ts';
import { mountNamespaces } from '../../platform/linux/holders.ts';
import { locateFolder, mayHang } from '../../platform/linux/local-paths.ts';
import { overlayLayers } from '../../platform/linux/mount-table.ts';
import { describeProcess, procLink, procList, procText } from '../../platform/linux/processes.ts';
import type { DeletedFile, DeletedFileHolder } from './deleted-file.ts';

/** One way in which a process holds a file that has lost its name. */
interface Hold extends Pick<DeletedFileHolder, 'by' | 'link' | 'use'> {
  path: string;
  mountIn: (table: MountTable) => Mount | undefined;
}

export interface Walk {
  files: DeletedFile[];
  /** Seen on the way. Reading every descriptor's link is most of the cost, and need not be done twice. */
  inotify: Descriptor[];
}

const DELETED = ' (deleted)';
const DELETED_MAPPING = /^0*(\w+)-0*(\w+) (\S+) \w+ (\w+):(\w+) \d+ +(\/.*) \(deleted\)$/gm;
/** memfd, SysV and shared anonymous memory are on a mount of the kernel's own, which no table lists. */
const KERNELS_OWN = /^\/(memfd:|SYSV[0-9a-f]{8}$|dev\/zero$)/;
const LOCAL = /^(ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|jfs|reiserfs|tmpfs)$/;
const BLOCK_BYTES = 512;
const ACCESS_MODE = 0o3;

/** Among all processes, or those given. */
function findDeletedFiles(leastBytes: number, pids?: number[]): Walk {
  const mountinfo = lazily(() => procText('self', 'mountinfo') ?? '');
  const ours = lazily(() => parseMountinfo(mountinfo()));
  const storeOf = lazily(() => stores(mountinfo(), ours()));
  const files = new Map<string, DeletedFile>();
  const inotify: Descriptor[] = [];

  for (const namespace of mountNamespaces(pids)) {
    const theirs = namespace.ours ? ours : lazily(() => parseMountinfo(namespace.mountinfo()));
    for (const pid of namespace.pids) {
      for (const { path, mountIn, ...hold } of [...openHolds(pid, inotify), ...mappedHolds(pid)]) {
        if (KERNELS_OWN.test(path)) continue;
        const mount = mountIn(indexMounts(theirs())) ?? mountIn(indexMounts(ours()));
        const store = mount && storeOf()(mount);
        if (!store) continue;
        const stats = unlessUnseen(() => statSync(hold.link, { bigint: true }));
        if (!stats?.isFile() || stats.nlink > 0n) continue;
        const bytes = Number(stats.blocks) * BLOCK_BYTES;
        if (bytes < leastBytes) continue;

        const key = `${stats.dev} ${stats.ino}`;
        const file = files.get(key) ?? {
          filesystem: store.device,
          bytes,
          inode: String(stats.ino),
          path,
          isInMemory: store.type === 'tmpfs',
          deletedBy: deletedBy(stats, () => folderChangedAt(pid, path, mount, theirs())),
          isStillWritten: stats.ctimeNs === stats.mtimeNs,
          holders: [],
        };
        files.set(key, file);
        const known = file.holders.find((holder) => holder.pid === pid);
        if (known) known.use ??= hold.use;
        else file.holders.push({ ...describeProcess(pid), ...hold });
      }
    }
  }
  for (const { holders } of files.values()) holders.sort((a, b) => a.pid - b.pid);
  return { files: [...files.values()], inotify };
}

function openHolds(pid: number, inotify: Descriptor[]): Hold[] {
  return procList(pid, 'fd').flatMap((fd): Hold | [] => {
    const target = procLink(pid, `fd/${fd}`);
    if (target === INOTIFY_LINK) inotify.push({ pid, fd: Number(fd) });
    if (!target?.endsWith(DELETED)) return [];
    const [, flags = '0', id] = /^flags:\s+(\d+)\nmnt_id:\s+(\d+)/m.exec(procText(pid, `fdinfo/${fd}`) ?? '') ?? [];
    return {
      by: 'open file',
      link: `/proc/${pid}/fd/${fd}`,
      use: (parseInt(flags, 8) & ACCESS_MODE) === 0 ? undefined : 'writes',
      path: target.slice(0, -DELETED.length),
      mountIn: (table) => table.withId(Number(id)),
    };
  });
}

function mappedHolds(pid: number): Hold[] {
  const maps = procText(pid, 'maps') ?? '';
  const mappings = maps.includes(DELETED) ? [...maps.matchAll(DELETED_MAPPING)] : [];
  return mappings.map(([, start = '', end = '', access = '', major = '', minor = '', path = '']) => {
    const device = `${parseInt(major, 16)}:${parseInt(minor, 16)}`;
    return {
      by: 'mapped file',
      link: `/proc/${pid}/map_files/${start}-${end}`,
      use: access.includes('x') ? 'runs' : undefined,
      path: pathFromBytes(path),
      mountIn: (table) => table.onDevice(device)[0],
    };
  });
}

/** Tells which local filesystem stores a mount's files, if one does. */
function stores(mountinfo: string, ours: Mount[]): (mount: Mount) => Mount | undefined {
  const overlays = overlayLayers(mountinfo);
  const known = new Map<string, Mount | undefined>();
  const localMountOf = (folder: string): Mount | undefined => {
    const mount = unlessUnseen(() => locateFolder(folder, ours))?.mount;
    return mount && LOCAL.test(mount.type) ? mount : undefined;
  };
  const servedPaths = ours.filter(mayHang).map(({ path }) => path);

  return (mount) => {
    if (LOCAL.test(mount.type)) return mount;
    if (!known.has(mount.device)) {
      const { upper, lower = [] } = overlays.get(mount.device) ?? {};
      // A runtime that pulls images lazily serves their layers through FUSE.
      const hasServer = lower.some((layer) => servedPaths.some((path) => isWithin(layer, path)));
      known.set(mount.device, upper === undefined || hasServer ? undefined : localMountOf(upper));
    }
    return known.get(mount.device);
  };
}

/**
 * Deleting a file sets its ctime, but so does every later write, and a log that is still written would never come of
 * age. The deletion also set the ctime of its folder, which writes leave alone.
 */
function deletedBy({ ctimeMs, ctimeNs, mtimeNs }: BigIntStats, folderTime: () => number | undefined): number {
  return Math.min(Number(ctimeMs), (ctimeNs === mtimeNs ? folderTime() : undefined) ?? Infinity);
}

/** Looks from the holder's root, through no symlink. */
function folderChangedAt(pid: number, path: string, mount: Mount, mounts: Mount[]): number | undefined {
  if (mounts.some((other) => mayHang(other) && isWithin(path, other.path))) return undefined;
  if (procLink(pid, 'root') !== '/') return undefined;
  return unlessUnseen(() => {
    const folder = openFolder(posix.dirname(path), `/proc/${pid}/root/.`);
    return using(folder, () => (mountIdOf(folder) === mount.id ? Math.floor(fstatSync(folder).ctimeMs) : undefined));
  });
}

/** Processes close files and end while they are read, and one file that cannot be seen must not hide the others. */
function unlessUnseen<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const deletedFileOperations = { findDeletedFiles };

export type DeletedFileOperations = typeof deletedFileOperations;
