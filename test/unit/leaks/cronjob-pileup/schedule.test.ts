import { expect, test } from 'vitest';
import type { CronJob, Job } from '../../../../src/evidence/jobs/batch.ts';
import { schedulesOf } from '../../../../src/evidence/jobs/ticks.ts';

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
