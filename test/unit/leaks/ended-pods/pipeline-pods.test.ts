import { expect, test } from 'vitest';
import { finishedJobs } from '../../../../src/leaks/ended-pods/index.ts';
import {
  ago,
  changed,
  keep,
  MemoryCluster,
  object,
  ownedBy,
  type Body,
  type Changes,
} from '../../../builders/cluster.ts';
import { endedPod, evicted, finishedJob } from '../../../builders/floods.ts';
import { managedBy } from '../../../builders/made.ts';

const DAY = 24 * 60;
const runs = (count: number, days: number, changes?: Changes): Body[] =>
  Array.from({ length: count }, (_, at) =>
    changed(
      endedPod(`run-${days}-${at}`, days * DAY, { metadata: ownedBy('TaskRun', `run-${at}`, 'tekton.dev/v1') }),
      changes,
    ),
  );
const findingsIn = async (...objects: (Body | Body[])[]) =>
  (await new MemoryCluster(...objects).scan(finishedJobs)).findings;

test("old pods of a pipeline are left to its tool's pruner", async () => {
  expect(await findingsIn(runs(100, 30), runs(50, 1))).toMatchObject([
    {
      severity: 'warning',
      subject: { kind: 'TaskRun', namespace: 'default', name: '*' },
      held: { pods: 100 },
      remedy: { steps: [], summary: expect.stringContaining('tkn') },
    },
  ]);
});

test('pods with no owner are put down to their field manager', async () => {
  const findings = await findingsIn(runs(100, 30, { metadata: { ownerReferences: [], ...managedBy('runner') } }));
  expect(findings).toMatchObject([{ cause: expect.stringMatching(/^runner leaves/), remedy: { steps: [] } }]);
});

test('thousands are a flood at any age', async () => {
  expect(await findingsIn(runs(5000, 1))).toMatchObject([{ held: { pods: 5000 } }]);
});

test.each<[string, () => Body[]]>([
  ['a few', () => runs(99, 30)],
  ["this week's", () => runs(2000, 6)],
  ['those that still run', () => runs(200, 30, { status: { phase: 'Running' } })],
  ['kept ones', () => runs(200, 30, keep('true'))],
  ['those of a kept namespace', () => [...runs(200, 30), object('Namespace', 'default', keep('90d'))]],
  ["a Job's", () => runs(200, 30, { metadata: ownedBy('Job', 'wide') })],
  ['evicted ones, which are another leak', () => evicted(200, {}, { minutes: 30 * DAY })],
])('%s are no finding', async (_, pods) => {
  expect(await findingsIn(pods())).toEqual([]);
});

test('many failed Jobs are a finding before any may be deleted, and as many that succeeded are none', async () => {
  const jobs = (count: number, type: string): Body[] => {
    const conditions = [{ type, status: 'True', lastTransitionTime: ago(60) }];
    return Array.from({ length: count }, (_, at) => finishedJob(`${type}-${at}`, { status: { conditions } }));
  };
  expect(await findingsIn(jobs(100, 'Failed'))).toMatchObject([
    { severity: 'warning', subject: { kind: 'Job', name: '*' }, remedy: { steps: [] } },
  ]);
  expect(await findingsIn(jobs(99, 'Failed'), jobs(500, 'Complete'))).toEqual([]);
});
