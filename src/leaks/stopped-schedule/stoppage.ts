// Whether a schedule has stopped, and what stopped it.
import type { Job } from '../../evidence/jobs/batch.ts';
import type { Warning } from '../../evidence/jobs/job-run.ts';
import { sidecarsOf, type Sidecars } from '../../evidence/jobs/sidecars.ts';
import { isSurelyDue } from '../../evidence/jobs/ticks.ts';
import type { Explanation, Pod } from '../../evidence/pods/pod.ts';
import { waitsForRun, type History } from './history.ts';

export type Cause =
  | { type: 'sidecar'; job: Job; pod: Pod; sidecars: Sidecars }
  | { type: 'cannot-start'; job: Job; pod: Pod; container?: string; why: Explanation }
  /** `usualMs` is the longest that a run which succeeded took. */
  | { type: 'hung'; job: Job; pods: Pod[]; tookMs: number; usualMs?: number }
  | { type: 'held' | 'ending' | 'cut-short'; job: Job }
  | { type: 'refused' | 'unreadable' | 'missed-starts'; event: Warning }
  | { type: 'stale' | 'starting-deadline' | 'silent' };

export interface Stoppage {
  history: History;
  cause: Cause;
  /** The first tick that gave no run, or none that worked. */
  since: number;
}

export interface Criteria extends Record<'now' | 'floorMs' | 'runningFor' | 'unprovenFor', number> {
  podsOf: (job: Job) => Pod[];
  /** The newest first. */
  events: Warning[];
}

const HUNG_FACTOR = 10;
/** Fewer failures in a row may be bad luck. */
const FRUITLESS_TICKS = 3;
/** The controller may take this long to see a tick, as the documentation of CronJobs warns. */
const SHORTEST_DEADLINE_MS = 10_000;
const STARTING = ['ContainerCreating', 'PodInitializing'];

const EVENT_CAUSES: Record<string, 'refused' | 'unreadable' | 'missed-starts' | undefined> = {
  FailedCreate: 'refused',
  UnknownTimeZone: 'unreadable',
  UnparseableSchedule: 'unreadable',
  // Before 1.21 the controller gave up for good after 100 missed starts. TooManyMissedTimes, since then, only warns.
  FailedNeedsStart: 'missed-starts',
};

export function stoppageOf(history: History, criteria: Criteria): Stoppage | undefined {
  if (history.dueAt > criteria.now) return fruitless(history, criteria);
  if (!waitsForRun(history)) return unmade(history, criteria) ?? fruitless(history, criteria);
  const [cause] = history.live.flatMap((job) => whatBlocks(job, history, criteria) ?? []);
  return cause ? { history, cause, since: history.dueAt } : fruitless(history, criteria);
}

/** Under Forbid, once a run has been missed. */
function whatBlocks(job: Job, { jobs, cronJob }: History, criteria: Criteria): Cause | undefined {
  const { now, floorMs, runningFor, unprovenFor } = criteria;
  const pods = criteria.podsOf(job);
  const endingAt = job.deletedAt ?? job.ending?.at;
  if (endingAt !== undefined) {
    // A pod's deletion time is the end of its grace period.
    const dueAt = pods.reduce((latest, { deletedAt = 0 }) => Math.max(latest, deletedAt), endingAt);
    return now - dueAt >= floorMs ? { type: 'ending', job } : undefined;
  }
  if (now - job.createdAt < floorMs) return undefined;
  const isQueued = pods.some(({ unscheduled }) => unscheduled?.reason === 'SchedulingGated');
  if (job.suspended || isQueued) {
    // A queue lets its Jobs go in turn. Nothing resumes one that a person has suspended.
    const waitMs = isQueued || job.managedBy !== undefined ? unprovenFor : floorMs;
    return now - job.createdAt >= waitMs ? { type: 'held', job } : undefined;
  }

  const successes = jobs.flatMap(({ finished, createdAt, template }) =>
    finished?.succeeded ? { tookMs: finished.at - createdAt, template } : [],
  );
  const longest = (some: typeof successes): number => some.reduce((most, { tookMs }) => Math.max(most, tookMs), 0);
  // Where runs like this one have succeeded, its containers do end by themselves.
  const lingerMs = Math.max(floorMs, 2 * longest(successes.filter(({ template }) => template === job.template)));
  for (const pod of pods) {
    const sidecars = sidecarsOf(pod);
    if (sidecars && now - sidecars.endedAt >= Math.max(lingerMs, sidecars.areNamedSo ? 0 : sidecars.ranForMs))
      return { type: 'sidecar', job, pod, sidecars };
  }

  // Its deadline will end it. If that is how every run ends, the schedule is fruitless.
  if (job.deadlineMs !== undefined && now - job.createdAt < job.deadlineMs + floorMs) return undefined;
  const blocked = cannotStart(job, pods);
  if (blocked) return now - blocked.pod.createdAt >= floorMs ? blocked : undefined;
  const starts = pods.flatMap(({ containers }) => containers.flatMap(({ startedAt }) => startedAt || []));
  const tookMs = now - starts.reduce((first, at) => Math.min(first, at), job.createdAt);
  const usualMs = successes.length > 0 ? longest(successes) : undefined;
  const hungMs = usualMs === undefined ? unprovenFor : Math.max(runningFor, HUNG_FACTOR * usualMs);
  const hasMissedTwo = isSurelyDue(cronJob, job.scheduledAt ?? job.createdAt, now, 2);
  return tookMs >= hungMs && hasMissedTwo ? { type: 'hung', job, pods, tookMs, usualMs } : undefined;
}

