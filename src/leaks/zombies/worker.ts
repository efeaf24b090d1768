import type { PidUsage } from '../../evidence/pressure/pressure.ts';
import { textOf } from '../../platform/linux/cgroups.ts';
import { allPids, cgroupsOf, procLink, startTimes, statOf, type ProcessStat } from '../../platform/linux/processes.ts';

const POD = /pod[0-9a-f][0-9a-f_-]{31}/;
const UNIT = /\.(service|scope)$/;

/**
 * The lowest `pids.max` over a process, within its pod or else its unit. systemd gives each unit one by default, so
 * under its driver a container has a limit that no setting of Kubernetes names.
 */
export function ownPidUsage(hierarchies: string[], pid: number, cgroups = cgroupsOf(pid)): PidUsage | undefined {
  const [, path = ''] = /^\d+:pids:(.*)$/m.exec(cgroups) ?? /^0::(.*)$/m.exec(cgroups) ?? [];
  const names = path.split('/');
  const top = names.findIndex((name) => (POD.test(path) ? POD : UNIT).test(name));
  if (top === -1) return undefined;
  const paths = names.map((_, index) => names.slice(0, index + 1).join('/')).slice(top);
  return hierarchies
    .flatMap((hierarchy) => paths.map((each) => hierarchy + each))
    .map((folder) => ({ used: Number(textOf(`${folder}/pids.current`)), limit: Number(textOf(`${folder}/pids.max`)) }))
    .filter(({ used, limit }) => used > 0 && limit > 0)
    .sort((a, b) => a.limit - b.limit)[0];
}

/** A process whose first thread has ended shows as a zombie too, while its other threads run. */
export function findZombies(): (ProcessStat & { startedAt: number })[] {
  const startOf = startTimes();
  // A zombie has no program, which is much quicker to ask than its state.
  return allPids()
    .flatMap((pid) => (procLink(pid, 'exe') === undefined ? (statOf(pid) ?? []) : []))
    .filter(({ state, threads }) => state === 'Z' && threads <= 1)
    .map((stat) => ({ ...stat, startedAt: startOf(stat) }));
}

export const zombieOperations = { findZombies, ownPidUsage };

export type ZombieOperations = typeof zombieOperations;
