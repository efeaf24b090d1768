import { expect, test } from 'vitest';
import type { Performed, Prepared } from '../../../src/executor/action.ts';
import { prepare } from '../../../src/executor/actions/index.ts';
import { ApiError } from '../../../src/platform/kube/api.ts';
import { finishedJobs } from '../../../src/rules/finished-jobs.ts';
import { terminatedPodFlood } from '../../../src/rules/terminated-pod-flood.ts';
import { ago, MemoryCluster, ownedBy, type Body } from '../../builders/cluster.ts';
import { evicted, finishedJob, KEPT, OBSTACLES, podOf, RUNNING, strayOf } from '../../builders/floods.ts';

const FLOOD = evicted(20);
const STRAY = [strayOf('a')];
const JOB = [finishedJob('a'), podOf('a')];

/** Plans on `before`, then prepares the first step once the cluster holds `later`. */
async function prepareLater(before: Body[], later = before) {
  const cluster = new MemoryCluster(before);
  const { findings, snapshot } = await cluster.scan(before === FLOOD ? terminatedPodFlood : finishedJobs);
  cluster.objects = later;
  return { cluster, prepared: await prepare(findings[0]!.remedy.steps[0]!, { ...cluster.environment(), snapshot }) };
}

type Case = [reason: string, before: Body[], later: Body[]];

test.each<Case>([
  ...[...OBSTACLES, RUNNING].map(([reason, changes]): Case => [reason, FLOOD, evicted(20, changes)]),
  ['taken its name', FLOOD, evicted(20, { metadata: { uid: 'other' } })],
  ['owner has changed', FLOOD, evicted(20, { metadata: ownedBy('Job', 'a') })],
  ['already being deleted', FLOOD, evicted(20, { metadata: { deletionTimestamp: ago(0) } })],
  ['its Job a exists', STRAY, [...STRAY, finishedJob('a')]],
  ['no longer a pod that a Job left', STRAY, [strayOf('a', { metadata: { labels: {} } })]],
  ['no longer a finished Job', JOB, [finishedJob('a', { metadata: ownedBy('CronJob', 'b') })]],
  ...[...OBSTACLES, KEPT, RUNNING].map(([why, changes]): Case => [why, JOB, [finishedJob('a'), podOf('a', changes)]]),
])('refuses %#: %s', async (reason, before, later) => {
  expect((await prepareLater(before, later)).prepared).toEqual({ refused: expect.stringContaining(reason) });
});

test.each([
  ['a pod', STRAY, STRAY[0], { preconditions: { uid: 'uid-a-pod', resourceVersion: '7' } }, { pods: 1 }],
  [
    'a Job',
    JOB,
    { items: JOB },
    { propagationPolicy: 'Orphan', preconditions: { uid: 'uid-a', resourceVersion: '7' } },
    { jobs: 1, pods: 1 },
  ],
])('records %s, deletes it on conditions, and counts only what has gone', async (_, before, body, options, freed) => {
  const { cluster, prepared } = await prepareLater(before);
  const { record, perform } = prepared as Prepared;
  expect(record).toMatchObject(body!);
  const { measure } = (await perform()) as Performed;
  expect(cluster.sent[0]).toMatchObject({ method: 'DELETE', body: options });
  expect(new Set(cluster.sent.map(({ body }) => body.propagationPolicy))).toEqual(new Set(['Orphan']));
  expect(await measure(0)).toMatchObject({ freed: { pods: 0 }, remains: expect.stringContaining('being deleted') });
  cluster.objects = [];
  expect(await measure(0)).toEqual({ freed });
  cluster.rejection = new ApiError('conflict', 409);
  expect(await perform()).toEqual({ refused: expect.stringContaining('changed') });
});
