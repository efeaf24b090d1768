import { describe, expect, it } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../../src/core/settings.ts';
import { assess } from '../../../../src/engine/assess.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { cronjobPileup } from '../../../../src/leaks/cronjob-pileup/index.ts';
import { sourcesOf } from '../../../../src/leaks/define.ts';
import { stoppedSchedule } from '../../../../src/leaks/stopped-schedule/index.ts';
import { ago, changed, MemoryCluster, object } from '../../../builders/cluster.ts';
import { cronJob, finishedRun, jobName, run, RUNNING, waiting } from '../../../builders/cronjob.ts';

const DAY = 1440;
/** The clock stands half a minute past a tick. */
const tick = (minutes) => ago(minutes + 0.5);
const entry = (age) => ({ name: jobName(age), uid: `uid-${jobName(age)}` });
const lastRan = (age, spec = {}, more = {}) =>
  cronJob({
    metadata: { creationTimestamp: ago(400 * DAY), ...more.metadata },
    spec,
    status: { lastScheduleTime: tick(age), ...more.status },
  });
const blocked = (age, changes, spec) => [
  lastRan(age, { concurrencyPolicy: 'Forbid', ...spec }, { status: { active: [entry(age)] } }),
  ...run(age, changes),
];
const event = (reason, message, minutes = 1) => ({
  ...object('Event', reason),
  involvedObject: { uid: 'uid-hello' },
  reason,
  message,
  lastTimestamp: ago(minutes),
});
const neighbour = changed(lastRan(0), { metadata: { name: 'other', uid: 'uid-other' } });

const ended = (from, to) => ({ terminated: { reason: 'Completed', startedAt: ago(from), finishedAt: ago(to) } });
const RUNS = { running: {} };
const podOf = (states) => ({
  pod: {
    spec: { containers: Object.keys(states).map((name) => ({ name })) },
    status: { phase: 'Running', containerStatuses: Object.entries(states).map(([name, state]) => ({ name, state })) },
  },
});
const cutShort = (age) =>
  run(age, {
    job: {
      spec: { activeDeadlineSeconds: 5 },
      status: {
        conditions: [{ type: 'Failed', status: 'True', reason: 'DeadlineExceeded', lastTransitionTime: ago(age) }],
      },
    },
    pod: null,
  });
const edited = (minutes) => ({ metadata: { generation: 2, managedFields: [{ time: ago(minutes) }] } });

const find = async (...objects) => (await new MemoryCluster(...objects).scan(stoppedSchedule)).findings;

describe('finds', () => {
  it('a sidecar, with the fix and the runs that were missed', async () => {
    expect(await find(blocked(60, podOf({ main: ended(60, 59), 'mesh-proxy': RUNS })))).toMatchObject([
      {
        subject: { kind: 'CronJob', name: 'hello' },
        cause: expect.stringContaining('sidecar mesh-proxy still runs after container main has ended'),
        prevention: expect.stringContaining('restartPolicy: Always'),
        victims: [{ count: 60, what: 'missed 60 runs, due at 2026-03-02T11:01:00Z to 2026-03-02T12:00:00Z' }],
        remedy: { steps: [] },
      },
    ]);
  });

  it.each([
    ['sidecar mesh-proxy', blocked(60, podOf({ 'mesh-proxy': RUNS, main: ended(60, 59) }))],
    ['container logs still runs after', blocked(60, podOf({ main: ended(60, 59), logs: RUNS }))],
    ['has not ended in 2h.*container main', [blocked(120, { pod: RUNNING }), finishedRun(125, 1)].flat()],
    ['has not ended in 2d', blocked(2 * DAY, { pod: RUNNING })],
    ['held up by CrashLoopBackOff', blocked(60, podOf({ main: waiting('CrashLoopBackOff').state }))],
    ['is suspended', blocked(60, { job: { spec: { suspend: true } }, pod: null })],
    ['was deleted but has not gone', blocked(60, { job: { metadata: { deletionTimestamp: ago(30) } }, pod: null })],
    ['still lists Job .* is gone', blocked(60).slice(0, 1)],
    ['still lists Job .* has finished', [blocked(60)[0], ...finishedRun(60, 1)]],
    ["namespace's quota", [lastRan(60), event('FailedCreate', 'Error creating job: exceeded quota: few')]],
    ['API server refuses.*no', [lastRan(60), event('FailedCreate', 'admission webhook "x" denied the request: no')]],
    ['its time zone', [lastRan(2 * DAY, { timeZone: 'Mars/Olympus' }), event('UnknownTimeZone', 'invalid timeZone')]],
    ['has given up', [lastRan(200), event('FailedNeedsStart', 'too many missed start time (> 100)')]],
    ['startingDeadlineSeconds is 0', [lastRan(60, { startingDeadlineSeconds: 0 })]],
    ['startingDeadlineSeconds is 30', [lastRan(60, { startingDeadlineSeconds: 30 }), event('MissSchedule', 'Missed')]],
    ['activeDeadlineSeconds of 5s', [lastRan(0), ...cutShort(0)]],
    ['held up by ImagePullBackOff', blocked(0, {}, { concurrencyPolicy: 'Replace' })],
    ['other CronJobs but none for this one', [lastRan(60), neighbour]],
  ])('%s', async (cause, objects) => {
    expect(await find(objects)).toMatchObject([{ subject: { name: 'hello' }, cause: expect.stringMatching(cause) }]);
  });

  it('a controller that is down once, for all of its CronJobs', async () => {
    const other = changed(lastRan(60), { metadata: { name: 'other', uid: 'uid-other' } });
    expect(await find(blocked(60)[0], other)).toMatchObject([
      { subject: { kind: 'Controller' }, victims: [{ count: 60 }, { count: 60 }] },
    ]);
  });

  it('more missed runs than it walks', async () => {
    expect(await find(lastRan(3 * DAY))).toMatchObject([{ victims: [{ count: 3 * DAY }] }]);
  });
});

