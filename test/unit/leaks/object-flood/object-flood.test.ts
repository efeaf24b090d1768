import { describe, expect, it, vi } from 'vitest';
import { objectFlood } from '../../../../src/leaks/object-flood/index.ts';
import { parseObjectCounts, readObjectCounts } from '../../../../src/evidence/objects/counts.ts';
import { MemoryCluster, object } from '../../../builders/cluster.ts';
import { assessParts } from '../../../builders/node.ts';
import { clientOf, json, plain, standIn, status, type Answer } from '../../platform/stand-in.ts';

const GiB = 2 ** 30;
const scan = (counts, databaseBytes, thresholds) =>
  assessParts(
    objectFlood,
    { 'object-counts': { counts: { nodes: 10, pods: 300, ...counts }, databaseBytes } },
    { rules: { 'object-flood': { thresholds } } },
  );
const floodsIn = (counts) => scan(counts).findings.map(({ subject }) => subject.name);

it("reads each release's metrics, and no count that failed", () => {
  const lines = [
    'apiserver_resource_objects{group="batch",resource="jobs"} 1.6e+06',
    'apiserver_resource_objects{group="",resource="pods"} 3',
    'apiserver_storage_objects{resource="leases.coordination.k8s.io"} 4',
    'etcd_object_counts{resource="secrets"} -1',
    'apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} 2.5e+06',
  ];
  expect(parseObjectCounts(lines)).toEqual({
    counts: { 'jobs.batch': 1_600_000, pods: 3, 'leases.coordination.k8s.io': 4 },
    databaseBytes: 2_500_000,
  });
});

it('finds a kind that is out of proportion, also beside a flood of pods', () => {
  expect(floodsIn({ 'reports.example.com': 50_000 })).toEqual(['reports.example.com']);
  expect(floodsIn({ pods: 100_000, 'jobs.batch': 100_000 })).toEqual(['jobs.batch', 'pods']);
});

it.each([
  ['a small cluster with many ConfigMaps', { pods: 5, configmaps: 9000 }],
  ['a large cluster', { nodes: 5000, pods: 150_000, secrets: 200_000, 'replicasets.apps': 400_000 }],
  ['a busy hour of Events', { events: 25_000 }],
])('is quiet about %s', (_, counts) => {
  expect(floodsIn(counts)).toEqual([]);
});

it('raises an alarm on the size only against a quota that it was told', () => {
  expect(scan({}, 1.9 * GiB)).toMatchObject({ findings: [{ severity: 'info' }], limits: [{ limit: 2 * GiB }] });
  expect(scan({}, 3 * GiB)).toMatchObject({ findings: [], limits: [{ limit: 8 * GiB }] });
  expect(scan({}, 1.9 * GiB, { databaseQuota: 2 * GiB }).findings).toMatchObject([{ severity: 'critical' }]);
});

describe('an object that swells', () => {
  const words = (entry: (index: number) => unknown) =>
    Array.from({ length: 9000 }, (_, at) => `${entry(at)}`.padEnd(90));

  async function scanAfterWriting(kind: string, spec: object, { large = 1, count = 1 } = {}) {
    const labels = `group="",resource="${kind.toLowerCase()}s"`;
    const lines = [
      `apiserver_resource_objects{${labels}} ${count}`,
      `apiserver_request_body_size_bytes_bucket{${labels},verb="update",le="50000"} 2`,
      `apiserver_request_body_size_bytes_bucket{${labels},verb="update",le="750000"} 5`,
      `apiserver_request_body_size_bytes_count{${labels},verb="update"} ${5 + large}`,
    ];
    const cluster = new MemoryCluster(object(kind, 'big', { spec }));
    vi.spyOn(cluster, 'lines').mockImplementation(async (_, isWanted) => lines.filter(isWanted));
    const fold = vi.spyOn(cluster, 'fold');
    const { findings, snapshot } = await cluster.scan(objectFlood);
    const { detail } = snapshot.sources.find(({ name }) => name === 'swollen-objects')!;
    return { findings, detail, isReadWhole: fold.mock.calls.some(([, { metadataOnly }]) => !metadataOnly) };
  }

  it('is a warning if its entries repeat', async () => {
    const summary = expect.stringContaining('9,000 entries in spec.users');
    expect((await scanAfterWriting('Binding', { users: words(() => 'a') })).findings).toMatchObject([
      { severity: 'warning', summary },
    ]);
    expect((await scanAfterWriting('Binding', { users: words(String) })).findings).toMatchObject([
      { severity: 'info' },
    ]);
  });

  it('is not one that is merely large', async () => {
    expect(await scanAfterWriting('Dashboard', { json: 'x'.repeat(900_000) })).toMatchObject({
      findings: [],
      isReadWhole: true,
    });
  });

  it.each([
    ['Secret', {}, undefined],
    ['ConfigMap', {}, undefined],
    ['Binding', { large: 0 }, undefined],
    ['Binding', { count: 5001 }, expect.stringContaining('too many')],
  ])('is not read as a %s with %j', async (kind, metrics, detail) => {
    expect(await scanAfterWriting(kind, { users: words(() => 'a') }, metrics)).toEqual({
      findings: [],
      detail,
      isReadWhole: false,
    });
  });
});

// As in kubernetes/kubernetes#131901.
describe('the count of a deleted CRD', () => {
  const kinds = ['pods', 'jobs.batch', 'old.acme.test', 'new.acme.test', 'deleted.acme.test', 'reports.gone.test'];
  const before134 = kinds.map((kind) => `apiserver_storage_objects{resource="${kind}"} 50000\n`).join('');
  const versions = ['acme.test/v2', 'acme.test/v1'].map((groupVersion) => ({ groupVersion }));
  const unasked = { name: 'metrics.k8s.io', versions: [{ groupVersion: 'metrics.k8s.io/v1beta1' }] };

  async function kindsRead(changes: Record<string, Answer> = {}): Promise<string[]> {
    const pages: Record<string, Answer> = {
      '/metrics': plain(200, before134),
      '/apis': json({ groups: [{ name: 'acme.test', versions }, unasked] }),
      '/apis/acme.test/v2': json({ resources: [{ name: 'new' }] }),
      '/apis/acme.test/v1': json({ resources: [{ name: 'old' }, { name: 'old/status' }] }),
      ...changes,
    };
    const { url } = await standIn((response, request) =>
      (pages[request.url] ?? status(503, 'down'))(response, request),
    );
    const api = await clientOf(url);
    return Object.keys((await readObjectCounts({ api: () => api, signal: new AbortController().signal })).counts);
  }

  it('is dropped, whether or not its group is left', async () => {
    expect(await kindsRead()).toEqual(['pods', 'jobs.batch', 'old.acme.test', 'new.acme.test']);
  });

  it('is never taken for deleted because discovery failed', async () => {
    expect(await kindsRead({ '/apis': status(403, 'forbidden') })).toEqual(kinds);
    await expect(kindsRead({ '/apis/acme.test/v1': status(500, 'broken') })).rejects.toThrow('broken');
  });

  it('is not looked for from 1.34', async () => {
    const metrics = plain(200, 'apiserver_resource_objects{group="acme.test",resource="new"} 5\n');
    expect(await kindsRead({ '/metrics': metrics, '/apis': status(500, 'asked') })).toEqual(['new.acme.test']);
  });
});
