// From a pod, the way into the node. This process stays in its container; its children go in.
import { createRequire } from 'node:module';
import { allPids, procLink, procText } from './processes.ts';

/** A process whose namespaces are the node's. */
export interface NodeEntry {
  pid: number;
  /** Its mount namespace when it was chosen. PIDs are reused. */
  mounts: string;
}

/** Turns the path of one of the node's sockets into one that this process can connect to. */
export type Reach = (socket: string) => Promise<string>;

let chosen: NodeEntry | undefined;

export function runsInPod(): boolean {
  return process.env.BILGE_IN_POD === 'true';
}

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
  return `/proc/${String(nodeEntry()?.pid ?? 'self')}`;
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
  const parent = /^PPid:\s+(\d+)/m.exec(procText(pid, 'status') ?? '')?.[1];
  return pid === 1 || parent === undefined || (parent !== '0' && descendsFromInit(Number(parent)));
}

/** PID 1 outlives the kubelet, so it serves wherever the two share their mounts. A command line can block, and is not read. */
function chooseEntry(): NodeEntry {
  const init = initEntry();
  const kubelets = allPids().flatMap((pid) => {
    const mounts = isNodesKubelet(pid) ? procLink(pid, 'ns/mnt') : undefined;
    return mounts === undefined ? [] : { pid, mounts };
  });
  return kubelets.some(({ mounts }) => mounts === init.mounts) ? init : (kubelets[0] ?? init);
}

function isNodesKubelet(pid: number): boolean {
  if (procText(pid, 'comm') !== 'kubelet\n') return false;
  const isNested = /^NSpid:\s+\d+[\t ]+\d/m.test(procText(pid, 'status') ?? '');
  return !isNested && !/pod[0-9a-f][0-9a-f_-]{31}/.test(procText(pid, 'cgroup') ?? '');
}

/**
 * CommonJS for a child that runs `--eval`, which does for its mounts what `enterNode` does for a worker. It must come
 * before the first asynchronous call: only threads that start afterwards are on the node.
 */
export function enteringProgram({ pid, mounts }: NodeEntry): string {
  return `{
  const fs = require('node:fs');
  const koffi = require(${JSON.stringify(createRequire(import.meta.url).resolve('koffi'))});
  const libc = koffi.load(null);
  const fd = fs.openSync('/proc/${String(pid)}/ns/mnt', 'r');
  const [CLONE_FS, CLONE_NEWNS] = [0x200, 0x20000];
  if (libc.func('int unshare(int)')(CLONE_FS) || libc.func('int setns(int, int)')(fd, CLONE_NEWNS)) process.exit(1);
  fs.closeSync(fd);
  if (fs.readlinkSync('/proc/self/ns/mnt') !== ${JSON.stringify(mounts)}) process.exit(1);
}`;
}
