// Reads the ledgers of a live node or cluster.
import { formatDuration } from '../../core/duration.ts';
import type { Settings } from '../../core/settings.ts';
import { ledgerKey } from '../../evidence/accounts/account.ts';
import { evictionThresholds, nodePods, runtime, signals } from '../../evidence/index.ts';
import {
  ledgersIn,
  NODE_LEDGERS,
  ONLY_FOR_ACCOUNTS,
  summaryPods,
  CLUSTER_LEDGERS,
  type LedgerSource,
} from '../../evidence/ledgers/index.ts';
import type { LedgerWish } from '../../evidence/ledgers/ledger.ts';
import { readSnapshot, sourceProgress } from '../../evidence/read.ts';
import type { Origin, Snapshot } from '../../evidence/snapshot.ts';
import { allAlreadyRead, type Source } from '../../evidence/source.ts';
import { rules } from '../../leaks/index.ts';
import { pause } from '../../platform/abort.ts';
import type { Inspection } from '../inspection.ts';
import type { WhyFlags } from '../options.ts';
import { ledgerSourcesFor, nearestOf, type Books } from './books.ts';

export type Reach = Omit<Inspection, 'observe'> & { settings?: Settings };

const SNAPSHOT_BUDGET_MS = 30_000;

export async function readBooks({ resource, watch, node }: WhyFlags, origin: Origin, reach: Reach): Promise<Books> {
  const { stop, progress } = reach;
  const read = (sources: LedgerSource[], wish: LedgerWish): Promise<Snapshot> =>
    readLedgers(withContext(sources, wish), { ...wish, nodes: node === undefined ? undefined : [node] }, origin, reach);
  let sources = ledgerSourcesFor(resource, origin.scopes).filter(
    (source) => node === undefined || source !== CLUSTER_LEDGERS.database,
  );
  let isShown: Books['isShown'] = (ledger) => ledger.resource === resource;
  let survey: Snapshot | undefined;
  const notes: string[] = [];

  if (resource === undefined) {
    progress('Looking for the nearest limit');
    const totals = (survey = await read(sources, { totalsOnly: true }));
    const { nearest, notes: runnersUp } = nearestOf(ledgersIn(totals, sources), totals);
    isShown = (ledger) => nearest !== undefined && ledgerKey(ledger) === ledgerKey(nearest);
    sources = sources.filter((source) => ledgersIn(totals, [source]).some(isShown));
    notes.push(...runnersUp);
  }

  progress('Counting');
  let snapshot = await read(sources, { only: isShown, progress });
  let earlier: Snapshot | undefined;
  if (watch !== undefined && !stop.aborted) {
    progress(`Waiting ${formatDuration(watch)} to count again`, { until: performance.now() + watch });
    await pause(watch, stop);
    const second = reach.stop.aborted ? undefined : await read(sources, { only: isShown, progress });
    // A whole count tells more than one that was cut short.
    if (second && !reach.stop.aborted) [earlier, snapshot] = [snapshot, second];
  }

  // A limit that could not be read may be nearer than the one that is shown.
  const unread = survey?.sources.filter(
    ({ name, status }) => status === 'failed' && !snapshot.sources.some((other) => other.name === name),
  );
  return {
    snapshot: { ...snapshot, sources: [...snapshot.sources, ...(unread ?? [])] },
    earlier,
    sources,
    isShown,
    notes: [...notes, ...reach.notes()],
    stopped: stop.aborted,
  };
}

/** The snapshot, with every ledger that its scopes have. One namespace's says nothing of the others, so it gets none. */
export async function withLedgers(snapshot: Snapshot, reach: Reach): Promise<Snapshot> {
  const { origin } = snapshot;
  if (origin.namespace !== undefined) return snapshot;
  const wish = { budgetMs: SNAPSHOT_BUDGET_MS, progress: reach.progress };
  const ledgers = ledgerSourcesFor(undefined, origin.scopes);
  const wanted = [...ledgers, ...(ledgers.includes(CLUSTER_LEDGERS.summary) ? [summaryPods] : [])];
  const { sources, parts } = await readLedgers(wanted, wish, origin, reach, allAlreadyRead(snapshot.parts));
  const isNew = (name: string): boolean =>
    ONLY_FOR_ACCOUNTS.some((source) => source.name === name) && !snapshot.sources.some((other) => other.name === name);
  return {
    ...snapshot,
    sources: [...snapshot.sources, ...sources.filter(({ name }) => isNew(name))],
    parts: { ...snapshot.parts, ...Object.fromEntries(Object.entries(parts).filter(([name]) => isNew(name))) },
  };
}

/** With what names their pods, and tells where the kubelet evicts. */
function withContext(sources: LedgerSource[], { totalsOnly }: LedgerWish): Source[] {
  const isOnNode = Object.values(NODE_LEDGERS).some((source) => sources.includes(source));
  const isFromAfar = sources.includes(CLUSTER_LEDGERS.summary) && !totalsOnly;
  return [
    ...sources,
    ...(isOnNode ? [signals, evictionThresholds, nodePods, runtime] : []),
    ...(isFromAfar ? [summaryPods] : []),
  ];
}

function readLedgers(
  wanted: Source[],
  wish: LedgerWish,
  origin: Origin,
  reach: Reach,
  standIns?: Source[],
): Promise<Snapshot> {
  const { api, host, now, stop: signal, settings } = reach;
  const ledgers = rules.reduce(
    (all, { id, tellsLedgers }) => ({ ...all, ...tellsLedgers?.(settings?.rules[id]?.thresholds ?? {}) }),
    wish,
  );
  const onSources = sourceProgress('Reading', reach.progress);
  return readSnapshot(wanted, { api, host, now, signal, consistent: false, ledgers, onSources }, origin, standIns);
}
