import { withDeadline } from '../../../platform/abort.ts';
import type { ReadContext } from '../../source.ts';

/** Runs `work` with a signal that aborts with the reading's own, or when its budget is spent. */
export function withinBudget<Result>(
  { ledgers, signal }: ReadContext,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  return ledgers?.budgetMs === undefined ? work(signal) : withDeadline(ledgers.budgetMs, signal, work);
}
