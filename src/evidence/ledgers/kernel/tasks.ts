// What every ledger needs to know of a process. This runs in the worker.
import type { NodeProcess } from '../../../core/node/holder.ts';
import { podCgroupIn } from '../../../core/node/pod-cgroup.ts';
import { pathFromBytes } from '../../../core/path-bytes.ts';
import { allPids, cgroupsOf, homeIn, joinNodeCgroups, procLink, procText } from '../../../platform/linux/processes.ts';

export interface Task extends NodeProcess {
  containerId?: string;
  parentPid: number;
  threads: number;
  realUid: number;
  /** Its cgroup in the hierarchy that limits PIDs. */
  pidCgroup: string;
  isZombie?: boolean;
  isKernel?: boolean;
  anonBytes: number;
  /** Of shared memory, what it has mapped. */
  sharedBytes: number;
  pageTableBytes: number;
}

const FIRST_PID_NAMESPACE = 'pid:[4026531836]';
const KTHREADD = 2;

/** `seesAll` is false on a node that is itself a container, as kind's are. */
export function listTasks(): { pids: number[]; seesAll: boolean } {
  const obstacle = joinNodeCgroups();
  if (obstacle !== undefined) throw new Error(obstacle);
  return { pids: allPids(), seesAll: procLink('self', 'ns/pid') === FIRST_PID_NAMESPACE };
}

export function describeTask(pid: number): Task | undefined {
  const status = procText(pid, 'status');
  return status ? taskIn(pid, status, cgroupsOf(pid)) : undefined;
}

export function taskIn(pid: number, status: string, cgroups: string): Task {
  const number = (name: string): number => {
    const at = status.indexOf(`\n${name}:`);
    return at < 0 ? 0 : parseInt(status.slice(at + name.length + 2, at + name.length + 32), 10);
  };
  const { unit, podUid } = homeIn(cgroups);
  const pod = podUid === undefined ? undefined : podCgroupIn(cgroups);
  const [parentPid, threads] = [number('PPid'), number('Threads')];
  const isZombie = status.includes('\nState:\tZ');
  return {
    pid,
    command: pathFromBytes(status.slice('Name:\t'.length, status.indexOf('\n'))),
    // The pods of a cluster that runs in a container here are that container's.
    ...(podUid !== undefined && (pod || unit === undefined) ? { podUid, containerId: pod?.containerId } : { unit }),
    parentPid,
    threads,
    realUid: number('Uid'),
    pidCgroup: (/^\d+:pids:(.*)$/m.exec(cgroups) ?? /^0::(.*)$/m.exec(cgroups))?.[1] ?? '',
    // A process whose first thread has ended shows as one too, while its other threads run.
    isZombie: isZombie && threads <= 1,
    isKernel: !isZombie && [pid, parentPid].includes(KTHREADD) && !status.includes('\nVmSize:'),
    anonBytes: number('RssAnon') * 1024,
    sharedBytes: number('RssShmem') * 1024,
    pageTableBytes: number('VmPTE') * 1024,
  };
}

/** From /proc/PID/limits, by the start of its line. Undefined where it is unlimited. */
export function softLimitOf(pid: number, name: 'Max open files' | 'Max processes'): number | undefined {
  const soft = new RegExp(`^${name} +(\\d+)`, 'm').exec(procText(pid, 'limits') ?? '')?.[1];
  return soft === undefined ? undefined : Number(soft);
}
