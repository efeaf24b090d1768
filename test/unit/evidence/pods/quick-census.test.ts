import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../../src/core/settings.ts';
import { assess } from '../../../../src/engine/assess.ts';
import { readSnapshot, type ReadEnvironment } from '../../../../src/evidence/read.ts';
import { rules } from '../../../../src/leaks/index.ts';
import { ago, changed, node, object, ownedBy, type Body, type Changes } from '../../../builders/cluster.ts';
import { cronJob, run, RUNNING, unscheduled } from '../../../builders/cronjob.ts';
import { evicted, finishedJob, podOf, strayOf } from '../../../builders/floods.ts';
import { endedWith, OOM_KILLED, oomPod, START_ERROR } from '../../../builders/oom-pod.ts';
import { TabledCluster } from '../../../builders/pod-table.ts';
import { clusterSources } from '../../../builders/sources.ts';

const NODES = ['node-1', 'node-2', 'node-3', 'node-4', 'node-5', 'node-6'];
const UID_LABEL = 'batch.kubernetes.io/controller-uid';
const on = (nodeName: string): Changes => ({ spec: { nodeName } });
const runsAgain = endedWith(OOM_KILLED, { state: { running: {} } });
const DELETED: Changes = { metadata: { deletionTimestamp: ago(90), finalizers: ['backup.example/hold'] } };
const UNSEEN: Changes = { status: { phase: 'Pending', startTime: undefined, containerStatuses: undefined } };
const withRevision = (kind: string): Changes => ({
  metadata: { ...ownedBy(kind, 'logs', 'apps/v1'), labels: { 'controller-revision-hash': '1' } },
});

function running(name: string, ...changes: Changes[]): Body {
  return [RUNNING, { status: { startTime: ago(500) } }, ...changes].reduce<Body>(changed, oomPod({}, name));
}

/** As the API server labels a Job and its pods. Without `label`, the Job chose its own selector. */
function labelled([job, pod]: Body[], label: string | undefined): Body[] {
  const labels = { [label ?? 'app']: job!.metadata.uid };
  return [changed(job!, { spec: { selector: { matchLabels: labels } } }), changed(pod!, { metadata: { labels } })];
}

async function read(cluster: TabledCluster, changes: Partial<ReadEnvironment> = {}) {
  const wanted = clusterSources.filter(({ name }) => name !== 'object-counts');
  const origin = { scopes: ['cluster' as const], namespace: changes.namespace };
  const snapshot = await readSnapshot(wanted, { ...cluster.environment(), ...changes }, origin);
  const ofCluster = rules.filter(({ scope }) => scope === 'cluster');
  const { findings, limits } = assess(snapshot, ofCluster, DEFAULT_SETTINGS);
  return { census: snapshot.parts.pods!, told: { findings, limits, sources: snapshot.sources } };
}

const anyNode = fc.constantFrom(...NODES).map(on);
const anyLabel = fc.constantFrom(UID_LABEL, UID_LABEL, UID_LABEL, UID_LABEL, 'controller-uid', undefined);
const anyState = fc.constantFrom<Changes>(
  ...[{}, {}, runsAgain, endedWith(START_ERROR), DELETED, UNSEEN, { status: { startTime: ago(1) } }],
  { status: { phase: 'Unknown' } },
  { spec: { nodeName: undefined }, status: { phase: 'Pending', ...unscheduled('Unschedulable').status } },
  { status: { ...endedWith(START_ERROR).status, phase: 'Pending' } },
);
const anyOther = fc.record({
  name: fc.constantFrom('db-0', 'db-1', 'web'),
  namespace: fc.constantFrom('default', 'other'),
  place: fc.constantFrom(...NODES),
  owner: fc.constantFrom('ReplicaSet', 'DaemonSet', 'DaemonSet', 'StatefulSet', 'Node'),
  state: anyState,
});
const anyCluster = fc
  .record({
    others: fc.uniqueArray(anyOther, {
      selector: ({ name, namespace }) => name + namespace,
      size: 'max',
      maxLength: 6,
    }),
    runs: fc.array(fc.tuple(anyNode, anyLabel, fc.constantFrom({}, {}, {}, RUNNING, UNSEEN, DELETED)), {
      minLength: 3,
    }),
    old: fc.array(fc.tuple(anyLabel, fc.constantFrom({}, RUNNING)), { maxLength: 3 }),
    stray: fc.constantFrom<Changes | undefined>(undefined, {}, RUNNING),
    evictions: fc.constantFrom(0, 12, 120),
    crashing: fc.constantFrom(0, 0, 0, 4, 40),
  })
  .map(({ others, runs, old, stray, evictions, crashing }) => [
    ...[...NODES.map((name) => node(name)), cronJob(), ...evicted(evictions, {}, { prefix: 'gone' })],
    ...others.map(({ name, namespace, place, owner, state }) => {
      const kind =
        owner === 'Node'
          ? { metadata: ownedBy(owner, place, 'v1') }
          : owner === 'ReplicaSet'
            ? {}
            : withRevision(owner);
      const identity = { metadata: { namespace, uid: namespace + name } };
      return running(owner === 'Node' ? `${name}-${place}` : name, identity, on(place), kind, state);
    }),
    ...runs.flatMap(([place, label, state], index) => {
      const [job, pod] = run(40 + index);
      return labelled([job!, changed(changed(pod!, place), state)], label);
    }),
    ...old.flatMap(([label, state], i) => labelled([finishedJob(`once-${i}`), podOf(`once-${i}`, state)], label)),
    ...(stray ? [strayOf('dropped', stray)] : []),
    ...Array.from({ length: crashing }, (_, i) => running(`sick-${i}`, on(`far-${i}`), endedWith(START_ERROR))),
  ]);

