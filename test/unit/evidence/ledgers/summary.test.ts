import { describe, expect, test, vi } from 'vitest';
import { summaryLedgers } from '../../../../src/evidence/ledgers/cluster/index.ts';
import { ledgersOfSummary } from '../../../../src/evidence/ledgers/cluster/summary.ts';
import type { Ledger } from '../../../../src/evidence/ledgers/ledger.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { redact } from '../../../../src/evidence/redact.ts';
import { MemoryCluster, node, object } from '../../../builders/cluster.ts';

const fs = { capacityBytes: 10_000, availableBytes: 4000, usedBytes: 5500, inodes: 1000, inodesFree: 700 };
const using = (usedBytes: number, inodesUsed = 1) => ({ ...fs, usedBytes, inodesUsed });
const memory = (workingSetBytes: number) => ({ memory: { workingSetBytes } });
const pod = {
  podRef: { namespace: 'shop', name: 'cart', uid: 'uid' },
  ...memory(300),
  containers: [{ name: 'app', ...memory(200), rootfs: using(1000, 40), logs: using(100, 300) }],
  volume: [
    { name: 'scratch', ...using(700, 9) },
    { name: 'token', capacityBytes: 512, usedBytes: 12 },
    { name: 'local', ...using(5500), pvcRef: { namespace: 'shop', name: 'local' } },
    { name: 'data', capacityBytes: 90, availableBytes: 10, usedBytes: 75, pvcRef: { namespace: 'shop', name: 'data' } },
  ],
  'ephemeral-storage': using(1850, 49),
  process_stats: { process_count: 7 },
};
const summaryWith = (changes = {}) => ({
  node: {
    fs,
    runtime: { imageFs: { ...using(3000, 90), availableBytes: 3990 } },
    memory: { workingSetBytes: 900, availableBytes: 100 },
    rlimit: { maxpid: 4000, curproc: 50 },
    systemContainers: Object.entries({ pods: 300, kubelet: 80, runtime: 80, misc: 890 }).map(([name, bytes]) => ({
      name,
      ...memory(bytes),
    })),
    ...changes,
  },
  pods: [pod],
});

const brief = (ledgers: Ledger[]) =>
  Object.fromEntries(
    ledgers.map(({ resource, name, used, limit, entries }) => [
      `${resource} ${name} ${used}/${limit}`,
      entries.map(({ use, amount }) => `${use} ${amount}`).join(', '),
    ]),
  );

test('counts nothing twice, and leaves out what is of another filesystem', () => {
  expect(brief(ledgersOfSummary('n', summaryWith()))).toEqual({
    'disk nodefs 6000/10000': 'logs 100, empty-dir 700, pod-files 50, reserved 500, layer 1000, image-store 2000',
    'disk shop/data 80/90': 'volume 75',
    'inodes nodefs 300/1000': 'empty-dir 9, layer 40, image-store 50',
    'memory node 900/1000': 'processes 200, processes 100, processes 80',
    'pids node 50/4000': 'processes 7',
  });
});

test('puts layers on the disk that has them', () => {
  const imageFs = { capacityBytes: 10_000, availableBytes: 6500, usedBytes: 3000 };
  const onImageFs = (runtime) => brief(ledgersOfSummary('n', summaryWith({ runtime })))['disk imagefs 3500/10000'];
  expect(onImageFs({ imageFs })).toBe('layer 1000, image-store 2000');
  expect(onImageFs({ imageFs, containerFs: fs })).toBe('image-store 3000');
});

test('makes no ledger of figures that are missing', () => {
  expect(ledgersOfSummary('n', { node: { fs: {}, memory: {}, rlimit: {} }, pods: null })).toEqual([]);
});

describe('asking the kubelets', () => {
  const pathOf = (name: string) => `/api/v1/nodes/${name}/proxy/stats/summary`;
  const healthy = Array.from({ length: 25 }, (_, index) => node(`a${index + 10}`));

  async function read(cluster: MemoryCluster, changes = {}) {
    for (const { metadata } of cluster.objects) cluster.pages[pathOf(metadata.name)] ??= summaryWith();
    const snapshot = await readSnapshot([summaryLedgers], { ...cluster.environment(), ...changes }, { scopes: [] });
    expect(redact(snapshot, [summaryLedgers]).parts).toEqual(snapshot.parts);
    const ledgers = (snapshot.parts['summary-ledgers'] ?? []) as Ledger[];
    expect(ledgers.filter(({ basis }) => !basis?.includes("the kubelet's summary"))).toEqual([]);
    return { nodes: [...new Set(ledgers.map((ledger) => ledger.node))], ...snapshot.sources[0]! };
  }

  test('starts with nodes under pressure, and says which it left out', async () => {
    const conditions = ['Ready', 'DiskPressure'].map((type) => ({ type, status: 'True' }));
    const pressed = object('Node', 'z', { status: { conditions } });
    const { nodes, detail } = await read(new MemoryCluster(healthy, pressed, node('off', { ready: 'Unknown' })));
    expect([nodes[0], nodes.length]).toEqual(['z', 20]);
    expect(detail).toMatch(/do not report: off; .* 6 nodes went uncounted, none of them under pressure/);
  });

  test('goes on without one that fails, and gives no all-clear', async () => {
    const found = await read(new MemoryCluster(healthy), { ledgers: { nodes: ['a11', 'gone'] } });
    expect(found).toMatchObject({ nodes: ['a11'], code: 'error', detail: expect.stringContaining('no node gone') });
  });

  test('stops at a refusal', async () => {
    const cluster = Object.assign(new MemoryCluster(healthy), { forbidden: ['proxy'] });
    const get = vi.spyOn(cluster, 'get');
    expect(await read(cluster)).toMatchObject({ status: 'failed', code: 'forbidden' });
    expect(get.mock.calls.length).toBeLessThan(10);
  });

  test('gives what it has at an abort', async () => {
    const stop = new AbortController();
    const found = await read(new MemoryCluster(healthy), {
      signal: stop.signal,
      ledgers: { progress: () => stop.abort() },
    });
    expect(found).toMatchObject({ nodes: ['a10'], detail: expect.stringContaining('it stopped before a11') });
  });
});
