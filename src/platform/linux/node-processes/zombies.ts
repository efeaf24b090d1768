import { allStats, startTimes, type ProcessStat } from './stat.ts';

/** A process whose first thread has ended shows as a zombie too, while its other threads run. */
export function findZombies(): (ProcessStat & { startedAt: number })[] {
  const startOf = startTimes();
  return allStats()
    .filter(({ state, threads }) => state === 'Z' && threads <= 1)
    .map((stat) => ({ ...stat, startedAt: startOf(stat) }));
}
