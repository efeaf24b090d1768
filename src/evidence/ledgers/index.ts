// The one list of the sources that keep ledgers.
import type { Accounted } from '../../core/account.ts';
import type { ListedPod } from '../accounts/workloads.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Source } from '../source.ts';
import { databaseLedgers, summaryLedgers } from './cluster/index.ts';
import { diskLedgers } from './disk/index.ts';
import {
  conntrackLedgers,
  fileLedgers,
  inotifyLedgers,
  memoryLedgers,
  mountLedgers,
  pidLedgers,
} from './kernel/index.ts';
import type { Ledger } from './ledger.ts';

export type LedgerSource = Source<string, Ledger[]>;

/** Those that are read on a node. */
export const NODE_LEDGERS: Record<Exclude<Accounted, 'database'>, LedgerSource> = {
  disk: diskLedgers,
  inodes: diskLedgers,
  memory: memoryLedgers,
  pids: pidLedgers,
  files: fileLedgers,
  inotify: inotifyLedgers,
  conntrack: conntrackLedgers,
  mounts: mountLedgers,
};

/** Those that are read through the API. `summary` stands in for a node's, as far as its kubelet knows. */
export const CLUSTER_LEDGERS: Record<'database' | 'summary', LedgerSource> = {
  database: databaseLedgers,
  summary: summaryLedgers,
};

/** The pods of the nodes whose summaries were read. */
export const summaryPods: Source<'summary-pods', ListedPod[]> = {
  name: 'summary-pods',
  role: 'other',
  needs: [summaryLedgers],
  read: async (context, parts) => (await import('./summary-pods.ts')).readSummaryPods(context, parts),
};

/** A snapshot has these besides what the rules read. */
export const ONLY_FOR_ACCOUNTS: readonly Source[] = [
  ...new Set([...Object.values(NODE_LEDGERS), ...Object.values(CLUSTER_LEDGERS), summaryPods]),
];

export function ledgersIn({ parts }: Pick<Snapshot, 'parts'>, sources: readonly LedgerSource[]): Ledger[] {
  const byName = parts as Partial<Record<string, Ledger[]>>;
  return [...new Set(sources)].flatMap(({ name }) => byName[name] ?? []);
}
