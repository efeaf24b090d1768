// When a CronJob's runs fall due.
import { groupBy } from '../../core/collections.ts';
import { parseSchedule, type Schedule } from '../../core/cron.ts';
import type { Victim } from '../../core/finding.ts';
import { counted } from '../../core/prose.ts';
import { isoSeconds } from '../../core/time.ts';
import type { CronJob, Job } from './batch.ts';

const HOUR = 3_600_000;
const WHOLE_HOURS = Array.from({ length: 26 }, (_, index) => index - 11);
/** The nearest to UTC first. */
const OFFSETS = [...WHOLE_HOURS, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5]
  .sort((a, b) => Math.abs(a) - Math.abs(b) || b - a)
  .map((hours) => hours * HOUR);
/** One zone for each way in which clocks change. A change can skip a run, or put it off by an hour. */
const CHANGING_ZONES = Object.entries({
  Europe: 'London Berlin Athens Chisinau',
  America: 'New_York Chicago Denver Los_Angeles Anchorage Adak Halifax St_Johns Miquelon Nuuk Havana Santiago',
  Australia: 'Sydney Adelaide Lord_Howe',
  Pacific: 'Auckland Chatham Norfolk Easter',
  Asia: 'Jerusalem Beirut Gaza',
  Africa: 'Cairo Casablanca',
  Atlantic: 'Azores',
}).flatMap(([area, places]) => places.split(' ').map((place) => `${area}/${place}`));
/** No clock change disturbs these, which spares loading the zones. */
const EVERY_HOUR = /^\s*(\S+(\s+[*?]){4}|@hourly|@every .*)\s*$/;
const NIGHT = 4 * HOUR;
const RECENT_RUNS = 3;
const MOST_WALKED = 1000;

/**
 * A CronJob with no timeZone follows the controller manager's clock, whose zone the API does not make known. Its schedule
 * is taken at the offset from UTC that explains the most CronJobs' latest runs.
 */
export function schedulesOf(cronJobs: CronJob[], jobs: Job[]): (cronJob: CronJob) => Schedule | undefined {
  let offset: number | undefined;
  return (cronJob) => {
    const schedule = parseSchedule(cronJob.schedule, cronJob.timeZone);
    if (!schedule || hasZone(cronJob)) return schedule;
    return (after) => shifted(schedule, (offset ??= likeliestOffset(cronJobs, jobs)))(after);
  };
}

function hasZone({ timeZone, schedule }: CronJob): boolean {
  return timeZone !== undefined || /^(CRON_)?TZ=/.test(schedule);
}

function shifted(schedule: Schedule, offset: number): Schedule {
  return (after) => {
    const tick = schedule(after + offset);
    return tick === undefined ? undefined : tick - offset;
  };
}

function likeliestOffset(cronJobs: CronJob[], jobs: Job[]): number {
  const jobsOf = groupBy(jobs, ({ controller }) => controller?.uid);
  const witnesses = cronJobs.flatMap((cronJob) => {
    const times = (jobsOf.get(cronJob.uid) ?? []).flatMap(({ scheduledAt }) => scheduledAt ?? []);
    const schedule = hasZone(cronJob) || times.length === 0 ? undefined : parseSchedule(cronJob.schedule);
    return schedule ? { schedule, times: times.sort((a, b) => b - a).slice(0, RECENT_RUNS) } : [];
  });
  let best = { offset: 0, explained: 0 };
  for (const offset of OFFSETS) {
    if (best.explained === witnesses.length) break;
    const { length: explained } = witnesses.filter(({ schedule, times }) => explains(offset, schedule, times));
    if (explained > best.explained) best = { offset, explained };
  }
  return best.offset;
}

/** `times` are the latest first. Those before a clock change are an hour off, and come from an earlier night. */
function explains(offset: number, schedule: Schedule, times: number[]): boolean {
  const isRunAt =
    (zone: number) =>
    (time: number): boolean =>
      shifted(schedule, zone)(time - 1) === time;
  const changed = times.findIndex((time) => !isRunAt(offset)(time));
  if (changed <= 0) return changed < 0;
  const [since = 0, before = 0] = times.slice(changed - 1);
  return (
    since - before >= NIGHT && [HOUR, -HOUR].some((change) => times.slice(changed).every(isRunAt(offset + change)))
  );
}

/** Whether this many ticks lie between two times, whatever zone the controller manager may be in. */
export function isSurelyDue(cronJob: CronJob, after: number, until: number, ticks = 1): boolean {
  const holds = (schedule: Schedule): boolean => {
    let tick = after;
    for (let count = 0; count < ticks && tick <= until; count++) tick = schedule(tick) ?? Infinity;
    return tick <= until;
  };
  const zoned = hasZone(cronJob) && parseSchedule(cronJob.schedule, cronJob.timeZone);
  if (zoned) return holds(zoned);
  const plain = inUtc(cronJob);
  if (!plain) return false;
  const all = OFFSETS.map((offset) => shifted(plain, offset));
  const { lastScheduledAt: last } = cronJob;
  const fits = (schedule: Schedule): boolean => last !== undefined && schedule(last - 1) === last;
  const isFitted = all.some(fits);
  const holdsIfPossible = (schedule?: Schedule): boolean =>
    !schedule || (isFitted && !fits(schedule)) || holds(schedule);
  const zones = EVERY_HOUR.test(cronJob.schedule) ? [] : CHANGING_ZONES;
  return all.every(holdsIfPossible) && zones.every((zone) => holdsIfPossible(inZone(cronJob, zone)));
}

/** For a zone that is not known here. */
export function inUtc(cronJob: CronJob): Schedule | undefined {
  return inZone(cronJob, 'UTC');
}

function inZone({ schedule }: CronJob, zone: string): Schedule | undefined {
  return parseSchedule(schedule.replace(/^(CRON_)?TZ=\S+\s+/, ''), zone);
}

/** The runs that fell due from `first` on, as a finding's victim. Past a thousand, their count is an estimate. */
export function missedRuns(cronJob: CronJob, schedule: Schedule | undefined, first: number, now: number): Victim[] {
  let [count, last] = [0, first];
  for (let tick = first; tick <= now && count < MOST_WALKED; tick = schedule?.(tick) ?? Infinity) {
    count++;
    last = tick;
  }
  if (count === 0) return [];
  const isEstimate = count === MOST_WALKED;
  if (isEstimate) count = 1 + Math.floor(((count - 1) * (now - first)) / (last - first));
  const times = isEstimate
    ? `since ${isoSeconds(first)}`
    : `at ${[...new Set([first, last])].map(isoSeconds).join(' to ')}`;
  const { namespace, name, uid } = cronJob;
  const what = `missed ${isEstimate ? 'about ' : ''}${counted(count, 'run')}, due ${times}`;
  return [{ subject: { kind: 'CronJob', namespace, name, uid }, what, count }];
}
