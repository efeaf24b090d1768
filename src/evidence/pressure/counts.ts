// The ledgers behind the kubelet's signals, for naming who holds a resource that is short.
import { accountedBy, measures } from '../accounts/account.ts';
import type { Count, Ledger } from '../ledgers/ledger.ts';
import { readSnapshot, type ReadEnvironment } from '../read.ts';
import type { Parts } from '../snapshot.ts';
import { allAlreadyRead } from '../source.ts';
import type { Counted, Reading } from './pressure.ts';

/** A scan should not take as long as `bilge why disk` may. */
const BUDGET_MS = 5000;

/** A ledger that cannot be read is left out. No verdict rests on one, and the finding then says what else is known. */
export async function readCounts(
  context: ReadEnvironment,
  parts: Partial<Parts>,
  short: Reading[],
): Promise<Counted[]> {
  const count = (readings: Reading[]): Promise<Count[]> => countLedgers(context, parts, readings);
  const keep = context.watch?.keepCounts;
  if (keep) return keep({ all: parts.signals ?? [], short, pods: parts['node-pods'] }, count);
  return (await count(short)).map((latest) => ({ latest }));
}

async function countLedgers(context: ReadEnvironment, parts: Partial<Parts>, readings: Reading[]): Promise<Count[]> {
  if (readings.length === 0) return [];
  const { NODE_LEDGERS, ledgersIn } = await import('../ledgers/index.ts');
  const sources = readings.map(({ signal }) => NODE_LEDGERS[accountedBy(signal)]);
  const only = (ledger: Omit<Ledger, 'entries'>): boolean => readings.some((reading) => measures(reading, ledger));
  const environment = { ...context, ledgers: { only, budgetMs: BUDGET_MS } };
  const snapshot = await readSnapshot(sources, environment, { scopes: ['node'] }, allAlreadyRead(parts));
  return ledgersIn(snapshot, sources)
    .filter(only)
    .map((ledger) => ({ at: snapshot.takenAt, ledger }));
}
