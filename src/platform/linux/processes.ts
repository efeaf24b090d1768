// Reads /proc.
import { closeSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs';
import { uptime } from 'node:os';
import { lazily } from '../../core/collections.ts';
import { messageOf } from '../../core/errors.ts';
import type { NodeProcess } from '../../core/node/holder.ts';
import { pathFromBytes } from '../../core/path-bytes.ts';
import { tolerating } from './files.ts';
import { libcCall } from './libc.ts';

export interface RunningProgram {
  pid: number;
  name: string;
  argv: string[];
  workingDirectory?: string;
  /** Unset when only root could tell. */
  sharesOurMounts?: boolean;
  /** For a kubelet that was known by its sockets: the root that they are in. */
  servedRoot?: string;
}

export interface ProcessStat {
  pid: number;
  state: string;
  parentPid: number;
  threads: number;
  /** Since boot. With the PID it names one process, for PIDs are reused. */
  startTicks: number;
}

/** USER_HZ is 100 wherever Kubernetes runs. */
const TICK_MS = 10;

export const CLONE_NEWCGROUP = 0x2000000;
export const setns = libcCall('setns', 'int setns(int, int)');

/** Processes come and go while they are read, and a zombie or a stranger's process has entries that do not open. */
export const ifSeen = tolerating('ENOENT', 'ESRCH', 'EACCES', 'EPERM', 'EINVAL');

/** For a file that gives no size, `readFileSync` takes a new buffer at each read, and a reading makes thousands. */
const scratch = Buffer.allocUnsafe(64 * 1024);

export function procText(pid: number | 'self', entry: string): string | undefined {
  return ifSeen(() => {
    const file = openSync(`/proc/${pid}/${entry}`, 'r');
    try {
      let text = '';
      for (let bytes; (bytes = readSync(file, scratch)) > 0;) text += scratch.toString('latin1', 0, bytes);
      return text;
    } finally {
      closeSync(file);
    }
  });
}

/** Reading the link asks nothing of the filesystem that it points into. */
export function procLink(pid: number | 'self', entry: string): string | undefined {
  return ifSeen(() => pathFromBytes(readlinkSync(`/proc/${pid}/${entry}`, 'latin1')));
}

export function procList(pid: number, entry: string): string[] {
  return ifSeen(() => readdirSync(`/proc/${pid}/${entry}`)) ?? [];
}

export function allPids(): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .sort((a, b) => a - b);
}

/** In a PID namespace below ours, such as a container's or a kind node's. */
export function isNested(pid: number): boolean {
  return /^NSpid:\s+\d+[\t ]+\d/m.test(procText(pid, 'status') ?? '');
}

/** From the text of its `status`. Zero when the parent is out of sight. */
export function parentIn(status = ''): number | undefined {
  const parent = /^PPid:\s+(\d+)/m.exec(status)?.[1];
  return parent === undefined ? undefined : Number(parent);
}

/** From the text of a descriptor's `fdinfo`. */
export function mountIdIn(fdinfo = ''): number | undefined {
  const id = /^mnt_id:\s+(\d+)/m.exec(fdinfo)?.[1];
  return id === undefined ? undefined : Number(id);
}

/**
 * /proc counts cgroups from the top of the reader's cgroup namespace, so from a container's, which is private on cgroup
 * v2, no path shows `kubepods`. `nsenter --mount` keeps that namespace. This moves to PID 1's, or says why it could not.
 */
export const joinNodeCgroups = lazily((): string | undefined => {
  if (!/:\/\.\.(\/|$)/m.test(procText(1, 'cgroup') ?? '')) return undefined;
  let namespace;
  try {
    setns((namespace = openSync('/proc/1/ns/cgroup', 'r')), CLONE_NEWCGROUP);
    return undefined;
  } catch (error) {
    return `pods' processes cannot be told from others in this cgroup namespace (${messageOf(error)}); run bilge under nsenter --cgroup --target 1`;
  } finally {
    if (namespace !== undefined) closeSync(namespace);
  }
});

export function cgroupsOf(pid: number | 'self'): string {
  joinNodeCgroups();
  return procText(pid, 'cgroup') ?? '';
}

export function describeProcess(pid: number): NodeProcess {
  return { pid, command: pathFromBytes(procText(pid, 'comm') ?? 'ended').trimEnd(), ...homeIn(cgroupsOf(pid)) };
}

/** From the text of its `cgroup`. */
export function homeIn(cgroups: string): Pick<NodeProcess, 'unit' | 'podUid'> {
  return {
    unit: /\/([^/\n]+\.(?:service|scope))(?:\/|$)/m.exec(cgroups)?.[1],
    podUid: /[/-]pod([0-9a-f][0-9a-f_-]{31,35})(?:\.slice)?(?:[/:]|$)/m.exec(cgroups)?.[1]?.replaceAll('_', '-'),
  };
}

/** Programs by their short name, among all processes or those given. */
export function findPrograms(names: string[], pids?: number[]): RunningProgram[] {
  return pidsNamed(names, pids).flatMap((pid) => programOf(pid) ?? []);
}

export function pidsNamed(names: string[], pids = allPids()): number[] {
  return pids.filter((pid) => names.includes(nameOf(pid)));
}

/** Undefined for a nested one, which is not this machine's. */
export function programOf(pid: number): RunningProgram | undefined {
  if (isNested(pid)) return undefined;
  const commandLine = procText(pid, 'cmdline')?.replace(/\0+$/, '');
  if (!commandLine) return undefined;
  const namespace = procLink(pid, 'ns/mnt');
  return {
    pid,
    name: nameOf(pid),
    argv: pathFromBytes(commandLine).split('\0'),
    workingDirectory: procLink(pid, 'cwd'),
    sharesOurMounts: namespace === undefined ? undefined : namespace === procLink('self', 'ns/mnt'),
  };
}

function nameOf(pid: number): string {
  return procText(pid, 'comm')?.trimEnd() ?? '';
}

export function statOf(pid: number): ProcessStat | undefined {
  const text = procText(pid, 'stat');
  if (!text) return undefined;
  // The command comes before these, and may itself hold spaces and brackets.
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const [state = '', parentPid] = fields;
  return { pid, state, parentPid: Number(parentPid), threads: Number(fields[17]), startTicks: Number(fields[19]) };
}

export function allStats(): ProcessStat[] {
  return allPids().flatMap((pid) => statOf(pid) ?? []);
}

/** Returns a function from a process to when it started, in epoch milliseconds. */
export function startTimes(): (stat: ProcessStat) => number {
  const bootedAt = Math.floor(Date.now() - uptime() * 1000);
  return ({ startTicks }) => bootedAt + startTicks * TICK_MS;
}

/** Undefined once it has gone. It is suspended by a signal or a debugger. */
export function processState(pid: number): { startedAt: number; isSuspended: boolean } | undefined {
  const stat = statOf(pid);
  return stat && { startedAt: startTimes()(stat), isSuspended: /^[Tt]$/.test(stat.state) };
}
