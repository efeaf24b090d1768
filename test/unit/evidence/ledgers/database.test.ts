import { expect, test, vi } from 'vitest';
import { databaseLedgers } from '../../../../src/evidence/ledgers/cluster/index.ts';
import type { Ledger } from '../../../../src/evidence/ledgers/ledger.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { redact } from '../../../../src/evidence/redact.ts';
import { ApiError } from '../../../../src/platform/kube/api.ts';
import { MemoryCluster, ownedBy } from '../../../builders/cluster.ts';
import { hashOf, helmHistory, managedBy, many, metricLines, replicaSetsOf } from '../../../builders/made.ts';
import { clientOf, json, standIn } from '../../platform/stand-in.ts';

const GiB = 2 ** 30;
const APPLIED = { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":{"key":"hunter2"}}' } };
const COUNTS = metricLines('apiserver_resource_objects', { secrets: 50, 'replicasets.apps': 20, leases: 0 });
const SIZES = metricLines('apiserver_resource_size_estimate_bytes', { secrets: 500_000, 'replicasets.apps': 40_000 });
const DATABASE = 'apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} 1e+06';

function clusterWith(lines = [...COUNTS, ...SIZES, DATABASE], ...more): MemoryCluster {
  const tokens = many(20, 'v1/Secret', (index) => ({ name: `token-${hashOf(index)}`, ...managedBy('minter') }));
  const elsewhere = helmHistory('cart', 30, { namespace: 'shop', ...APPLIED });
  const cluster = new MemoryCluster(tokens, elsewhere, replicaSetsOf('web', 20), ...more);
  return Object.assign(cluster, { lines: async (_, isWanted) => lines.filter(isWanted) });
}

async function read(cluster: MemoryCluster, changes = {}) {
  const snapshot = await readSnapshot([databaseLedgers], { ...cluster.environment(), ...changes }, { scopes: [] });
  expect(redact(snapshot, [databaseLedgers]).parts).toEqual(snapshot.parts);
  const [ledger] = (snapshot.parts['database-ledgers'] ?? []) as Ledger[];
  return { ...ledger!, source: snapshot.sources[0]! };
}

test('goes by kind, namespace and maker, in bytes and objects', async () => {
  const ledger = await read(clusterWith());
  expect(ledger).toMatchObject({ used: 1e6, limit: 2 * GiB, basis: expect.stringContaining("server's estimates") });
  const tokens = { kind: 'Manager', name: 'minter', parts: [{ kind: 'Secret', name: 'token-*', count: 20 }] };
  expect(ledger.entries).toMatchObject([
    {
      owner: { name: 'secrets' },
      amount: 500_000,
      count: 50,
      parts: [
        { kind: 'Namespace', name: 'shop', amount: 300_000, parts: [{ kind: 'Release', name: 'cart', count: 30 }] },
        { name: 'default', amount: 200_000, parts: [tokens] },
      ],
    },
    { amount: 40_000, parts: [{ parts: [{ kind: 'Deployment', name: 'web', amount: 40_000 }] }] },
  ]);
});

test("asks for metadata alone, and keeps none of a Secret's last applied configuration", async () => {
  const cluster = clusterWith();
  const fold = vi.spyOn(cluster, 'fold');
  expect(JSON.stringify(await read(cluster))).not.toContain('hunter2');
  expect(fold.mock.calls.map(([, options]) => options.metadataOnly)).toEqual([true, true]);
  // Brief metadata would understate their sizes.
  expect(fold.mock.calls.map(([, options]) => options.brief)).toEqual([false, false]);
});

test('accepts no whole Secrets in place of their metadata', async () => {
  const { url, requests } = await standIn(json({ items: [] }));
  await (await clientOf(url)).list('/api/v1/secrets', { metadataOnly: true }, () => undefined);
  expect(requests[0]!.headers.accept).toBe('application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1');
});

test('without estimates, goes by what was sent, and else by the size of the metadata', async () => {
  const sent = (figure, verb, value) =>
    `apiserver_request_body_size_bytes_${figure}{resource="secrets",verb="${verb}"} ${value}`;
  const bodies = [
    sent('sum', 'create', 80_000),
    sent('count', 'create', 10),
    sent('sum', 'update', 7e7),
    sent('count', 'update', 70),
  ];
  const { entries, basis } = await read(clusterWith([...COUNTS, DATABASE, ...bodies, sent('count', 'patch', 99)]));
  const metadata = replicaSetsOf('web', 20).map(({ metadata }) => JSON.stringify(metadata));
  expect(entries.map(({ amount }) => amount)).toEqual([400_000, metadata.join('').length]);
  expect(basis).toContain('does not estimate sizes');
  const uncounted = metricLines('apiserver_resource_objects', { secrets: 0 });
  expect((await read(clusterWith([...uncounted, DATABASE, ...bodies]))).entries).toMatchObject([{ amount: 400_000 }]);
});

test('never puts down more than the database holds', async () => {
  const { entries, basis } = await read(clusterWith([...COUNTS, ...SIZES, 'apiserver_storage_size_bytes 270000']));
  expect([entries.map(({ amount }) => amount), basis]).toEqual([[250_000, 20_000], expect.stringContaining('scaled')]);
});

test('takes the quota that it is told, and lists nothing for totals', async () => {
  const cluster = clusterWith();
  const fold = vi.spyOn(cluster, 'fold');
  expect(await read(cluster, { ledgers: { totalsOnly: true, databaseQuota: 5e6 } })).toMatchObject({
    limit: 5e6,
    entries: [],
  });
  expect(fold).not.toHaveBeenCalled();
});

test('says when it may not list a kind, and still counts it', async () => {
  const { entries, basis, source } = await read(Object.assign(clusterWith(), { forbidden: ['secrets'] }));
  expect(entries).toMatchObject([{ amount: 500_000, parts: undefined }, { parts: { length: 1 } }]);
  expect([basis, source.detail]).toEqual(Array(2).fill(expect.stringContaining('not allowed to list secrets')));
});

test.each(['a fault', 'an abort'])('lists no more after %s, and is partial', async (what) => {
  const [cluster, stop] = [clusterWith(), new AbortController()];
  const fold = vi.spyOn(cluster, 'fold').mockImplementation(async () => {
    if (what === 'an abort') stop.abort();
    throw new ApiError('etcd is slow', 500);
  });
  const { entries, isPartial, source } = await read(cluster, { signal: stop.signal });
  expect([entries.length, isPartial, source.code]).toEqual([2, true, what === 'a fault' ? 'error' : undefined]);
  expect(fold).toHaveBeenCalledTimes(1);
});

test('counts Events once, and pages through only the first of them', async () => {
  const counts = metricLines('apiserver_resource_objects', { events: 50_000, 'events.events.k8s.io': 50_000 });
  const events = many(10_001, 'v1/Event', (index) => ({ name: `web.${hashOf(index)}` }));
  const cluster = clusterWith(counts, events);
  const fold = vi.spyOn(cluster, 'fold');
  const { entries, basis } = await read(cluster);
  expect(entries).toMatchObject([{ count: 50_000, parts: [{ count: 10_000 }] }]);
  expect([fold.mock.calls[0]![1].consistent, basis]).toEqual([true, expect.stringContaining('only the first')]);
});

test('shows many owners of one object each as one maker', async () => {
  const records = many(9, 'v1/Record', (index) => ({ name: `r${index}`, ...ownedBy('Pod', `p${index}`, 'v1') }));
  const { entries } = await read(clusterWith(metricLines('apiserver_resource_objects', { records: 9 }), records));
  expect(entries[0]!.parts![0]!.parts).toMatchObject([{ kind: 'Pod', name: '*', count: 9 }]);
});
