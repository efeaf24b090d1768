import { expect, test } from 'vitest';
import { Metrics } from '../../../src/daemon/metrics.ts';
import { Patrol } from '../../../src/daemon/patrol.ts';
import { EventWriter } from '../../../src/daemon/write-events.ts';
import { EMPTY_HISTORY } from '../../../src/forecast/history.ts';
import { MemoryCluster } from '../../builders/cluster.ts';
import { finding, quietLog, reading, reportOf } from './readings.ts';

const NODE = { apiVersion: 'v1', kind: 'Node', name: 'node-1' };

function patrolOf(duties = {}, earlier?) {
  const seen = { reports: [], reasons: [], metrics: new Metrics('agent') };
  let next;
  const patrol = new Patrol(
    {
      command: 'agent',
      intervalMs: 60_000,
      flags: [],
      observe: async () => next,
      publish: async (report) => void seen.reports.push(report),
      about: () => NODE,
      announce: async ({ reason }) => void seen.reasons.push(reason),
      metrics: seen.metrics,
      log: quietLog,
      ...duties,
    },
    EMPTY_HISTORY,
    earlier,
  );
  const round = (options, stop = new AbortController().signal) => ((next = reading(options)), patrol.round(stop));
  return { ...seen, round };
}

test('a leak is announced once, outlives a blind rule, and is gone only when its rule says so', async () => {
  const { round, reports, reasons } = patrolOf();
  await round({ findings: [finding('1')] });
  await round({ minute: 1, findings: [finding('1')] });
  await round({ minute: 2, status: 'blind' });
  await round({ minute: 3, status: 'blind' });
  expect(reports.at(-1).findings).toMatchObject([{ id: '1', staleSince: '2026-01-01T00:01:00.000Z' }]);
  expect(reasons).toEqual(['LeakFound']);
  await round({ minute: 4 });
  expect([reports.at(-1).findings, reasons]).toEqual([[], ['LeakFound', 'LeakGone']]);
});

test('a restart does not announce what was published before it', async () => {
  const { round, reasons } = patrolOf({}, reportOf({ findings: [finding('1')] }));
  await round({ findings: [finding('1'), finding('2')] });
  expect(reasons).toEqual(['LeakFound']);
});

test('a reading that a stop cut short is neither published nor acted on', async () => {
  let mended = 0;
  const { round, reports } = patrolOf({ mend: async () => void mended++ });
  await round({ status: 'blind' }, AbortSignal.abort());
  expect([reports, mended]).toEqual([[], 0]);
});

test('actions are published, announced and counted, and a repeated skip is listed once', async () => {
  const step = { finding: '1', rule: 'terminated-pod-volume', action: 'unmount', risk: 'safe', target: 'a' };
  const outcomes = [
    { ...step, outcome: 'done', freed: { memoryBytes: 1000 } },
    { ...step, outcome: 'skipped', reason: 'kept' },
  ];
  const { round, reports, reasons, metrics } = patrolOf({
    mend: async (assessment) => ({ assessment, outcomes, notes: [] }),
  });
  await round({ findings: [finding('1')] });
  await round({ findings: [finding('1')] });
  expect(reports.at(-1).actions.map(({ outcome }) => outcome)).toEqual(['done', 'skipped', 'done']);
  expect(reasons).toEqual(['LeakFound', 'Reclaimed', 'Reclaimed']);
  expect(metrics.text()).toContain('bilge_reclaimed_bytes_total{command="agent",resource="memory"} 2000\n');
  expect(metrics.text()).toContain('bilge_steps_total{command="agent",action="unmount",outcome="done"} 2\n');
});

test('a report that cannot be written leaves the metrics current, with no series for one pod', async () => {
  const { round, metrics } = patrolOf({ publish: () => Promise.reject(new Error('forbidden')) });
  const limits = ['pids', 'pids/web-1'].map((name) => ({ name, used: 1, limit: 10 }));
  await round({ findings: [finding('1')], limits });
  expect(metrics.text()).toMatch(/bilge_findings\{.*severity="warning"\} 1\n/);
  expect(metrics.text()).toContain('bilge_publish_failures_total{command="agent"} 1\n');
  expect(metrics.text()).toContain('limit="pids"');
  expect(metrics.text()).not.toMatch(/web-1|pod-1/);
});

test('Events cannot flood: repeats are merged, and a surplus is dropped', async () => {
  const cluster = new MemoryCluster();
  const events = new EventWriter(cluster, { component: 'bilge-agent' }, quietLog);
  const record = (message) => events.record({ about: NODE, type: 'Warning', reason: 'LeakFound', message });
  for (let count = 0; count < 100; count++) await record('the same');
  expect(cluster.sent).toHaveLength(1);
  for (let count = 0; count < 1000; count++) await record(String(count));
  expect(cluster.sent.length).toBeLessThan(30);
});
