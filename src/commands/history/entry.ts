import { createHash } from 'node:crypto';
import type { Reverse } from '../../actions/action.ts';
import type { ClusterName } from '../../core/past.ts';
import type { PastAction } from '../../core/report.ts';
import { reverseOf } from '../../engine/actions.ts';

/** One past action, and on whose word. */
export interface Entry {
  action: PastAction;
  /** Only this machine's journal is trusted. */
  witness: 'journal' | 'controller' | 'node';
  /** When it was last heard of. */
  endedAt: number;
  cluster?: ClusterName;
  /** It was recorded without an id, so the one that it has here is derived. */
  isUnstamped?: boolean;
  hasRecord?: boolean;
  /** Kept only for the one action that is to be undone. */
  record?: unknown;
}

/** The same in every run, for an action that was recorded without one. */
export function derivedId(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 12);
}

/** How it can be undone, as far as the record alone can tell. With `node`, only that node's journal can do it. */
export function wayBack(entry: Entry): { reverse: Reverse; node?: string } | { refused: string } {
  const { action, witness, hasRecord } = entry;
  const reverse = reverseOf(action);
  if (action.undoneBy !== undefined) return { refused: `it has already been undone, by action ${action.undoneBy}` };
  if (action.undoes !== undefined) return { refused: 'it is itself an undo; bilge reclaim makes the change again' };
  if (action.outcome === 'failed') return { refused: 'it failed, so it is not known to have changed anything' };
  if (action.outcome !== 'done') return { refused: 'it changed nothing' };
  if (!reverse) return { refused: 'what it removed or changed cannot be put back' };
  if (witness === 'journal')
    return hasRecord ? { reverse } : { refused: 'the journal does not have the body of what it changed' };
  if (entry.isUnstamped && reverse.markedBy !== 'node')
    return { refused: `it was recorded without an id, so only the ${witness}'s own journal can lead back to it` };
  if (reverse.markedBy === witness) return { reverse };
  if (witness === 'node' && reverse.action.changes === 'node') return { reverse, node: action.node };
  return { refused: `its body is only in the ${witness}'s own journal, and bilge changes nothing on a report's word` };
}
