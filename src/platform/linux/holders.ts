// Finds who holds a mount, or is blocked on its server, from /proc alone. Nothing here opens or stats a path on the
// mount, which may be hung.
import { closeSync, openSync, readSync } from 'node:fs';
import { groupBy, lazily } from '../../core/collections.ts';
import { isServed } from '../../core/node/filesystem.ts';
import type { Holder, Waiter } from '../../core/node/holder.ts';
import { foldersUpFrom, type Mount } from '../../core/node/mount.ts';
import { parseMountinfo } from '../../core/node/mountinfo.ts';
import { homeOf } from '../../core/node/propagation.ts';
import { pathFromBytes } from '../../core/path-bytes.ts';
import { allPids, describeProcess, mountIdIn, procLink, procList, procText } from './processes.ts';

/** One target as one namespace shows it. */
interface Copy {
  target: number;
  mount: Mount;
}

interface Copies {
  byPath: Map<string, Copy[]>;
  byId: Map<number, Copy[]>;
}

interface MountNamespace {
  ours: boolean;
  pids: number[];
  /** Read when it is first asked for: the kernel takes long to write a large one. */
  mountinfo: () => string;
}

const SERVER_WAIT =
  /^(request_wait_answer|_*fuse_(get_req|simple_request|request_send|lock_inode)|rpc_wait_bit|nfs4?_wait_|wait_for_response|smb2_reconnect|ceph_mdsc_(do|wait)_request|p9_client_rpc)/;
const PATH_MAX = 4096;
const LARGEST_DESCRIPTOR = 2n ** 20n;

/** The processes that keep each mount busy, in the order of `targets`. */
export function findUsers(targets: Mount[]): Holder[][] {
  const holders = targets.map((): Holder[] => []);
  const originalsOf = originalFinder(targets);
  for (const { pids, mountinfo } of mountNamespaces()) {
    const copies = parseMountinfo(mountinfo()).flatMap((mount) =>
      originalsOf(mount).map((target) => ({ target, mount })),
    );
    if (copies.length === 0) continue;
    const byPath = groupBy(copies, ({ mount }) => mount.path);
    const byId = groupBy(copies, ({ mount }) => mount.id);
    for (const pid of pids) {
      for (const [target, by] of usesOf(pid, { byPath, byId })) holders[target]?.push({ ...describeProcess(pid), by });
    }
  }
  return holders;
}

/** For each other mount namespace in which a filesystem is mounted, its oldest process. */
export function findPinners(device: string): Holder[] {
  return [...mountNamespaces()]
    .filter(({ ours, mountinfo }) => !ours && parseMountinfo(mountinfo()).some((mount) => mount.device === device))
    .flatMap(({ pids }) => pids.slice(0, 1))
    .map((pid) => ({ ...describeProcess(pid), by: 'mount namespace' }));
}

export function* mountNamespaces(among = allPids()): Generator<MountNamespace> {
  const own = procLink('self', 'ns/mnt');
  const others = among.filter((pid) => pid !== process.pid);
  for (const [namespace, pids] of groupBy(others, (pid) => procLink(pid, 'ns/mnt'))) {
    if (namespace === undefined) continue;
    const mountinfo = lazily(() => {
      let text = namespace === own ? procText('self', 'mountinfo') : undefined;
      for (const pid of pids) text ??= procText(pid, 'mountinfo');
      return text ?? '';
    });
    yield { ours: namespace === own, pids, mountinfo };
  }
}

/**
 * A propagated copy that is in use makes the original busy too. It keeps the end of the original's path, which tells
 * it from another pod's mount of the same volume.
 */
function originalFinder(targets: Mount[]): (mount: Mount) => number[] {
  const keyOf = ({ device, root }: Mount, ending: string): string => `${device} ${root}\0${ending}`;
  const devices = new Set(targets.map(({ device }) => device));
  const byEnding = groupBy(targets.entries(), ([, mount]) =>
    keyOf(mount, mount.path.replace(/^.*?\/(?:pods|plugins)(?=\/)/s, '')),
  );
  return (mount) => {
    const { device, path } = mount;
    const found: number[] = [];
    for (let start = devices.has(device) ? 0 : -1; start >= 0; start = path.indexOf('/', start + 1))
      for (const [target] of byEnding.get(keyOf(mount, path.slice(start))) ?? []) found.push(target);
    return found;
  };
}

