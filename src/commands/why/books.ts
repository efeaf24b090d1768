// Which ledgers `why` reads, and which of them it shows.
import { ACCOUNTED, type Accounted } from '../../core/account.ts';
import { InputError } from '../../core/errors.ts';
import { listed } from '../../core/prose.ts';
import type { Scope } from '../../core/report.ts';
import { evictionLevel } from '../../evidence/accounts/account.ts';
import { nearnessOf } from '../../evidence/accounts/blame.ts';
import { CLUSTER_LEDGERS, NODE_LEDGERS, type LedgerSource } from '../../evidence/ledgers/index.ts';
import type { Ledger } from '../../evidence/ledgers/ledger.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';

/** What was read, live or from a file. */
export interface Books {
  snapshot: Snapshot;
  earlier?: Snapshot;
  sources: LedgerSource[];
  isShown: (ledger: Omit<Ledger, 'entries'>) => boolean;
  recording?: string;
  notes: string[];
  stopped?: boolean;
}

const IN_SUMMARY: readonly Accounted[] = ['disk', 'inodes', 'memory', 'pids'];
const MOST_RUNNERS_UP = 4;

/** For one resource, or for all that these scopes can tell of. */
export function ledgerSourcesFor(resource: Accounted | undefined, scopes: readonly Scope[]): LedgerSource[] {
  const sourceOf = (one: Accounted): LedgerSource | undefined => {
    if (one === 'database') return scopes.includes('cluster') ? CLUSTER_LEDGERS.database : undefined;
    if (scopes.includes('node')) return NODE_LEDGERS[one];
    return IN_SUMMARY.includes(one) ? CLUSTER_LEDGERS.summary : undefined;
  };
  const sources = [...new Set((resource ? [resource] : ACCOUNTED).flatMap((one) => sourceOf(one) ?? []))];
  if (sources.length > 0 || resource === undefined) return sources;
  throw new InputError(
    resource === 'database'
      ? 'the database is counted through the API server, and only a node was read'
      : `${resource} can be counted only on a node, since a kubelet's summary has just ${listed(IN_SUMMARY, Infinity)}; pass --node NAME, or run bilge there as root`,
  );
}

/** The ledger that is nearest to its limit, and a note on those that come next. */
export function nearestOf(ledgers: Ledger[], { parts }: Snapshot): { nearest?: Ledger; notes: string[] } {
  const ranked = ledgers
    .map((ledger) => ({ ledger, nearness: nearnessOf({ ...ledger, evictsAt: evictionLevel(ledger, parts) }) }))
    .sort((a, b) => b.nearness - a.nearness)
    .map(({ ledger }) => ledger);
  const [nearest, ...others] = ranked;
  const next = others
    .filter(({ resource }, index) => others.findIndex((other) => other.resource === resource) === index)
    .slice(0, MOST_RUNNERS_UP)
    .map(({ resource, name, node, used, limit }) => {
      const place = [name !== 'node' && name, node].filter(Boolean).join(' on ');
      return `${resource}${place && ` (${place})`} at ${Math.floor((100 * used) / (limit || Infinity))}%`;
    });
  const note = `This is the nearest to its limit. Next come ${listed(next, Infinity)}. Name a resource to see its holders.`;
  return { nearest, notes: next.length > 0 ? [note] : [] };
}
