import { groupBy } from '../../../core/collections.ts';
import { messageOf } from '../../../core/errors.ts';
import { listed } from '../../../core/prose.ts';
import { readCountsAndSizes, type ObjectSizes } from '../../objects/counts.ts';
import { assumedQuota, isEvents } from '../../objects/database.ts';
import { discoverKinds } from '../../objects/discover.ts';
import { listMakers, type MakerListing } from '../../objects/list-makers.ts';
import { countOf, type Maker } from '../../objects/maker.ts';
import { failureCodeOf } from '../../read.ts';
import type { ReadContext } from '../../source.ts';
import type { Detail, Entry, Ledger } from '../ledger.ts';
import { withinBudget } from './budget.ts';

interface Stock {
  resource: string;
  count: number;
  listing?: MakerListing & { kind: string; meanMetadataBytes: number };
}

/** What a maker is called at one level of detail, if it has that level. */
type Level = (maker: Maker) => Pick<Detail, 'kind' | 'name'> | undefined;

const MOST_KINDS = 20;
const MOST_PARTS = 10;
/** Only to choose which kinds to list, where nothing tells their size. */
const USUAL_BYTES = 1024;

export async function readDatabaseLedgers(context: ReadContext): Promise<Ledger[]> {
  const { api, ledgers: wish = {}, signal } = context;
  const { counts, databaseBytes, ...sizes } = await readCountsAndSizes(api(), signal);
  const stocks = Object.entries(counts)
    // A count can be a minute old, so a kind that is being made is looked at even if it had none.
    .filter(
      ([resource, count]) =>
        (count > 0 || resource in sizes.sent) && (!isEvents(resource) || resource === 'events' || !counts.events),
    )
    .map(([resource, count]): Stock => ({ resource, count }));
  const headOf = (used: number): Omit<Ledger, 'entries'> => ({
    resource: 'database',
    name: 'etcd',
    unit: 'bytes',
    used,
    limit: wish.databaseQuota || (assumedQuota(used) ?? used),
  });
  const estimate = (): number => stocks.reduce((sum, stock) => sum + stock.count * (meanOf(stock, sizes) ?? 0), 0);
  const head = headOf(databaseBytes ?? Math.round(estimate()));
  if (wish.only?.(head) === false) return [];
  if (wish.totalsOnly) return [{ ...head, entries: [] }];

  const weightOf = (stock: Stock): number => (stock.count || 1) * (meanOf(stock, sizes) ?? USUAL_BYTES);
  const largest = stocks.sort((a, b) => weightOf(b) - weightOf(a)).slice(0, MOST_KINDS);
  const { refused, isPartial } = await withinBudget(context, (signal) => addListings(largest, { ...context, signal }));
  const used = databaseBytes ?? Math.round(estimate());
  // Estimates can overshoot, as when Events have a database of their own.
  const scale = Math.min(1, used / (estimate() || 1));
  const basis = [
    describeEstimates(stocks, sizes),
    scale < 0.99 && "the estimates were scaled down to the database's size",
    "a kind's bytes are shared out by count",
    databaseBytes === undefined
      ? "the API server does not tell the database's size"
      : 'the rest is old revisions and free pages, or the error of the estimates',
    !wish.databaseQuota && (assumedQuota(used) ? 'the quota is assumed' : 'the quota is unknown'),
    refused.length > 0 && `not allowed to list ${listed(refused)}, so their makers are unknown`,
    ...largest.map(
      ({ resource, listing }) => listing?.isSample === true && `only the first of the ${resource} were listed`,
    ),
  ];
  const entries = stocks.map((stock) => entryOf(stock, (meanOf(stock, sizes) ?? 0) * scale));
  return [{ ...headOf(used), basis: basis.filter(Boolean).join('; '), entries, isPartial: isPartial || undefined }];
}

