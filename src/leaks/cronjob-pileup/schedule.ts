// How fast a pile of runs grows.
import type { Schedule } from '../../core/cron.ts';
import type { Run } from './runs.ts';

const HOUR = 3_600_000;
const SAMPLE_RUNS = 500;
const SAMPLE_SPAN = 35 * 24 * HOUR;

export interface Growth {
  /** The mean time between runs. */
  intervalMs: number;
  isRegular: boolean;
  /** Each run to come is taken to be like this one. */
  model: Run;
  /** How many more runs the pile will hold at a time to come. */
  addedBy: (time: number) => number;
}

/** Walks the schedule, since `* 9-17 * * 1-5` fills a node much sooner on a Monday morning than its mean says. */
export function growthOf(
  schedule: Schedule | undefined,
  runs: Run[],
  now: number,
  deadlineEnds = true,
): Growth | undefined {
  const [oldest, model] = [runs[0], runs.at(-1)];
  const ticks = schedule ? sample(schedule, now) : [];
  const [first, second, last] = [ticks[0], ticks[1], ticks.at(-1)];
  if (!oldest || !model || first === undefined || second === undefined || last === undefined) return undefined;
  const intervalMs = (last - first) / (ticks.length - 1);
  // Once the oldest run meets its deadline, one goes for each that comes.
  const levelsOffAt = deadlineEnds ? oldest.job.createdAt + (model.job.deadlineMs ?? Infinity) : Infinity;
  return {
    intervalMs,
    isRegular: ticks.every((tick, index) => tick === first + index * (second - first)),
    model,
    addedBy(time) {
      const until = Math.min(time, levelsOffAt);
      if (until < last) return ticks.findIndex((tick) => tick > until);
      return ticks.length + Math.floor((until - last) / intervalMs);
    },
  };
}

function sample(schedule: Schedule, now: number): number[] {
  const ticks: number[] = [];
  for (let tick = schedule(now); tick !== undefined; tick = schedule(tick)) {
    ticks.push(tick);
    if (ticks.length >= SAMPLE_RUNS || (ticks.length > 1 && tick > now + SAMPLE_SPAN)) break;
  }
  return ticks;
}
