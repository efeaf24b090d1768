import { formatDuration } from '../../core/duration.ts';
import type { Finding, Limit } from '../../core/finding.ts';
import { measureOf, RESOURCES } from '../../core/held.ts';
import { formatCount } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { isoTime } from '../../core/time.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';
import { isLimitInBytes } from '../../report/wording/limits.ts';
import type { Assessment } from '../assess.ts';
import { timeToFill } from './fit.ts';
import { collectableOf, keyOf } from './limits.ts';
import { DAY_MS, HOUR_MS } from './points.ts';

const FURTHEST_MS = 100 * 365 * DAY_MS;

/** The later of two assessments, with what changed since the earlier. Growth is taken to be steady. */
export function withGrowth(earlier: Assessment, later: Assessment): Assessment {
  const now = later.snapshot.takenAt;
  const elapsedMs = now - earlier.snapshot.takenAt;
  const findings = new Map(earlier.findings.map((finding) => [finding.id, finding]));
  const limits = new Map(earlier.limits.map((limit) => [keyOf(limit), limit]));
  const ran = rulesThatRan(earlier);
  return {
    ...later,
    findings: later.findings.map((finding) => {
      const growth = ran.has(finding.rule)
        ? describeGrowth(findings.get(finding.id), finding, elapsedMs)
        : 'unknown: this rule could not run on the earlier snapshot';
      return { ...finding, evidence: [...finding.evidence, `Growth in ${formatDuration(elapsedMs)}: ${growth}`] };
    }),
    limits: later.limits.map((limit) => {
      const before = limits.get(keyOf(limit));
      if (!before) return limit;
      const [was, is] = [collectableOf(before, earlier.snapshot), collectableOf(limit, later.snapshot)];
      const collectable = { before: was ?? is ?? 0, after: is ?? was ?? 0 };
      return forecast(before, limit, collectable, elapsedMs, now);
    }),
  };
}

/** The earlier findings that their rule no longer makes. */
export function goneSince(earlier: Assessment, later: Assessment): Finding[] {
  const remaining = new Set(later.findings.map(({ id }) => id));
  const ran = rulesThatRan(later);
  return earlier.findings.filter(({ id, rule }) => ran.has(rule) && !remaining.has(id));
}

function rulesThatRan({ rules }: Assessment): Set<string> {
  return new Set(rules.filter(({ status, faults }) => status === 'ran' && !faults).map(({ id }) => id));
}

function describeGrowth(before: Finding | undefined, { held }: Finding, elapsedMs: number): string {
  if (!before) return 'new since the earlier snapshot';
  const changes = RESOURCES.flatMap((resource) => {
    const change = (held[resource] ?? 0) - (before.held[resource] ?? 0);
    if (change === 0) return [];
    const { unit, label = resource } = measureOf(resource);
    const noun = unit === 'cores' ? 'requested millicores' : label.replace('_', ' ');
    return `${noun} ${describeChange(change, elapsedMs, unit === 'bytes')}`;
  });
  return changes.join(', ') || 'none';
}

function forecast(
  before: Limit,
  limit: Limit,
  collectable: { before: number; after: number },
  elapsedMs: number,
  now: number,
): Limit {
  const change = limit.used - before.used;
  const lasting = limit.used - collectable.after;
  const leftMs = timeToFill(limit.limit - lasting, lasting - (before.used - collectable.before), elapsedMs);
  const growth = change === 0 ? 'none' : describeChange(change, elapsedMs, isLimitInBytes(limit));
  return {
    ...limit,
    exhaustedAt: leftMs > FURTHEST_MS ? undefined : isoTime(now + leftMs),
    detail: [limit.detail, `growth in ${formatDuration(elapsedMs)}: ${growth}`].filter(Boolean).join('; '),
  };
}

/** "+12 (+24 an hour)" */
function describeChange(change: number, elapsedMs: number, isBytes: boolean): string {
  const signed = (amount: number): string => {
    const size = Math.abs(amount);
    const count = size < 10 ? String(Number(size.toPrecision(2))) : formatCount(Math.round(size));
    return `${amount < 0 ? '-' : '+'}${isBytes ? formatBytes(Math.round(size)) : count}`;
  };
  return `${signed(change)} (${signed((change / elapsedMs) * HOUR_MS)} an hour)`;
}

/** Why the difference between two snapshots is not growth; undefined if it is. */
export function whyNotComparable(a: Snapshot, b: Snapshot): string | undefined {
  // One cluster has many addresses, and one address, such as a tunnel's, many clusters. This UID lasts as long as it does.
  const [first, second] = [a, b].map(({ parts }) => parts.namespaces?.find(({ name }) => name === 'kube-system')?.uid);
  const servers = differing(a.origin.server, b.origin.server);
  if (first && second ? first !== second : servers)
    return `they are of different clusters${servers ? `, ${servers}` : ''}`;
  const nodes = differing(a.parts.kubelet?.nodeName, b.parts.kubelet?.nodeName);
  if (nodes) return `they are of different nodes, ${nodes}`;
  const namespaces = differing(a.origin.namespace ?? 'all', b.origin.namespace ?? 'all');
  if (namespaces) return `they cover different namespaces, ${namespaces}`;
  if (!a.origin.scopes.some((scope) => b.origin.scopes.includes(scope)))
    return 'one is of the cluster and the other of a node';
  return a.takenAt === b.takenAt ? 'they were taken at the same moment' : undefined;
}

function differing(a: string | undefined, b: string | undefined): string | undefined {
  return a === undefined || b === undefined || a === b ? undefined : `${a} and ${b}`;
}
