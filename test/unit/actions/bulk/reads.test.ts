import { expect, onTestFinished, test, vi } from 'vitest';
import { bulkOf } from '../../../../src/actions/bulk/index.ts';
import { listNamespace, podsIn } from '../../../../src/actions/dependents/index.ts';
import { readPods } from '../../../../src/actions/objects/job-pods.ts';
import { ago, changed, MemoryCluster, object, ownedBy, type Body } from '../../../builders/cluster.ts';
import { finishedJob, podOf } from '../../../builders/floods.ts';

const PODS = '/api/v1/namespaces/default/pods';

test('nobody is given a list of pods that was sent before they asked', async () => {
  const cluster = new MemoryCluster();
  const sent: { selector?: string; answer: (pods: never[]) => void }[] = [];
  cluster.list = (_, { labelSelector }) => new Promise((answer) => sent.push({ selector: labelSelector, answer }));
  const { podLists } = bulkOf(cluster.environment());
  const ask = (value: string) => void podLists.including('default', ['job', value]);
  ask('a');
  await vi.waitUntil(() => sent.length === 1, 20_000);
  ask('b');
  ask('c');
  sent[0]!.answer([]);
  await vi.waitUntil(() => sent.length === 2, 20_000);
  expect(sent.map(({ selector }) => selector)).toEqual(['job in (a)', 'job in (b,c)']);
});

test('nor a read of a node', async () => {
  const cluster = new MemoryCluster();
  const answers: ((node: unknown) => void)[] = [];
  cluster.get = () => new Promise((answer) => answers.push(answer));
  const { node } = bulkOf(cluster.environment());
  const first = node('a');
  await vi.waitUntil(() => answers.length === 1, 20_000);
  const later = [node('a'), node('a')];
  answers[0]!('ready');
  await vi.waitUntil(() => answers.length === 2, 20_000);
  answers[1]!('silent');
  expect(await Promise.all([first, ...later])).toEqual(['ready', 'silent', 'silent']);
});

test('the second reading shares one consistent list, and takes another for what is still there', async () => {
  const cluster = new MemoryCluster(object('Pod', 'slow'), object('Pod', 'held', { metadata: { finalizers: ['x'] } }));
  const list = vi.spyOn(cluster, 'list');
  const { remnants } = bulkOf(cluster.environment());
  expect(await remnants.remains(PODS, 'uid-gone', 0)).toBeUndefined();
  expect(await remnants.remains(PODS, 'uid-held', 0)).toEqual({ finalizers: ['x'] });
  expect(list.mock.calls).toMatchObject([[PODS, { consistent: true }, {}]]);
  cluster.objects = [];
  expect(await remnants.remains(PODS, 'uid-slow', performance.now() + 50)).toBeUndefined();
});

test.each<[string, Record<'gone' | 'going' | 'unreached', number>, boolean]>([
  ['is too slow', { gone: 5, going: 5, unreached: 90 }, false],
  ['has reached nothing', { gone: 0, going: 0, unreached: 100 }, false],
  ['can finish in time', { gone: 50, going: 0, unreached: 50 }, true],
  ['has reached only pods that do not go', { gone: 0, going: 10, unreached: 90 }, true],
])('when the garbage collector %s, with %j, the second reading waits: %s', async (_, counts, waits) => {
  const named = (state: keyof typeof counts): string[] =>
    Array.from({ length: counts[state] }, (_, n) => `${state}-${n}`);
  const cluster = new MemoryCluster(
    named('going').map((name) => object('Pod', name, { metadata: { deletionTimestamp: ago(0) } })),
    named('unreached').map((name) => object('Pod', name)),
  );
  const list = cluster.list.bind(cluster);
  cluster.list = (...request) => list(...request).finally(() => (cluster.objects = []));
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  const { remnants } = bulkOf(cluster.environment());
  for (const name of [...named('gone'), ...named('going'), ...named('unreached')])
    remnants.leftToCollector(PODS, `uid-${name}`);
  clock.mockReturnValue(10_000);
  expect(await remnants.remains(PODS, 'uid-unreached-0', 55_000)).toEqual(waits ? undefined : {});
  expect(remnants.backlog?.count).toBe(waits ? undefined : counts.unreached);
});

test('a table of mounts is shared for a second', async () => {
  const host = { mounts: vi.fn(async () => []) };
  const clock = vi.spyOn(performance, 'now');
  onTestFinished(() => clock.mockRestore());
  const { mounts } = bulkOf({ ...new MemoryCluster().environment(), host: host as never });
  for (const now of [0, 900, 1100]) {
    clock.mockReturnValue(now);
    await mounts();
  }
  expect(host.mounts).toHaveBeenCalledTimes(2);
});

const POD = changed(podOf('a'), { metadata: { labels: { owner: 'uid-a' } } });
const SECOND = changed(POD, { metadata: { name: 'second', uid: 'second' } });

test.each<[string, number | undefined, Body[]]>([
  ['the count is not known', undefined, [POD, SECOND]],
  ['the listing lacks one', 2, [POD, SECOND]],
  ['one has been replaced', 1, [SECOND]],
  ['one has lost its name to another', 1, [changed(POD, { metadata: { uid: 'other' } }), SECOND]],
  ['one has lost its label', 1, [podOf('a'), SECOND]],
  ['one has changed owners', 1, [changed(POD, { metadata: ownedBy('Job', 'b') }), SECOND]],
])("a Job's pods are listed again when %s", async (_, count, now) => {
  const cluster = new MemoryCluster(now);
  const listings = await listNamespace('default', { ...new MemoryCluster(POD).environment(), snapshot: {} as never });
  expect(podsIn(listings, 'uid-a')).toHaveLength(1);
  const job = finishedJob('a', { spec: { selector: { matchLabels: { owner: 'uid-a' } } } });
  const context = { ...cluster.environment(), bulk: bulkOf(cluster.environment()) };
  const pods = await readPods(job as never, count, listings, context as never);
  expect(pods.map(({ metadata }) => metadata.name)).toContain('second');
  expect(pods.map(({ metadata }) => metadata.ownerReferences?.[0]?.uid)).not.toContain('uid-b');
});