function usesOf(pid: number, { byPath, byId }: Copies): Map<number, Holder['by']> {
  const uses = new Map<number, Holder['by']>();
  const record = (by: Holder['by'], copies: Copy[] = []): void => {
    for (const { target } of copies) if (!uses.has(target)) uses.set(target, by);
  };
  const recordPath = (by: Holder['by'], path: string | undefined): void => {
    if (path !== undefined) for (const folder of foldersUpFrom(path)) record(by, byPath.get(folder));
  };

  recordPath('working directory', procLink(pid, 'cwd'));
  recordPath('root directory', procLink(pid, 'root'));
  const openMounts = new Set(
    procList(pid, 'fd')
      .filter((fd) => procLink(pid, `fd/${fd}`)?.startsWith('/'))
      .flatMap((fd) => mountIdIn(procText(pid, `fdinfo/${fd}`)) ?? []),
  );
  for (const id of openMounts) record('open file', byId.get(id));
  for (const path of new Set(procText(pid, 'maps')?.match(/\/.*/g))) recordPath('mapped file', pathFromBytes(path));
  return uses;
}

/** The threads, of one process or of all, that are waiting for a server at this instant. One that waits on a path has no descriptor. */
export function findWaiters(onlyPid?: number): Waiter[] {
  return (onlyPid === undefined ? allPids() : [onlyPid]).flatMap((pid) => {
    let mounts: Mount[] | undefined;
    return procList(pid, 'task').flatMap((thread) => {
      const task = `task/${thread}`;
      const wchan = procText(pid, `${task}/wchan`) ?? '';
      if (!SERVER_WAIT.test(wchan)) return [];
      mounts ??= parseMountinfo(procText(pid, `${task}/mountinfo`) ?? '');
      return {
        ...describeProcess(pid),
        thread: Number(thread),
        wchan,
        killed: /^State:\s+Z/m.test(procText(pid, 'status') ?? ''),
        ...targetOf(pid, task, mounts),
      };
    });
  });
}

/** Calls on files take a path or a descriptor first, or a folder's descriptor and then a path, on every architecture. */
function targetOf(pid: number, task: string, mounts: Mount[]): Pick<Waiter, 'path' | 'device'> {
  const call = /^\d+ (0x[0-9a-f]+) (0x[0-9a-f]+)/.exec(procText(pid, `${task}/syscall`) ?? '');
  if (!call) return {};
  const [first, second] = [BigInt(call[1] ?? 0), BigInt(call[2] ?? 0)];
  const served = mounts.filter(isServed);

  if (first < LARGEST_DESCRIPTOR) {
    const id = mountIdIn(procText(pid, `${task}/fdinfo/${first}`));
    const mount = served.find((candidate) => candidate.id === id);
    return mount ? { path: mount.path, device: mount.device } : {};
  }
  const isFromWorkingDirectory = BigInt.asIntN(32, first) === -100n;
  const given = textAt(pid, task, isFromWorkingDirectory ? second : first);
  if (given === undefined) return {};
  const path = given.startsWith('/') ? given : `${procLink(pid, `${task}/cwd`) ?? ''}/${given}`;
  const mount = homeOf(served, path);
  // A path that leads through a link, or through a mount that has since been detached, names no filesystem.
  return mount ? { path: mount.path, device: mount.device } : { path: given.startsWith('/') ? given : undefined };
}

/** Undefined where the kernel keeps even root from a process's memory. */
function textAt(pid: number, task: string, address: bigint): string | undefined {
  let memory: number | undefined;
  try {
    memory = openSync(`/proc/${pid}/${task}/mem`, 'r');
    const buffer = Buffer.alloc(PATH_MAX);
    readSync(memory, buffer, 0, PATH_MAX, address);
    const end = buffer.indexOf(0);
    return end < 0 ? undefined : pathFromBytes(buffer.toString('latin1', 0, end));
  } catch {
    return undefined;
  } finally {
    if (memory !== undefined) closeSync(memory);
  }
}
