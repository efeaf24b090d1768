// From a pod, the way into the node. This process stays in its container; its children go in.
import { openSync, readlinkSync, statSync } from 'node:fs';
import { codeOf, messageOf } from '../../core/errors.ts';
import { runsInPod } from '../this-process.ts';
import type { NodeEntry } from '../workers/protocol.ts';
import { using } from './beneath.ts';
import { libcCall } from './libc.ts';
import { allPids, CLONE_NEWCGROUP, isNested, parentIn, procLink, procText, setns } from './processes.ts';

/** Turns the path of one of the node's sockets into one that this process can connect to. */
export type Reach = (socket: string) => Promise<string>;

const CLONE_FS = 0x200;
/** The cgroup namespace decides how /proc/PID/cgroup reads, and the UTS one the host's name. */
const NAMESPACES = { cgroup: CLONE_NEWCGROUP, uts: 0x4000000, mnt: 0x20000 };

const unshare = libcCall('unshare', 'int unshare(int)');

let chosen: NodeEntry | undefined;

/** The kubelet's view of the node; undefined outside a pod. One reading must not mix two views, so it does not change. */
export function nodeEntry(): NodeEntry | undefined {
  if (!runsInPod()) return undefined;
  chosen ??= chooseEntry();
  if (procLink(chosen.pid, 'ns/mnt') !== chosen.mounts)
    throw new Error('the kubelet, whose mounts bilge was looking at, has ended; run bilge again');
  return chosen;
}

export function forgetNodeEntry(): void {
  chosen = undefined;
}

/** The folder in /proc that shows the node's mounts and connections. */
export function nodeProc(): string {
  return `/proc/${nodeEntry()?.pid ?? 'self'}`;
}

/** The node's PID 1. Throws, with the setting that the pod lacks, unless it is that and can be entered. */
export function initEntry(): NodeEntry {
  const mounts = procLink(1, 'ns/mnt');
  if (mounts === procLink('self', 'ns/mnt') || !descendsFromInit(process.pid))
    throw new Error("BILGE_IN_POD is set, but the node's processes cannot be seen; the pod needs hostPID: true");
  if (mounts === undefined || process.getuid?.() !== 0)
    throw new Error('BILGE_IN_POD is set, but the node may not be entered; the pod must be privileged and run as root');
  return { pid: 1, mounts };
}

/** In a PID namespace that a pod's containers share, PID 1 is the sandbox, and each container's parent is out of sight. */
function descendsFromInit(pid: number): boolean {
  const parent = parentIn(procText(pid, 'status'));
  return pid === 1 || parent === undefined || (parent !== 0 && descendsFromInit(parent));
}

/** PID 1 outlives the kubelet, so it serves wherever the two share their mounts. A command line can block, and is not read. */
function chooseEntry(): NodeEntry {
  const init = initEntry();
  let first: NodeEntry | undefined;
  for (const pid of allPids()) {
    const mounts = isNodesKubelet(pid) ? procLink(pid, 'ns/mnt') : undefined;
    if (mounts === init.mounts) return init;
    if (mounts !== undefined) first ??= { pid, mounts };
  }
  return first ?? init;
}

function isNodesKubelet(pid: number): boolean {
  if (procText(pid, 'comm') !== 'kubelet\n') return false;
  return !isNested(pid) && !/pod[0-9a-f][0-9a-f_-]{31}/.test(procText(pid, 'cgroup') ?? '');
}

/**
 * Moves the calling thread into the node, and with it only threads that start later. Afterwards the image is out of
 * reach and the node's libraries may not fit, so no file may be loaded and no program started.
 */
export function enterNode({ pid, mounts }: NodeEntry): void {
  try {
    // The kernel refuses a mount namespace to a thread that shares its root folder with others.
    unshare(CLONE_FS);
    for (const [name, type] of Object.entries(NAMESPACES)) {
      if (procLink(pid, `ns/${name}`) === procLink('self', `ns/${name}`)) continue;
      using(openSync(`/proc/${pid}/ns/${name}`, 'r'), (namespace) => setns(namespace, type));
    }
    if (readlinkSync('/proc/self') !== String(process.pid)) throw new Error('its /proc shows other processes');
    if (procLink('self', 'ns/mnt') !== mounts) throw new Error(`process ${pid} has ended`);
    if (identityOf('/') !== identityOf(`/proc/${pid}/root`))
      throw new Error(`process ${pid} is confined to a part of it`);
  } catch (error) {
    const advice = codeOf(error) === 'EPERM' || codeOf(error) === 'EACCES' ? '; the pod must be privileged' : '';
    throw new Error(`cannot enter the node from this pod: ${messageOf(error)}${advice}`, { cause: error });
  }
}

function identityOf(path: string): string {
  const { dev, ino } = statSync(path, { bigint: true });
  return `${dev} ${ino}`;
}