test('gives the findings and limits that reading every pod gives', async () => {
  const found = new Set<string>();
  const property = fc.asyncProperty(
    anyCluster,
    fc.constantFrom(undefined, undefined, 'default'),
    async (bodies, namespace) => {
      const [quick, full] = [new TabledCluster(bodies), new TabledCluster(bodies)];
      full.table = undefined;
      const { told } = await read(full, { namespace });
      expect((await read(quick, { namespace })).told).toEqual(told);
      expect([quick.asked.length > 1, full.asked.length]).toEqual([true, 1]);
      for (const { rule, held } of told.findings) found.add(held.nodes ? 'held nodes' : rule);
    },
  );
  await fc.assert(property, { seed: 76570, numRuns: 150, endOnFailure: true });
  expect([...found].sort()).toEqual([
    'cronjob-pileup',
    'finished-jobs',
    'held nodes',
    'memory-volume-oom-loop',
    'stalled-kubelet',
    'stopped-schedule',
    'stuck-terminating',
    'terminated-pod-flood',
  ]);
}, 120_000);

const crowd = (...changes: Changes[]): Body[] =>
  Array.from({ length: 300 }, (_, i) => running(`web-${i}`, on(`node-${i % 30}`), ...changes));

test("reads no pod that simply runs, though it has restarted or is a DaemonSet's", async () => {
  const cluster = new TabledCluster(
    crowd(runsAgain),
    running('logs', withRevision('DaemonSet')),
    running('leaving', DELETED),
  );
  const { census } = await read(cluster);
  expect(cluster.asked.filter(({ whole }) => whole > 0)).toMatchObject([
    { fieldSelector: 'spec.nodeName=node-1,metadata.name=leaving', whole: 1 },
  ]);
  expect(census.loads).toContainEqual({ node: 'node-1', pods: 12, workloads: 11 });
});

test('reads many suspects in one list', async () => {
  const cluster = new TabledCluster(crowd(endedWith(START_ERROR)));
  expect((await read(cluster)).census.oomKilled).toHaveLength(300);
  expect(cluster.asked.filter(({ whole }) => whole > 0)).toHaveLength(1);
});

test('a reading for an action takes one consistent list, and nothing from the cache', async () => {
  const cluster = new TabledCluster(crowd());
  await read(cluster, { consistent: true });
  expect(cluster.asked).toMatchObject([{ consistent: true, whole: 300 }]);
});

test.each([0, 1, 2, 3, 4, 5])('pods that change phase before request %i are each counted once', async (moment) => {
  const [job, pod] = labelled(run(40), UID_LABEL) as [Body, Body];
  const pending = [job, pod, running('web', UNSEEN)];
  const started = [job, changed(pod, RUNNING), running('web')];
  // Backwards too: the next API server's cache may be older.
  for (const [before, after] of [
    [pending, started],
    [started, pending],
  ]) {
    const cluster = new TabledCluster(before!);
    cluster.onPods = (earlier) => void (earlier === moment && (cluster.objects = after!));
    const { census } = await read(cluster);
    expect(census.ofJobs).toHaveLength(1);
    expect(census.loads).toEqual([{ node: 'node-1', pods: 2, workloads: 2 }]);
  }
});

test('a suspect that cannot be read fails the source', async () => {
  const cluster = new TabledCluster(running('leaving', DELETED), object('Namespace', 'default'));
  cluster.onPods = (earlier) => void (earlier === 5 && cluster.forbidden.push('pods'));
  expect((await read(cluster)).told.sources).toContainEqual(
    expect.objectContaining({ name: 'pods', status: 'failed' }),
  );
});

test("the progress line counts each pod once, whether it is a Job's, finished or only a row", async () => {
  const many = (make) => Array.from({ length: 500 }, (_, n) => make(`p-${n}`)).flat();
  const cluster = new TabledCluster(
    many((name) => running(`web-${name}`, on('node-1'))),
    evicted(500),
    many((name) => labelled([finishedJob(name), podOf(name)], UID_LABEL)),
  );
  const counts = [];
  await read(cluster, { onSources: (_, { done, unit }) => unit === 'pods' && counts.push(done) });
  expect([...new Set(counts)]).toEqual([500, 1000, 1500]);
});
