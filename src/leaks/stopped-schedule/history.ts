import { groupBy } from '../../core/collections.ts';
import type { Schedule } from '../../core/cron.ts';
import type { CronJob, Job } from '../../evidence/jobs/batch.ts';
import type { Warning } from '../../evidence/jobs/job-run.ts';
import { inUtc, schedulesOf } from '../../evidence/jobs/ticks.ts';
import type { Given } from '../../evidence/snapshot.ts';

/** A closer look at the CronJobs that are late with no run to wait for. */
export interface LateSchedules {
  /** The latest Event of each reason. Unset when they could not be read. */
  events?: Warning[];
  /** The UIDs of those whose status has moved on since they were listed, or lists a Job that may only be out of sight. */
  unsure: string[];
}

/** What a CronJob that should be making runs has done. */
export interface History {
  cronJob: CronJob;
  schedule: Schedule;
  /** The oldest first. */
  jobs: Job[];
  /** Its unfinished runs, as its controller counts them. A Job that was started by hand is not one. */
  live: Job[];
  /** What `status.active` lists besides. */
  stale: { name: string; uid: string }[];
  /** When its last run was due, or else when it was made. */
  lastAt: number;
  /** The tick after that. */
  dueAt: number;
}

export function historiesOf({ cronjobs, jobs: all }: Given<'cronjobs' | 'jobs'>): History[] {
  const jobsOf = groupBy(all, ({ controller }) => controller?.uid);
  const scheduleOf = schedulesOf(cronjobs, all);
  return cronjobs.flatMap((cronJob) => {
    const { active, suspended, deletedAt, createdAt, lastScheduledAt = createdAt } = cronJob;
    if (!active || suspended || deletedAt !== undefined) return [];
    const jobs = (jobsOf.get(cronJob.uid) ?? []).sort((a, b) => a.createdAt - b.createdAt);
    const lastAt = jobs.reduce((latest, { scheduledAt = 0 }) => Math.max(latest, scheduledAt), lastScheduledAt);
    const schedule = scheduleOf(cronJob) ?? inUtc(cronJob);
    const dueAt = schedule?.(lastAt);
    // A date that never comes is the usual way to have a CronJob that is only run by hand.
    if (!schedule || dueAt === undefined) return [];
    const listed = new Set(active.map(({ uid }) => uid));
    // The two lists are not of one moment, so a run may be missing from the status.
    const live = jobs.filter((job) => !job.finished && (listed.has(job.uid) || job.scheduledAt === lastAt));
    const unfinished = new Set(live.map(({ uid }) => uid));
    return { cronJob, schedule, jobs, live, stale: active.filter(({ uid }) => !unfinished.has(uid)), lastAt, dueAt };
  });
}

/** The controller makes no run while one is going, and is right not to. */
export function waitsForRun({ cronJob, live }: History): boolean {
  return cronJob.concurrency === 'Forbid' && live.length > 0;
}
