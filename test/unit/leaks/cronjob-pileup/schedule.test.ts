import { expect, test } from 'vitest';
import type { CronJob, Job } from '../../../../src/evidence/jobs/batch.ts';
import { isSurelyDue, schedulesOf } from '../../../../src/evidence/jobs/ticks.ts';

type History = [schedule: string, ranAt: string[], timeZone?: string];

test.each<[string, History[], string]>([
  ['UTC with no run to go by', [['0 9 * * *', []]], '09:00'],
  ['UTC where that fits', [['0 * * * *', ['04:00']]], '01:00'],
  ['the zone that its runs show', [['0 9 * * *', ['03:30']]], '03:30'],
  ['a zone to the west', [['0 9 * * *', ['14:00']]], '14:00'],
  ['UTC when no zone fits', [['0 9 * * *', ['03:07']]], '09:00'],
  ['its own zone', [['0 9 * * *', ['03:00'], 'Europe/Paris']], '08:00'],
  ['a zone in its schedule', [['TZ=Europe/Paris 0 9 * * *', ['03:00']]], '08:00'],
  [
    "the zone of the others' runs",
    [
      ['0 9 * * *', []],
      ['0 12 * * *', ['04:00']],
    ],
    '01:00',
  ],
  [
    "the others' zone, when its own schedule was changed",
    [
      ['0 9 * * *', ['06:00']],
      ['0 12 * * *', ['12:00']],
    ],
    '09:00',
  ],
])("a CronJob's next tick is in %s", (_, histories, expected) => {
  const cronJobs = histories.map(([schedule, , timeZone], uid) => ({ uid: `${uid}`, schedule, timeZone }) as CronJob);
  const jobs = histories.flatMap(([, times], uid) =>
    times.map((time) => ({ controller: { uid: `${uid}` }, scheduledAt: Date.parse(`2026-03-02T${time}Z`) }) as Job),
  );
  const next = schedulesOf(cronJobs, jobs)(cronJobs[0]!)!(Date.parse('2026-03-03T00:00Z'));
  expect(next).toBe(Date.parse(`2026-03-03T${expected}Z`));
});

test('follows the runs since a clock change', () => {
  const cronJob = { uid: 'a', schedule: '0 9 * * *' } as CronJob;
  const jobs = ['07T14', '08T13', '09T13'].map(
    (time) => ({ controller: { uid: 'a' }, scheduledAt: Date.parse(`2026-03-${time}:00Z`) }) as Job,
  );
  const next = schedulesOf([cronJob], jobs)(cronJob)!(Date.parse('2026-03-09T13:00Z'));
  expect(next).toBe(Date.parse('2026-03-10T13:00Z'));
});

test.each([
  ['that spring skips in Berlin', '30 2 * * *', undefined, '03-28T01:30', '03-30T00:30'],
  ['that spring skips in New York', '30 2 * * *', undefined, '03-07T07:30', '03-09T06:30'],
  ['that spring skips in its own zone', '30 2 * * *', 'Europe/Berlin', '03-28T01:30', '03-30T00:30'],
  ['of a Sunday that spring skips', '30 2 * * 0', undefined, '03-01T07:30', '03-15T06:30'],
  ['that autumn puts off', '0 9 * * *', undefined, '10-24T07:00', '10-25T08:00'],
  ['far from any clock change', '30 2 * * *', undefined, '06-01T00:30', '06-02T00:30'],
])('a time %s is not due before its next run', (_, schedule, timeZone, lastRun, nextRun) => {
  const [last, next] = [lastRun, nextRun].map((time) => Date.parse(`2026-${time}Z`));
  const cronJob = { schedule, timeZone, lastScheduledAt: last } as CronJob;
  expect([next - 1, next].map((now) => isSurelyDue(cronJob, last, now))).toEqual([false, true]);
});
