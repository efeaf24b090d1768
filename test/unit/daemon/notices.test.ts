import { expect, test } from 'vitest';
import { aboutOf, findingNotices, limitNotices } from '../../../src/daemon/notices.ts';
import { finding, MINUTE, reportOf, START } from './readings.ts';

const about = () => ({ apiVersion: 'v1', kind: 'Node', name: 'node-1' });

test.each([
  [undefined, 'warning', ['LeakFound']],
  [undefined, 'info', []],
  ['warning', 'warning', []],
  ['warning', 'critical', ['LeakFound']],
  ['warning', 'info', []],
  ['warning', undefined, ['LeakGone']],
  ['info', undefined, []],
])('a finding that was %s and is %s gives %j', (was, is, reasons) => {
  const [before, after] = [was, is].map((severity) =>
    reportOf({ findings: severity ? [finding('a', { severity })] : [] }),
  );
  expect(findingNotices(before, after, about).map(({ reason }) => reason)).toEqual(reasons);
});

test.each([
  [undefined, undefined, []],
  [undefined, 25, []],
  [25, 2, ['pod-slots runs out in about 2h']],
  [3, 2, []],
  [undefined, 0, ['pod-slots has run out']],
])('a limit that was %s hours away and is %s gives %j', (was, is, messages) => {
  const [before, after] = [was, is].map((hours) => {
    const exhaustedAt = hours === undefined ? undefined : new Date(START + hours * 60 * MINUTE).toISOString();
    return { ...reportOf(), limits: [{ name: 'pod-slots', used: 1, limit: 2, exhaustedAt }] };
  });
  expect(limitNotices(before, after, about).map(({ message }) => message)).toEqual(messages);
});

test('an Event goes only on one object of a known kind', () => {
  const job = { kind: 'Job', namespace: 'shop', name: 'a', uid: 'u' };
  expect([job, { ...job, uid: undefined }, { ...job, kind: 'Release' }].map(aboutOf)).toEqual([
    { apiVersion: 'batch/v1', ...job },
    undefined,
    undefined,
  ]);
});