it.each([
  ['a CronJob that has just run', [lastRan(0)]],
  ['a suspended one', [lastRan(600, { suspend: true })]],
  ['one that was resumed a moment ago', [lastRan(600, {}, edited(0.1))]],
  [
    'a weekly one with a deadline, resumed since its tick',
    [lastRan(30 * DAY, { schedule: '@weekly', startingDeadlineSeconds: 60 }, edited(60))],
  ],
  [
    'the same, with no time of change',
    [lastRan(30 * DAY, { schedule: '@weekly', startingDeadlineSeconds: 60 }, { metadata: { generation: 2 } })],
  ],
  [
    'one tick that its deadline let go',
    [lastRan(DAY + 720, { schedule: '@daily', timeZone: 'UTC', startingDeadlineSeconds: 60 })],
  ],
  ['a yearly one', [cronJob({ spec: { schedule: '@yearly' } })]],
  ['one for 30 February', [lastRan(300 * DAY, { schedule: '0 0 30 2 *' })]],
  ['a new one whose tick may lie ahead in the zone of its controller', [cronJob({ spec: { schedule: '0 6 * * *' } })]],
  ['a long run at work', blocked(600, { pod: RUNNING })],
  ['a run that takes as long as others did', [blocked(300, { pod: RUNNING }), finishedRun(600, 200)].flat()],
  [
    'a run whose deadline will end it',
    blocked(2 * DAY, { pod: RUNNING, job: { spec: { activeDeadlineSeconds: 1e6 } } }),
  ],
  ['a helper that has ended before the work', blocked(60, podOf({ main: RUNS, setup: ended(60, 59) }))],
  ['a sidecar that may only be stopping', blocked(60, podOf({ main: ended(60, 1), proxy: RUNS }))],
  ['a later stage', blocked(60, podOf({ dump: ended(60, 20), upload: RUNS }))],
  [
    'a stage that has ended by itself before',
    [blocked(60, podOf({ dump: ended(60, 59), upload: RUNS })), finishedRun(200, 90)].flat(),
  ],
  ['a run in a queue', blocked(60, { job: { spec: { suspend: true, managedBy: 'example.com/queue' } }, pod: null })],
  [
    'a long run that has just finished',
    [lastRan(60, { concurrencyPolicy: 'Forbid', startingDeadlineSeconds: 5 }), ...finishedRun(60, 59.9)],
  ],
  ['one run that met its deadline', [lastRan(0, {}, { status: { lastSuccessfulTime: ago(1) } }), ...cutShort(0)]],
  ['the warning of too many missed starts, after which a run was made', [lastRan(0), event('TooManyMissedTimes', '')]],
])('passes over %s', async (_, objects) => {
  expect(await find(objects)).toEqual([]);
});

it('passes over a run that ended, and went, between the two lists', async () => {
  const cluster = new MemoryCluster(blocked(60)[0]);
  const get = cluster.get.bind(cluster);
  cluster.get = async (path) =>
    path.includes('cronjobs') ? changed(await get(path), { status: { active: [] } }) : undefined;
  expect((await cluster.scan(stoppedSchedule)).findings).toEqual([]);
});

it('does not judge a snapshot that kept no status', async () => {
  const { snapshot } = await new MemoryCluster(lastRan(60)).scan(stoppedSchedule);
  delete snapshot.parts.cronjobs[0].active;
  expect(assess(snapshot, [stoppedSchedule], DEFAULT_SETTINGS).findings).toEqual([]);
});

it('leaves to cronjob-pileup a run that never starts, which names the same victims', async () => {
  const rules = [cronjobPileup, stoppedSchedule];
  const environment = new MemoryCluster(blocked(60)).environment();
  const snapshot = await readSnapshot(sourcesOf(rules), environment, { scopes: ['cluster'] });
  expect(assess(snapshot, [stoppedSchedule], DEFAULT_SETTINGS).findings).toHaveLength(1);
  expect(assess(snapshot, rules, DEFAULT_SETTINGS).findings).toMatchObject([
    { rule: 'cronjob-pileup', victims: [{ count: 60 }, { subject: { kind: 'Job' } }] },
  ]);
});