/** Only if each of its pods is held up. */
function cannotStart(job: Job, pods: Pod[]): Extract<Cause, { type: 'cannot-start' }> | undefined {
  const causes = pods.map((pod) => {
    const container = pod.containers.find(({ waiting }) => waiting && !STARTING.includes(waiting.reason));
    const why = container?.waiting ?? pod.unscheduled;
    return why && { type: 'cannot-start' as const, job, pod, container: container?.name, why };
  });
  return causes.includes(undefined) ? undefined : causes[0];
}

/** Nothing is running that the controller would wait for, and still it makes no run. */
function unmade(history: History, { now, floorMs, events }: Criteria): Stoppage | undefined {
  const { cronJob, jobs, stale, lastAt, dueAt, schedule } = history;
  const { startingDeadlineMs: deadlineMs, changedAt, lastSucceededAt = 0, concurrency } = cronJob;
  if (!isSurelyDue(cronJob, lastAt, now - floorMs)) return undefined;
  const endings = [
    ...jobs.map(({ finished, scheduledAt }) => (scheduledAt === undefined ? 0 : (finished?.at ?? 0))),
    // A run may have been deleted since.
    ...events.map(({ reason, at }) => (reason === 'SawCompletedJob' ? at : 0)),
  ];
  const freeAt = concurrency === 'Forbid' ? endings.reduce((a, b) => Math.max(a, b), lastSucceededAt) : 0;
  const event = events.find(({ reason, at }) => EVENT_CAUSES[reason] && at >= Math.max(lastAt, freeAt));
  const type = EVENT_CAUSES[event?.reason ?? ''];
  const hasEvent = event && type && event.at >= (changedAt ?? 0);
  if (hasEvent && deadlineMs === undefined) return { history, cause: { type, event }, since: dueAt };

  const readyAt = Math.max(lastAt, freeAt, changedAt ?? 0);
  if (now - readyAt < floorMs) return undefined;
  const isBlocked = concurrency === 'Forbid' && stale.length > 0;
  // With no deadline, the controller makes up for the latest tick as soon as it can.
  if (deadlineMs === undefined) return { history, cause: { type: isBlocked ? 'stale' : 'silent' }, since: dueAt };

  // With one, it rightly lets go the ticks that passed while it was suspended, had another schedule or had a run going.
  if (!isSurelyDue(cronJob, readyAt, now - floorMs, hasEvent ? 1 : 2)) return undefined;
  const since = schedule(readyAt) ?? dueAt;
  if (hasEvent) return { history, cause: { type, event }, since };
  if (isBlocked) return { history, cause: { type: 'stale' }, since };
  if (deadlineMs < SHORTEST_DEADLINE_MS) return { history, cause: { type: 'starting-deadline' }, since };
  if (changedAt === undefined) return undefined;
  const isSeenLate = events.some(({ reason, at }) => reason === 'MissSchedule' && at >= since);
  return { history, cause: { type: isSeenLate ? 'starting-deadline' : 'silent' }, since };
}

/** Runs are made, but a deadline or the next tick ends each before it has done its work. */
function fruitless(history: History, { now, floorMs, podsOf }: Criteria): Stoppage | undefined {
  const { cronJob, jobs, live, schedule } = history;
  const [running, ended] = [live.at(-1), jobs.findLast(({ finished }) => finished)];
  const isBounded = running?.deadlineMs !== undefined || cronJob.concurrency === 'Replace';
  const blocked = running && isBounded ? cannotStart(running, podsOf(running)) : undefined;
  const cause = blocked ?? (ended?.finished?.isCutShort && { type: 'cut-short' as const, job: ended });
  if (!cause || cause.job.template !== cronJob.template) return undefined;

  const { createdAt, lastSucceededAt = 0, changedAt = 0 } = cronJob;
  const succeededAt = jobs.findLast(({ finished }) => finished?.succeeded)?.finished?.at ?? 0;
  const workedAt = Math.max(createdAt, lastSucceededAt, succeededAt, changedAt);
  const since = schedule(workedAt);
  // The ticks that a long run has let pass are no failures of their own.
  const until = cause.job.createdAt;
  if (since === undefined || now - since < floorMs || !isSurelyDue(cronJob, workedAt, until, FRUITLESS_TICKS))
    return undefined;
  return { history, cause, since };
}