/** One kind at a time, and none after a fault: this is asked when the API server is already unwell. */
async function addListings(
  stocks: Stock[],
  { api, namespace, ledgers, signal, note }: ReadContext,
): Promise<{ refused: string[]; isPartial: boolean }> {
  const refused: string[] = [];
  try {
    const { kinds } = await discoverKinds(api(), signal);
    for (const [done, stock] of stocks.entries()) {
      const kind = kinds.find(({ resource }) => resource === stock.resource);
      if (!kind || (namespace !== undefined && !kind.namespaced)) continue;
      ledgers?.progress?.(`Listing ${stock.resource}`, { done, total: stocks.length, unit: 'kinds', isUneven: true });
      let [bytes, seen] = [0, 0];
      const onEach = (metadata: object): void => {
        bytes += JSON.stringify(metadata).length;
        seen++;
      };
      try {
        const listing = await listMakers(api(), kind, { namespace, count: stock.count, signal, onEach });
        stock.listing = { ...listing, kind: kind.kind, meanMetadataBytes: bytes / (seen || 1) };
        // The API server's count can be a minute old.
        stock.count =
          namespace === undefined && !listing.isSample ? listing.listed : Math.max(stock.count, listing.listed);
      } catch (error) {
        if (failureCodeOf(error) !== 'forbidden') throw error;
        refused.push(stock.resource);
      }
    }
    return { refused, isPartial: false };
  } catch (error) {
    if (!signal.aborted) note(`no more kinds were listed after a fault: ${messageOf(error)}`, error);
    return { refused, isPartial: true };
  } finally {
    if (refused.length > 0) note(`not allowed to list ${listed(refused, 5)}`);
  }
}

function meanOf({ resource, listing }: Stock, { stored, sent }: ObjectSizes): number | undefined {
  return stored[resource] ?? (Math.max(sent[resource] ?? 0, listing?.meanMetadataBytes ?? 0) || undefined);
}

function describeEstimates(stocks: Stock[], { stored }: ObjectSizes): string {
  const rough = 'by the size of their metadata, or of those lately created if that is more';
  const others = stocks.filter(({ resource }) => stored[resource] === undefined).map(({ resource }) => resource);
  if (others.length === stocks.length) return `the API server does not estimate sizes, so objects are counted ${rough}`;
  return `bytes are the API server's estimates${others.length > 0 ? `, but ${listed(others)} are counted ${rough}` : ''}`;
}

function entryOf({ resource, count, listing }: Stock, mean: number): Entry {
  const share = (objects: number): Pick<Detail, 'amount' | 'count'> => ({
    amount: Math.floor(objects * mean),
    count: objects,
  });

  function detailsOf(makers: Maker[], [level, ...deeper]: Level[]): Detail[] | undefined {
    if (!level) return undefined;
    const details = [...groupBy(makers, (maker) => JSON.stringify(level(maker) ?? {})).values()].flatMap((alike) => {
      const subject = alike[0] && level(alike[0]);
      const parts = detailsOf(alike, deeper);
      return subject ? { ...subject, ...share(countOf(alike)), parts } : (parts ?? []);
    });
    return details.length > 0
      ? details.sort((a, b) => (b.count ?? 0) - (a.count ?? 0)).slice(0, MOST_PARTS)
      : undefined;
  }

  const parts = listing && detailsOf(listing.makers, levelsOf(listing.kind));
  return { owner: { kind: 'Resource', name: resource }, use: 'objects', ...share(count), parts };
}

function levelsOf(kind: string): Level[] {
  return [
    ({ namespace }) => (namespace === undefined ? undefined : { kind: 'Namespace', name: namespace }),
    ({ owner, release, manager, merged }) => {
      if (owner) return { kind: owner.kind, name: merged ? '*' : owner.name };
      if (release !== undefined) return { kind: 'Release', name: merged ? '*' : release };
      return manager === undefined ? undefined : { kind: 'Manager', name: manager };
    },
    ({ owner, release, pattern }) => (owner || release !== undefined ? undefined : { kind, name: pattern }),
  ];
}
