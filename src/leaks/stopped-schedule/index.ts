import { cronJobs, jobs, pods } from '../../evidence/index.ts';
import type { Given } from '../../evidence/snapshot.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_OBJECTS } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import type { LateSchedules } from './history.ts';
import { judgeStoppedSchedule } from './judge.ts';

const lateSchedules = defineSource({
  name: 'late-schedules',
  role: 'other',
  needs: [cronJobs, jobs],
  text: { unsure: 'word' },
  rights: ['list events', 'get cronjobs.batch', 'get jobs.batch'],
  // A run that was merely left out would be called missed.
  withhold(
    { cronjobs = [], 'late-schedules': part }: Given<never, 'cronjobs'> & { 'late-schedules'?: LateSchedules },
    dump,
  ) {
    if (part && dump.whyFiltered('jobs') !== undefined) part.unsure = cronjobs.map(({ uid }) => uid);
  },
  load: async () => (await import('./read.ts')).readLateSchedules,
});

export const stoppedSchedule = defineRule({
  id: 'stopped-schedule',
  title: 'A CronJob whose runs no longer happen, and what stopped them',
  scope: 'cluster',
  needs: [cronJobs, jobs, pods],
  wants: [lateSchedules],
  thresholds: {
    overdue: {
      default: 60_000,
      unit: 'duration',
      description: 'The least that a schedule must have been held up, however low --min-age is',
    },
    runningFor: {
      default: 3_600_000,
      unit: 'duration',
      description: 'The least that a run must take to count as hung, besides ten times as long as any that succeeded',
    },
    unprovenFor: {
      default: 86_400_000,
      unit: 'duration',
      description: 'How long a run may take when no run that succeeded is left to compare it with',
    },
  },
  judge: judgeStoppedSchedule,
});

export default defineLeak({ rules: [stoppedSchedule], advises: [LOOK_AT_OBJECTS] });
