import { expect, test } from 'vitest';
import { objectsWith } from '../../../../src/evidence/index.ts';
import { discoverKinds } from '../../../../src/evidence/objects/discover.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { ApiError, CONVERSION_FAILED } from '../../../../src/platform/kube/api.ts';
import { MemoryCluster, object, type Body } from '../../../builders/cluster.ts';

const names = objectsWith<{ names: string[] }>({
  load: async () => () => {
    const all: string[] = [];
    return {
      begin({ resource }) {
        const some: string[] = [];
        return { add: ({ name }) => void some.push(`${resource}/${name}`), end: () => void all.push(...some) };
      },
      result: () => ({ names: all.sort() }),
    };
  },
});

const custom = (kind: string): Body => ({ ...object(kind, 'a'), apiVersion: 'example.com/v1' });
const { signal } = new AbortController();

async function read(cluster: MemoryCluster, namespace?: string) {
  const { parts, sources } = await readSnapshot([names], cluster.environment(namespace), { scopes: ['cluster'] });
  return { ...(parts as { objects: object }).objects, source: sources.find(({ name }) => name === 'objects') };
}

function counting(cluster: MemoryCluster, counts: Record<string, number>): MemoryCluster {
  const lines = Object.entries(counts).map(
    ([plural, count]) => `apiserver_resource_objects{group="example.com",resource="${plural}"} ${count}`,
  );
  return Object.assign(cluster, { lines: async () => lines });
}

test('lists every kind but pods and Events, and with a namespace only those that have one', async () => {
  const cluster = new MemoryCluster(custom('Widget'), object('Node', 'n'), object('Pod', 'p'), object('Event', 'e'));
  expect(await read(cluster)).toMatchObject({ names: ['nodes/n', 'widgets.example.com/a'], unlisted: [] });
  expect(await read(cluster, 'default')).toMatchObject({ names: ['widgets.example.com/a'] });
});

test.each([
  [new ApiError('no', 403), 'forbidden'],
  [new ApiError('conversion webhook failed', 500, [CONVERSION_FAILED]), 'unavailable'],
  [new ApiError('etcd', 500), 'error'],
  [new ApiError('service unavailable', 503), 'unavailable'],
  [new ApiError('method not allowed', 405), 'unavailable'],
  [new ApiError('gone', 404), undefined],
])('says what it could not list, and goes on: %s', async (error, code) => {
  const cluster = new MemoryCluster(custom('Widget'), custom('Gadget'));
  const fold = cluster.fold.bind(cluster);
  cluster.fold = (path, ...rest) => (path.endsWith('gadgets') ? Promise.reject(error) : fold(path, ...rest));
  const found = await read(cluster);
  expect(found).toMatchObject({ names: ['widgets.example.com/a'], source: { status: 'ok', code } });
  expect(found.source?.detail?.startsWith('gadgets.example.com were not checked')).toBe(code && true);
});

test("takes a 503 for one of the API server's own kinds as a fault", async () => {
  const cluster = new MemoryCluster(object('Node', 'n'));
  cluster.fold = () => Promise.reject(new ApiError('service unavailable', 503));
  expect(await read(cluster)).toMatchObject({ source: { code: 'error' } });
});

test('does not list a kind that has flooded', async () => {
  const found = await read(counting(new MemoryCluster(custom('Widget')), { widgets: 100_001 }));
  expect(found).toMatchObject({ names: [], unlisted: [{ code: 'too-many' }], source: { code: 'unavailable' } });
});

test('trusts a count of none only among many kinds', async () => {
  const many = Array.from({ length: 101 }, (_, index) => custom(`Kind${index}`));
  const counts = Object.fromEntries(many.slice(1).map(({ kind }) => [`${kind.toLowerCase()}s`, 0]));
  expect(await read(counting(new MemoryCluster(many), counts))).toMatchObject({ names: ['kind0s.example.com/a'] });
  expect(await read(counting(new MemoryCluster(many.slice(0, 2)), counts))).toMatchObject({ names: { length: 2 } });
});

test('or when nothing young will be judged', async () => {
  const environment = {
    ...counting(new MemoryCluster(custom('Widget')), { widgets: 0 }).environment(),
    youngestMs: 600_000,
  };
  expect((await readSnapshot([names], environment, { scopes: ['cluster'] })).parts).toMatchObject({
    objects: { names: [] },
  });
});

test('lists in another version a kind that cannot be converted', async () => {
  const cluster = new MemoryCluster({ ...custom('Widget'), apiVersion: 'example.com/v2' }, custom('Widget'));
  const fold = cluster.fold.bind(cluster);
  const failure = new ApiError('conversion webhook failed', 500, [CONVERSION_FAILED]);
  cluster.fold = (path, ...rest) => (path.includes('/v2/') ? Promise.reject(failure) : fold(path, ...rest));
  expect(await read(cluster)).toMatchObject({ names: { length: 2 }, unlisted: [], unconverted: [{ kind: 'Widget' }] });
});

test('names an API that is down, unless it only has metrics', async () => {
  const cluster = new MemoryCluster();
  const stale = (name: string) => ({ metadata: { name }, versions: [{ version: 'v1', freshness: 'Stale' }] });
  cluster.pages['/apis'] = { items: [stale('example.com'), stale('custom.metrics.k8s.io')] };
  expect(await read(cluster)).toMatchObject({ undiscovered: ['v1.example.com'], source: { code: 'unavailable' } });
});

test('asks a server before 1.27 version by version, and takes each kind once', async () => {
  const cluster = new MemoryCluster();
  const resource = (name: string, verbs = ['list', 'delete']) => ({ name, kind: name, namespaced: true, verbs });
  cluster.pages = {
    '/api': { versions: ['v1'] },
    '/api/v1': { resources: [resource('secrets'), resource('bindings', ['create'])] },
    '/apis': { groups: [{ versions: ['a.io/v2', 'a.io/v1', 'a.io/v0'].map((groupVersion) => ({ groupVersion })) }] },
    '/apis/a.io/v2': { resources: [resource('ones')] },
    '/apis/a.io/v1': { resources: [resource('ones'), resource('twos')] },
  };
  const { kinds, undiscovered } = await discoverKinds(cluster, signal);
  expect(kinds.map((kind) => `${kind.apiVersion} ${kind.resource}`)).toEqual([
    'v1 secrets',
    'a.io/v2 ones.a.io',
    'a.io/v1 twos.a.io',
  ]);
  expect(undiscovered).toEqual(['v0.a.io']);
});
