// The things that shared memory is in. Their sizes only give names to what the cgroups are charged.
import { fstatSync, lstatSync, openSync, type Stats } from 'node:fs';
import { groupBy } from '../../../../core/collections.ts';
import { foldersUpFrom, indexMounts, type Mount } from '../../../../core/node/mount.ts';
import { parseMountinfo } from '../../../../core/node/mountinfo.ts';
import { pathToBytes } from '../../../../core/path-bytes.ts';
import { mountIdOf, O_PATH, using } from '../../../../platform/linux/beneath.ts';
import { listFolder, readText, unlessMissing, usedBytes } from '../../../../platform/linux/files.ts';
import { mayHang } from '../../../../platform/linux/local-paths.ts';
import { ifSeen, procLink, procList, procText, setns } from '../../../../platform/linux/processes.ts';
import type { Detail } from '../../ledger.ts';
import { largest } from '../owners.ts';

export interface Tmpfs {
  path: string;
  amount: number;
  parts?: Detail[];
}

export interface Segment {
  id: string;
  /** Its maker, and the last to attach or detach it. */
  pids: number[];
  amount: number;
}

export const POD_VOLUME = /\/pods\/([0-9a-f-]{32,36})\/volumes\/kubernetes\.io~([^/]+)\/([^/]+)$/;
export const NODE_SHM = '/dev/shm';
const BLOCK_BYTES = 512;
const MOST_FILES = 5000;
const CLONE_NEWIPC = 0x8000000;

/** Each tmpfs on the node, once. One whose path leads through a mount that may hang is left out. */
export function measureTmpfs(): Tmpfs[] {
  const table = indexMounts(parseMountinfo(procText('self', 'mountinfo') ?? ''));
  const isSafe = ({ path }: Mount): boolean =>
    !foldersUpFrom(path).some((folder) => folder !== '/' && table.at(folder).some(mayHang));
  const filesystems = groupBy(
    table.all.filter(({ type }) => type === 'tmpfs'),
    ({ device }) => device,
  );
  return [...filesystems.values()].flatMap((mounts) => {
    const whole = mounts.filter((mount) => mount.root === '/' && isSafe(mount));
    const mount = whole.find(({ path }) => POD_VOLUME.test(path)) ?? whole[0];
    if (!mount) return [];
    const { id, path } = mount;
    const measure = (fd: number): number => (mountIdOf(fd) === id ? usedBytes(`/proc/self/fd/${fd}`) : 0);
    const amount = unlessMissing(() => using(openSync(pathToBytes(path), O_PATH), measure));
    if (!amount) return [];
    return { path, amount, parts: path === NODE_SHM ? filesIn(path, (file) => table.at(file).length > 0) : undefined };
  });
}

function filesIn(folder: string, isMountPoint: (path: string) => boolean): Detail[] {
  const paths = (listFolder(folder) ?? []).slice(0, MOST_FILES).map((name) => `${folder}/${name}`);
  const files = new Map<number, Detail>();
  for (const path of paths) {
    const stats = isMountPoint(path) ? undefined : unlessMissing(() => lstatSync(pathToBytes(path)));
    if (stats?.isFile()) files.set(stats.ino, { kind: 'Path', path, amount: stats.blocks * BLOCK_BYTES });
  }
  return largest([...files.values()]);
}

/** System V's, in the caller's IPC namespace. */
function segmentsHere(): Segment[] {
  const [, ...lines] = (readText('/proc/sysvipc/shm') ?? '').trim().split('\n');
  return lines.map((line) => {
    const [, id = '', , , maker, last, ...rest] = line.trim().split(/ +/);
    return { id, pids: [Number(maker), Number(last)], amount: Number(rest[8] ?? 0) };
  });
}

/** The segments in the IPC namespaces of these processes, with the first of them that is in each. */
export function listSegments(pids: number[]): { pid: number; segments: Segment[] }[] {
  const ours = procLink('self', 'ns/ipc');
  return [...groupBy(pids, (pid) => procLink(pid, 'ns/ipc'))].flatMap(([namespace, [pid]]) => {
    if (namespace === undefined || pid === undefined) return [];
    return { pid, segments: (namespace === ours ? segmentsHere() : ifSeen(() => segmentsOf(pid))) ?? [] };
  });
}

function segmentsOf(pid: number): Segment[] {
  return using(openSync('/proc/thread-self/ns/ipc', 'r'), (home) => {
    using(openSync(`/proc/${pid}/ns/ipc`, 'r'), (namespace) => setns(namespace, CLONE_NEWIPC));
    try {
      return segmentsHere();
    } finally {
      setns(home, CLONE_NEWIPC);
    }
  });
}

/** The number may have gone to a file on a hung mount since, so the link is read again from a handle of our own. */
export function measureMemfds(pid: number): { pid: number; inode: number; amount: number }[] {
  const isMemfd = (target?: string): boolean => target?.startsWith('/memfd:') === true;
  return procList(pid, 'fd').flatMap((fd) => {
    if (!isMemfd(procLink(pid, `fd/${fd}`))) return [];
    const look = (own: number): Stats | undefined =>
      isMemfd(procLink('self', `fd/${own}`)) ? fstatSync(own) : undefined;
    const stats = ifSeen(() => using(openSync(`/proc/${pid}/fd/${fd}`, O_PATH), look));
    return stats ? { pid, inode: stats.ino, amount: stats.blocks * BLOCK_BYTES } : [];
  });
}
