import { existsSync } from 'node:fs';
import { childCgroups, textOf } from '../../../../platform/linux/cgroups.ts';
import { softLimitOf } from '../tasks.ts';

export interface PidLimit {
  /** Within the hierarchy. The top's is empty. */
  path: string;
  used: number;
  limit: number;
}

/** A container under its pod, its class and `kubepods`, with room for a `cgroupRoot`. */
const MOST_DEPTH = 6;

/** Every cgroup that has a `pids.max`. */
export function findPidLimits({ root }: { root: string }): PidLimit[] {
  const top = existsSync(`${root}/pids/cgroup.procs`) ? `${root}/pids` : root;
  const limits: PidLimit[] = [];
  function visit(path: string, depth: number): void {
    const limit = Number(textOf(`${top}${path}/pids.max`));
    const used = limit >= 0 ? Number(textOf(`${top}${path}/pids.current`)) : 0;
    if (used > 0) limits.push({ path, used, limit });
    if (depth < MOST_DEPTH) for (const name of childCgroups(top + path)) visit(`${path}/${name}`, depth + 1);
  }
  visit('', 0);
  return limits;
}

export function processLimitOf(pid: number): { pid: number; limit: number } | undefined {
  const limit = softLimitOf(pid, 'Max processes');
  return limit === undefined ? undefined : { pid, limit };
}
