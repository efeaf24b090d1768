import type { Leak, Limit } from '../../core/finding.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { kubectlCommand } from '../../core/shell.ts';
import type { ObjectCounts } from '../../evidence/objects/counts.ts';
import { assumedQuota, isEvents } from '../../evidence/objects/database.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import { nameMaker } from './judge-owners.ts';
import { describeSwollen, type Swollen } from './judge-swollen.ts';
import { stocksIn } from './piles.ts';
import { LARGEST_NAMED, type OwnerParts } from './stock.ts';

const NEARLY_FULL = 0.8;
/** The most pods that a node is commonly set to run. */
const PODS_A_NODE = 250;
/** Events are many by nature, and expire by themselves. */
const EVENT_ALLOWANCE = 5;

export function judgeObjectFlood({
  parts,
  origin,
  thresholds,
}: RuleInput<
  { 'object-counts': ObjectCounts; 'swollen-objects'?: Swollen[] } & Partial<OwnerParts>,
  'objects' | 'perPod' | 'databaseQuota'
>): RuleResult {
  const { counts, databaseBytes } = parts['object-counts'];
  const nodes = Math.max(1, counts.nodes ?? 0);
  // A flood of pods must not make every other count look in proportion.
  const pods = Math.max(1, Math.min(counts.pods ?? 0, nodes * PODS_A_NODE));
  const usualFor = (resource: string): number =>
    resource === 'pods' ? nodes * PODS_A_NODE : pods * thresholds.perPod * (isEvents(resource) ? EVENT_ALLOWANCE : 1);
  const largest = Object.entries(counts).sort(([, a], [, b]) => b - a);
  const total = largest.reduce((sum, [, count]) => sum + count, 0);
  const limit = databaseLimit(databaseBytes, thresholds.databaseQuota);
  const isNearlyFull = limit !== undefined && limit.used >= limit.limit * NEARLY_FULL;
  const isQuotaKnown = thresholds.databaseQuota > 0;
  const outlook =
    limit &&
    `the database is ${formatBytes(limit.used)}, and becomes read-only at ${isQuotaKnown ? '' : 'its quota, perhaps '}${formatBytes(limit.limit)}`;

  const stocks = stocksIn(parts);
  const floods = largest
    .filter(([resource, count]) => {
      const unexplained = count - (stocks.find((stock) => stock.resource === resource)?.records ?? 0);
      return unexplained >= thresholds.objects && unexplained > usualFor(resource);
    })
    .map(([resource, count]): Leak => ({
      severity: isNearlyFull && isQuotaKnown ? 'critical' : 'warning',
      subject: { kind: 'Resource', name: resource },
      suffers: [`count of ${resource}`],
      summary: `There are ${formatCount(count)} ${resource}, which is ${Math.round((count / total) * 100)}% of all objects.`,
      cause: `that is out of proportion to ${resource === 'pods' ? counted(nodes, 'node') : counted(pods, 'pod')}; something makes them, and nothing deletes them`,
      evidence: ['counted by the API server within the last minute or so', ...largestMakers(resource, parts)],
      held: { objects: count },
      outlook,
      remedy: {
        summary: 'find what makes them from a small sample, stop it, then delete them in batches',
        steps: [],
        commands: [
          `${kubectlCommand(origin.context, 'get', '--all-namespaces', '--chunk-size', '20', '--', resource)} | head -n 20`,
        ],
      },
      prevention: `give them an owner or a TTL, and a ResourceQuota on count/${resource}`,
    }));
  const swollen = (parts['swollen-objects'] ?? []).map(describeSwollen);
  if (floods.length > 0 || !isNearlyFull) return { leaks: [...floods, ...swollen], limits: limit && [limit] };

  const database: Leak = {
    severity: isQuotaKnown ? 'critical' : 'info',
    subject: { kind: 'Database', name: 'etcd' },
    summary: `The database has reached ${formatBytes(limit.used)}.`,
    cause: 'no count is out of proportion, so the objects are large, or old revisions and free pages take the room',
    evidence: [
      `the commonest objects: ${listed(largest.slice(0, 3).map(([resource, count]) => `${formatCount(count)} ${resource}`))}`,
    ],
    held: { diskBytes: limit.used },
    outlook,
    remedy: {
      summary: 'compare its size with its size in use, and defragment one member at a time',
      steps: [],
      commands: ['etcdctl endpoint status --cluster --write-out json'],
    },
    prevention: "defragment regularly, and set this rule's databaseQuota",
  };
  return { leaks: [database, ...swollen], limits: [limit] };
}

function largestMakers(resource: string, parts: Partial<OwnerParts>): string[] {
  const { makers = [], isSample = false } = stocksIn(parts).find((stock) => stock.resource === resource) ?? {};
  return makers
    .slice(0, LARGEST_NAMED)
    .map(
      (maker) => `${formatCount(maker.count)}${isSample ? ' of the first ones' : ''} were made by ${nameMaker(maker)}`,
    );
}

function databaseLimit(used: number | undefined, quota: number): Limit | undefined {
  if (used === undefined) return undefined;
  if (quota > 0) return { name: 'database-bytes', used, limit: quota };
  const limit = assumedQuota(used);
  return limit === undefined ? undefined : { name: 'database-bytes', used, limit, detail: 'the quota is assumed' };
}
