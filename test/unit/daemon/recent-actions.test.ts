import { expect, test } from 'vitest';
import { pastActionsOf } from '../../../src/commands/fleet/actions.ts';
import { MOST_ACTIONS, recentActions } from '../../../src/daemon/recent-actions.ts';
import { contentOf } from '../../../src/daemon/report-object.ts';
import { emptyReport } from '../../builders/fleet.ts';

const why = 'CronJob billing/invoice has 5,000 runs that never started. '.repeat(6);
const taken = (action: string, index: number, finding = '0123456789') => ({
  ...{
    id: index.toString(16).padStart(12, '0'),
    at: '2026-03-02T09:30:00.000Z',
    by: 'bilge-controller',
    finding,
    rule: 'cronjob-pileup',
  },
  ...{ namespace: 'billing', action, risk: 'safe', target: `Job billing/invoice-${index}`, outcome: 'done', why },
  ...{ detail: 'scheduled for 2026-03-02T09:00:00Z', freed: { jobs: 1, pods: 1 } },
});

test('a large clean-up does not push out the suspension before it, and each keeps its reason', () => {
  const all = [
    taken('suspend-cronjob', 0),
    ...Array.from({ length: 500 }, (_, index) => taken('delete-job', index + 1)),
  ];
  const whole = emptyReport({ actions: recentActions(all, MOST_ACTIONS.controller) });
  const { report } = contentOf('ClusterReport', whole, { mode: 'reclaim', intervalMs: 60_000 });
  const read = pastActionsOf(report, undefined);
  expect(read.length).toBeGreaterThan(180);
  expect([read[0], read.at(-1)]).toEqual([all[0], all.at(-1)]);
});

test('a later action changes none that is stored, and a reason outlives the action that carried it', () => {
  const stored = (actions) =>
    contentOf('ClusterReport', emptyReport({ actions }), { mode: 'reclaim', intervalMs: 60_000 }).report.actions;
  const before = stored([taken('delete-job', 0), taken('delete-job', 1)]);
  expect(stored(recentActions([...before, taken('delete-job', 2)], 200)).slice(0, 2)).toEqual(before);
  expect(recentActions(before, 1)).toEqual([taken('delete-job', 1)]);
});

test('among small ones, the oldest go', () => {
  const all = Array.from({ length: 30 }, (_, index) => taken('unmount', index, String(Math.floor(index / 2))));
  expect(recentActions(all, MOST_ACTIONS.agent)).toEqual(all.slice(10));
});
