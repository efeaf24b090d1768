// A fleet on a bad night, as its agents and its controller would publish it.
import type { Account, Holding } from '../../src/core/account.ts';
import type { Limit } from '../../src/core/finding.ts';
import type { ReportedAction, ReportedFinding } from '../../src/core/report.ts';
import { ago, findingOn, limitOn, nodeReport } from './fleet.ts';

const GIB = 2 ** 30;

function signalOn(node: string, name: string, capacity: number, share: number, hoursLeft?: number): Limit {
  const { history, exhaustedAt } = limitOn(node, name, share, hoursLeft);
  const perHour = hoursLeft ? ((0.9 - share) * capacity) / hoursLeft : 0;
  return {
    ...{ name, node, used: share * capacity, limit: capacity, exhaustedAt },
    trend: hoursLeft ? { shape: 'linear', perHour } : undefined,
    history: history?.map(([time], index) => [time, share * capacity - Math.min(6, (47 - index) / 2) * perHour]),
    detail: `evicts at ${name}<10%`,
  };
}

function holding(kind: string, name: string, what: string, gib: number, parts?: Holding[]): Holding {
  return {
    subject: { kind, namespace: kind === 'Deployment' ? 'shop' : undefined, name },
    what,
    amount: gib * GIB,
    parts,
  };
}

function accountOf({ name, node, used, limit }: Limit, top: string): Account {
  const isDisk = name.startsWith('nodefs');
  const gib = used / GIB;
  const parts = [
    holding('Path', '/tmp/render', '41,203 files', gib * 0.45),
    holding('Path', '/var/log/pods', '', gib * 0.1),
  ];
  const holders = [
    holding('Deployment', top, '3 pods', gib * 0.55, parts),
    holding('Unit', 'containerd.service', '', gib * 0.3),
  ];
  return {
    ...{ resource: isDisk ? 'disk' : 'memory', name: isDisk ? '/var' : 'node', node, unit: 'bytes', used, limit },
    ...{ unaccounted: used * 0.15, holders, signals: [name], evictsAt: limit * 0.9 },
  };
}

/** node-7's disk fills in 25 minutes. */
export function incidentNodes(): ReturnType<typeof nodeReport>[] {
  return Array.from({ length: 14 }, (_, index) => {
    const node = `node-${14 - index}`;
    const isFilling = node === 'node-7';
    const disk = signalOn(
      node,
      'nodefs.available',
      80 * GIB,
      isFilling ? 0.87 : 0.3 + index / 50,
      isFilling ? 0.43 : undefined,
    );
    const memory = signalOn(node, 'memory.available', 16 * GIB, 0.4);
    const mounts = {
      ...limitOn(node, 'mounts', node === 'node-12' ? 0.6 : 0.02, node === 'node-12' ? 400 : undefined),
    };
    return nodeReport(node, {
      findings: node === 'node-12' ? [findingOn(node)] : [],
      limits: [
        { ...disk, topHolder: `Deployment shop/${isFilling ? 'render' : 'web'}` },
        { ...disk, name: 'imagefs.available' },
        memory,
        { ...mounts, drivenBy: mounts.trend && '0123456789' },
      ],
      accounts: [accountOf(disk, isFilling ? 'render' : 'web'), accountOf(memory, 'web')],
    });
  });
}

export const pileUp: ReportedFinding = findingOn('', {
  id: 'bbbbbbbbbb',
  rule: 'cronjob-pileup',
  severity: 'critical',
  node: undefined,
  subject: { kind: 'CronJob', namespace: 'billing', name: 'invoice' },
  summary: '12 runs have never started, and hold 12 pod slots on 3 nodes. One more is added every minute.',
  cause: 'its image cannot be pulled; concurrencyPolicy is Allow, with no deadline',
  evidence: ['the oldest run is 12m old'],
  remedy: {
    risk: 'safe',
    summary: 'deletes 11 Jobs',
    command: 'bilge reclaim --context prod --finding bbbbbbbbbb --yes',
  },
  prevention: 'set activeDeadlineSeconds, and check with `bilge lint --live`',
});

/** 60 Jobs of one CronJob, of which one could not be deleted, and then its suspension. */
export function cleanUp(): ReportedAction[] {
  const shared = { finding: pileUp.id, rule: pileUp.rule, namespace: 'billing', about: 'CronJob billing/invoice' };
  const deletes = Array.from({ length: 60 }, (_, index): ReportedAction => ({
    ...{ ...shared, id: String(index).padStart(12, 'a'), at: ago(30 - index / 60), by: 'bilge-controller' },
    ...{ action: 'delete-job', risk: 'safe', target: `Job billing/invoice-${29_000_000 + index}`, why: pileUp.summary },
    ...(index === 41
      ? { outcome: 'failed', reason: 'a webhook timed out' }
      : { outcome: 'done', freed: { jobs: 1, pods: 1 } }),
  }));
  const id = 'cccccccccccc';
  const suspension = { action: 'suspend-cronjob', risk: 'disruptive', target: shared.about, outcome: 'done' } as const;
  return [...deletes, { ...shared, ...suspension, id, at: ago(5), by: 'jo', undo: `bilge undo ${id} --context prod` }];
}
