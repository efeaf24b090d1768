import { expect, test, vi } from 'vitest';
import { Metrics } from '../../../src/daemon/metrics.ts';
import { Reconciler } from '../../../src/daemon/reconciler.ts';
import { unseen } from '../../../src/daemon/unread.ts';
import { EventWriter } from '../../../src/daemon/write-events.ts';
import { EMPTY_HISTORY } from '../../../src/engine/forecast/history.ts';
import { MemoryCluster } from '../../builders/cluster.ts';
import { holdTime } from '../hold-time.ts';
import { finding, quietLog, reading, reportOf } from './readings.ts';

const NODE = { apiVersion: 'v1', kind: 'Node', name: 'node-1' };

function reconcilerOf(options = {}, earlier?, faults = {}) {
  const seen = { reports: [], reasons: [], metrics: new Metrics('agent', 60_000) };
  let next;
  const reconciler = new Reconciler(
    {
      command: 'agent',
      intervalMs: 60_000,
      flags: [],
      observe: async () => (faults.error ? Promise.reject(faults.error) : next),
      publish: async (report) => void seen.reports.push(report),
      about: () => NODE,
      announce: async ({ reason }) => void seen.reasons.push(reason),
      metrics: seen.metrics,
      log: quietLog,
      ...options,
    },
    EMPTY_HISTORY,
    earlier,
  );
  const round = (options, stop = new AbortController().signal) => ((next = reading(options)), reconciler.round(stop));
  return { ...seen, round, reconciler };
}

test('a leak is announced once, outlives a blind rule, and is gone only when its rule says so', async () => {
  const { round, reports, reasons } = reconcilerOf();
  await round({ findings: [finding('1')] });
  await round({ minute: 1, findings: [finding('1')] });
  await round({ minute: 2, status: 'blind' });
  await round({ minute: 3, status: 'blind' });
  expect(reports.at(-1).findings).toMatchObject([{ id: '1', staleSince: '2026-01-01T00:01:00.000Z' }]);
  expect(reasons).toEqual(['LeakFound']);
  await round({ minute: 4 });
  expect([reports.at(-1).findings, reasons]).toEqual([[], ['LeakFound', 'LeakGone']]);
});

test.each([
  ['a new fault', undefined, ['mounts'], 1],
  ['a fault in spite of which it was found', ['mounts'], ['mounts'], 0],
  ['no fault', ['mounts'], undefined, 0],
])('a finding that goes with %s is kept or not', (_, earlier, later, kept) => {
  const [before, after] = [reportOf({ findings: [finding('1')] }), reportOf()];
  const withFaults = (report, faults) => ({
    ...report,
    coverage: { ...report.coverage, rules: report.coverage.rules.map((rule) => ({ ...rule, faults })) },
  });
  expect(unseen(withFaults(before, earlier), withFaults(after, later))).toHaveLength(kept);
});

test('a restart does not announce what was published before it', async () => {
  const { round, reasons } = reconcilerOf({}, reportOf({ findings: [finding('1')] }));
  await round({ findings: [finding('1'), finding('2')] });
  expect(reasons).toEqual(['LeakFound']);
});

test('a reading that a stop cut short is neither published nor acted on', async () => {
  let fixed = 0;
  const { round, reports } = reconcilerOf({ fix: async () => void fixed++ });
  await round({ status: 'blind' }, AbortSignal.abort());
  expect([reports, fixed]).toEqual([[], 0]);
});

test('actions are published, announced and counted, and a repeated skip is listed once', async () => {
  const step = { finding: '1', rule: 'terminated-pod-volume', action: 'unmount', risk: 'safe', target: 'a' };
  const outcomes = [
    { ...step, outcome: 'done', freed: { memoryBytes: 1000 } },
    { ...step, outcome: 'skipped', reason: 'kept' },
  ];
  const { round, reports, reasons, metrics } = reconcilerOf({
    fix: async (assessment) => ({ assessment, outcomes, notes: [] }),
  });
  await round({ findings: [finding('1')] });
  await round({ findings: [finding('1')] });
  expect(reports.at(-1).actions.map(({ outcome }) => outcome)).toEqual(['done', 'skipped', 'done']);
  expect(reasons).toEqual(['LeakFound', 'Reclaimed', 'Reclaimed']);
  expect(metrics.text()).toContain('bilge_reclaimed_bytes_total{command="agent",resource="memory"} 2000\n');
  expect(metrics.text()).toContain('bilge_steps_total{command="agent",action="unmount",outcome="done"} 2\n');
});

