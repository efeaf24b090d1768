// Merges this machine's journals with what the agents and the controller have published.
import { groupBy } from '../../core/collections.ts';
import type { ClusterName } from '../../core/past.ts';
import { counted, listed } from '../../core/prose.ts';
import type { SourceStatus } from '../../core/report.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import type { Entry } from './entry.ts';
import type { Gap } from './journal-files.ts';
import { readJournals, type JournalQuery } from './journal.ts';
import { readAgentsPast, readControllersPast, type Published } from './published.ts';

export interface Past {
  /** The oldest first. Some that the query does not want may be among them. */
  entries: Entry[];
  sources: SourceStatus[];
}

interface PastQuery extends JournalQuery {
  /** Only this node's report is read. */
  node?: string;
}

/** A daemon of the first release dated an action when its round was published. */
const LONGEST_ROUND_MS = 3_600_000;

export async function readPast(
  query: PastQuery,
  api: KubeApi | undefined,
  cluster: ClusterName | undefined,
  signal: AbortSignal,
): Promise<Past> {
  // An undo must be known of even where it is not shown.
  const isWanted = (entry: Entry): boolean => query.isWanted(entry) || entry.action.undoes !== undefined;
  const [own, ...published] = await Promise.all([
    readJournals({ ...query, isWanted }, signal),
    ...(api ? [readAgentsPast(api, query.node, signal)] : []),
    ...(api && query.node === undefined ? [readControllersPast(api, signal)] : []),
  ]);
  const journalled = own.entries.filter(({ witness }) => witness === 'journal');
  const hearsay = [
    ...own.entries.filter(({ witness }) => witness !== 'journal'),
    ...published.flatMap(({ entries }) => entries.map((entry) => ({ ...entry, cluster }))),
  ];
  const entries = [...journalled, ...withoutTwins(hearsay, journalled)];
  markUndone(entries);
  return {
    entries: entries
      .map((entry) => ({ entry, at: Date.parse(entry.action.at) }))
      .sort((a, b) => a.at - b.at)
      .map(({ entry }) => entry),
    sources: [...journalSources(own.gaps), ...published.map((each) => withUnlisted(each, entries))],
  };
}

/** An agent's action is in its node's journal too, which has more of it. */
function withoutTwins(hearsay: Entry[], journalled: Entry[]): Entry[] {
  const keyOf = ({ isUnstamped, action: { id, finding, action, target, outcome } }: Entry): string =>
    isUnstamped ? [finding, action, target, outcome].join('\n') : `${id} ${action}`;
  const known = groupBy(journalled, keyOf);
  return hearsay.filter((told) => {
    const twins = known.get(keyOf(told)) ?? [];
    if (!told.isUnstamped) return twins.length === 0;
    const index = twins.findIndex(({ endedAt }) => Math.abs(told.endedAt - endedAt) < LONGEST_ROUND_MS);
    const [twin] = index < 0 ? [] : twins.splice(index, 1);
    if (twin) Object.assign(twin.action, { by: told.action.by, node: told.action.node });
    return !twin;
  });
}

/** A node can have undone only what was done on it. */
function markUndone(entries: Entry[]): void {
  const undos = entries.filter(({ action }) => action.undoes !== undefined && action.outcome === 'done');
  const byUndone = groupBy(undos, ({ action }) => action.undoes);
  for (const { action } of entries) {
    const undo = byUndone
      .get(action.id)
      ?.find((each) => each.witness === 'journal' || each.action.node === action.node);
    action.undoneBy = undo?.action.id;
  }
}

function journalSources(gaps: Gap[]): SourceStatus[] {
  if (gaps.length === 0) return [{ name: 'journal', status: 'ok' }];
  return [...groupBy(gaps, ({ code }) => code)].map(([code, alike]) => ({
    name: 'journal',
    status: code === undefined ? 'ok' : 'failed',
    code,
    detail: listed(alike.map(({ detail }) => detail)),
  }));
}

/** A report object has room for only the latest, but counts them all. */
function withUnlisted({ source, totals, entries: own }: Published, all: Entry[]): SourceStatus {
  const by = own[0]?.action.by;
  const tried = all.filter(({ action }) => action.by === by && ['done', 'failed'].includes(action.outcome));
  const listedBy = groupBy(tried, ({ action }) => action.node);
  const unlisted = [...totals]
    .map(([node, total]) => ({ node, count: total - (listedBy.get(node)?.length ?? 0) }))
    .filter(({ count }) => count > 0);
  if (unlisted.length === 0) return source;
  const count = unlisted.reduce((sum, each) => sum + each.count, 0);
  const nodes = unlisted.flatMap(({ node }) => node ?? []);
  const where = nodes.length > 0 ? `run bilge history on ${listed(nodes)}` : "the controller's log has them";
  const detail = `${counted(count, 'earlier action')} no longer listed; ${where}`;
  return { ...source, detail: source.detail === undefined ? detail : `${source.detail}; ${detail}` };
}
