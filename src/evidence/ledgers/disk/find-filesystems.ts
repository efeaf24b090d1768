// Chooses the filesystems that get ledgers, and the mounts to look at them through. It runs in the worker.
import { statfsSync } from 'node:fs';
import { groupBy } from '../../../core/collections.ts';
import { codeOf } from '../../../core/errors.ts';
import { isWithin, type Mount } from '../../../core/node/mount.ts';
import { parseMountinfo } from '../../../core/node/mountinfo.ts';
import { pathToBytes } from '../../../core/path-bytes.ts';
import { locateFolder } from '../../../platform/linux/local-paths.ts';
import type { Bind, Filesystem } from './filesystem.ts';

export interface Filesystems {
  filesystems: Filesystem[];
  /** The mount points of those that lie beneath another mount, behind one with a server, or out of this user's reach. */
  unreachable: string[];
}

/** By name, since a type that bilge does not know may have a server. */
const LOCAL = /^(ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|jfs|reiserfs|nilfs2|vfat|exfat|ntfs3|tmpfs|devtmpfs)$/;
const READ_ONLY = /^\d+ \d+ (\d+:\d+) .* - \S+ \S* ro(?:,|$)/gm;
const IN_POD_FOLDER = /\/pods\/[\da-f-]{32,36}\/volume/;
/** A sandbox's /dev/shm, or what a runtime mounts in a container's root. */
const OF_CONTAINER = /\/[\da-f]{64}\//;
/** A filesystem can have tens of thousands of binds. */
const MOST_BINDS = 100;

/** Whether it is small change of the kernel's or of one pod's, which the ledger of memory has. */
function isPrivateMemory({ type, path }: Mount): boolean {
  return type === 'tmpfs' && (/^\/(sys|proc)\//.test(path) || IN_POD_FOLDER.test(path) || OF_CONTAINER.test(path));
}

/** One that is read-only cannot fill, and is left out unless the kubelet's root is on it: errors have made it so. */
export function findFilesystems(mountinfo: string, kubeletRoot: string): Filesystems {
  const mounts = parseMountinfo(mountinfo);
  const readOnly = new Set([...mountinfo.matchAll(READ_ONLY)].map(([, device]) => device));
  if (readOnly.size > 0) readOnly.delete(unlessFailing(() => locateFolder(kubeletRoot, mounts))?.mount.device);
  const local = mounts.filter((mount) => LOCAL.test(mount.type) && !readOnly.has(mount.device));

  const found: Filesystems = { filesystems: [], unreachable: [] };
  for (const all of groupBy(local, ({ device }) => device).values()) {
    all.sort((a, b) => a.root.length - b.root.length || a.path.length - b.path.length);
    if (all[0] && isPrivateMemory(all[0])) continue;
    const filesystem = unlessFailing(() => measure(all, mounts));
    if (filesystem) found.filesystems.push(filesystem);
    else if (all[0]?.root === '/') found.unreachable.push(all[0].path);
  }
  return found;
}

function measure(all: Mount[], mounts: Mount[]): Filesystem | undefined {
  const ofNode = all.filter(({ path }) => !IN_POD_FOLDER.test(path));
  const candidates = [...new Set([...ofNode, ...all])]
    .slice(0, MOST_BINDS)
    .sort((a, b) => a.root.length - b.root.length);
  const views: Mount[] = [];
  for (const mount of candidates) {
    if (views.some(({ root }) => isWithin(mount.root, root))) continue;
    if (unlessFailing(() => locateFolder(mount.path, mounts))?.mount === mount) views.push(mount);
  }
  const [first] = views.toSorted((a, b) => a.path.length - b.path.length);
  if (!first) return undefined;

  const { blocks, bfree, bavail, bsize, files, ffree } = statfsSync(pathToBytes(first.path));
  const bindOf = ({ id, root, path }: Mount): Bind => ({ id, root, path });
  return {
    device: first.device,
    type: first.type,
    name: locateFolder('/', mounts)?.mount.device === first.device ? '/' : first.path,
    views: views.map(bindOf),
    binds: [...new Set([...views, ...ofNode.slice(0, MOST_BINDS)])].map(bindOf),
    bytes: blocks * bsize,
    availableBytes: bavail * bsize,
    reservedBytes: Math.max(0, bfree - bavail) * bsize,
    inodes: files,
    freeInodes: ffree,
  };
}

/** One folder or filesystem that is denied, broken or just gone must not hide the others. */
export function unlessFailing<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    return undefined;
  }
}
