import { expect, test } from 'vitest';
import { changeNotices } from '../../../src/report/wording/events.ts';

const ref = (kind: string, name: string, more = {}) => ({
  apiVersion: 'batch/v1',
  kind,
  namespace: 'shop',
  name,
  uid: name,
  ...more,
});
const stamp = { id: 'aaaaaaaaaaaa', by: 'alice', why: 'It piles up.' };
const done = (action: string, target: string, touched: object[], more = {}) => ({
  ...{ rule: 'cronjob-pileup', action, target, outcome: 'done', stamp, touched },
  ...more,
});
const many = (count: number, make) => Array.from({ length: count }, (_, index) => make(`j${index}`));

test('a batch is one Event, which says who, what and why', () => {
  const owner = [ref('CronJob', 'a')];
  const outcomes = [
    done('suspend-cronjob', 'CronJob shop/a', owner),
    ...many(60, (name) => done('delete-job', `Job shop/${name}`, owner, { freed: { jobs: 1 } })),
    done('delete-job', 'Job shop/kept', owner, { outcome: 'skipped' }),
  ];
  expect(changeNotices(outcomes)).toMatchObject([
    {
      about: owner[0],
      reason: 'Reclaimed',
      message:
        'alice ran suspend-cronjob on CronJob shop/a (action aaaaaaaaaaaa); delete-job on Job shop/j0 and 59 others, which freed 60 Jobs. Why: cronjob-pileup: It piles up.',
    },
  ]);
});

test('a failure is a Warning of its own, and text stays text', () => {
  const failed = done('delete-job', 'Job shop/a', [ref('CronJob', 'a')], { outcome: 'failed', reason: 'no\x1b[2J' });
  expect(changeNotices([failed])).toMatchObject([
    { type: 'Warning', reason: 'ReclaimFailed', message: expect.stringMatching(/failed: no\\x1b/) },
  ]);
});

test('the namespace tells of many that had no owner, and of owners beyond twenty', () => {
  const kinds = (outcomes) => changeNotices(outcomes).map(({ about }) => about.kind);
  const ownerless = (name) => done('delete-finished-job', name, [ref('Job', name, { isGone: true })]);
  expect([kinds(many(1, ownerless)), kinds(many(5000, ownerless))]).toEqual([['Job'], ['Namespace']]);
  const owned = many(5000, (name) => done('delete-pod', name, [ref('Job', name)]));
  expect(kinds(owned)).toEqual([...Array(20).fill('Job'), 'Namespace']);
});