test('what was done after the last round is published at the stop, under its own id and time', async () => {
  const { round, reconciler, reports, reasons } = reconcilerOf({ command: 'controller' });
  await round({});
  const stamp = { id: 'aaaaaaaaaaaa', at: '2026-01-01T00:00:30.000Z', by: 'bilge-agent' };
  await reconciler.publishLast([{ finding: '1', action: 'unmount', target: 'a', outcome: 'done', stamp, touched: [] }]);
  expect([reports.at(-1).actions, reasons]).toMatchObject([[stamp], []]);
});

test('a report that cannot be written leaves the metrics current, with no series for one pod', async () => {
  const { round, metrics } = reconcilerOf({ publish: () => Promise.reject(new Error('forbidden')) });
  const limits = ['pids', 'pids/web-1'].map((name) => ({ name, used: 1, limit: 10 }));
  await round({ findings: [finding('1')], limits });
  expect(metrics.text()).toMatch(/bilge_findings\{.*severity="warning"\} 1\n/);
  expect(metrics.text()).toContain('bilge_publish_failures_total{command="agent"} 1\n');
  expect(metrics.text()).toContain('limit="pids"');
  expect(metrics.text()).not.toMatch(/web-1|pod-1/);
});

test('the totals hold what the list of actions has no room for, through a restart', async () => {
  const step = { finding: '1', rule: 'terminated-pod-volume', action: 'unmount', risk: 'safe', target: 'a' };
  const outcomes = [
    ...Array(60).fill({ ...step, outcome: 'done', freed: { mounts: 1 } }),
    { ...step, outcome: 'failed' },
  ];
  const fix = async (assessment) => ({ assessment, outcomes, notes: [] });
  const first = reconcilerOf({ fix });
  await first.round({});
  const second = reconcilerOf({ fix }, first.reports.at(-1));
  await second.round({});
  const { actions, actionTotals } = second.reports.at(-1);
  expect(actions).toHaveLength(20);
  expect(actionTotals).toEqual({
    since: first.reports.at(-1).actions[0].at,
    done: 120,
    failed: 2,
    freed: { mounts: 120 },
  });
});

test.each([
  ['is blind', (round) => round({ status: 'blind' })],
  ['throws', (round, faults) => ((faults.error = new Error('the worker died')), round({}))],
  ['hangs', () => vi.advanceTimersByTime(301_000)],
])('after a reading that %s, the metrics show no zero and no figure as current', async (_, fail) => {
  holdTime('performance');
  const faults = {};
  const { round, metrics } = reconcilerOf({}, undefined, faults);
  await round({ findings: [finding('1')], limits: [{ name: 'pids', used: 1, limit: 10 }] });
  await fail(round, faults);
  expect(metrics.text()).not.toMatch(/bilge_findings|bilge_limit_|bilge_held/);
  expect(metrics.text()).toMatch(/bilge_rule_status\{.*status="blind"\} 1\n/);
  expect(metrics.text()).toMatch(/bilge_stale_findings\{.*severity="warning"\} 1\n/);
});

test('a reading that throws is published as blind, in place of the last all-clear', async () => {
  const faults = {};
  const { round, reports } = reconcilerOf({}, undefined, faults);
  await round({});
  faults.error = new Error('the worker died');
  await round({});
  expect(reports.at(-1)).toMatchObject({
    coverage: { rules: [{ status: 'blind' }] },
    sources: [{ status: 'failed', detail: 'the worker died' }],
  });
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
