import { basename } from 'node:path';
import { resolveLinks } from '../../platform/linux/files.ts';
import {
  allStats,
  pidsNamed,
  procList,
  procText,
  programOf,
  startTimes,
  statOf,
  type RunningProgram,
} from '../../platform/linux/processes.ts';
import type { IdleShim } from './judge.ts';

/** The shim of a VM or of WebAssembly may have no child while its workload runs. */
const RUNC_SHIM = /^containerd-shim(-runc-v[12])?$/;

interface Shims {
  /** runc's that have no child. */
  idle: (IdleShim & { startTicks: number })[];
  /** The programs of those that are not runc's. */
  unjudged: string[];
}

/** The shims that the containerd at this endpoint started for Kubernetes. */
export function findShims({ endpoint }: { endpoint: string }): Shims {
  const socket = socketOf(endpoint);
  const shims = pidsNamed(['containerd-shim'])
    .filter((pid) => !isBusyRunc(pid))
    .flatMap((pid) => programOf(pid) ?? [])
    .filter(({ argv }) => flagOf(argv, '-namespace') === 'k8s.io');
  const isOurs = ({ argv }: RunningProgram): boolean => socketOf(flagOf(argv, '-address')) === socket;
  const nameOf = ({ argv }: RunningProgram): string => basename(argv[0] ?? '');
  const isRunc = (shim: RunningProgram): boolean => RUNC_SHIM.test(nameOf(shim));
  return {
    idle: childless(shims.filter((shim) => isRunc(shim) && isOurs(shim))),
    unjudged: [...new Set(shims.filter((shim) => !isRunc(shim) && isOurs(shim)).map(nameOf))],
  };
}

function childless(shims: RunningProgram[]): Shims['idle'] {
  const suspects = shims.flatMap(({ pid, argv, workingDirectory }) => {
    const id = flagOf(argv, '-id') || basename(flagOf(argv, '-workdir'));
    return /^[0-9a-f]{64}$/.test(id) ? { pid, id, hasBundle: !workingDirectory?.endsWith(' (deleted)') } : [];
  });
  if (suspects.length === 0) return [];

  const parents = new Set(allStats().map(({ parentPid }) => parentPid));
  const startOf = startTimes();
  return suspects.flatMap((shim) => {
    const stat = statOf(shim.pid);
    if (!stat || parents.has(shim.pid)) return [];
    const memoryBytes = 1024 * Number(/^RssAnon:\s+(\d+)/m.exec(procText(shim.pid, 'status') ?? '')?.[1] ?? 0);
    return { ...shim, startedAt: startOf(stat), startTicks: stat.startTicks, threads: stat.threads, memoryBytes };
  });
}

function flagOf(argv: string[], name: string): string {
  return argv.find((_, index) => argv[index - 1] === name) ?? '';
}

function socketOf(address: string): string {
  const path = address.replace(/^unix:\/\//, '');
  return resolveLinks(path) ?? path;
}

/** Nearly every shim is. Quick, but no proof of the opposite: not every kernel lists children, and it can skip one. */
function isBusyRunc(pid: number): boolean {
  const [program = ''] = procText(pid, 'cmdline')?.split('\0', 1) ?? [];
  const hasChild = (thread: number | string): boolean => Boolean(procText(pid, `task/${thread}/children`));
  return RUNC_SHIM.test(basename(program)) && (hasChild(pid) || procList(pid, 'task').some(hasChild));
}

export const shimOperations = { findShims };

export type ShimOperations = typeof shimOperations;
