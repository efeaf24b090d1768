// A closer look at what the census found. In a cluster with no suspect it asks for nothing.
import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import type { Kind, ObjectCensus } from '../../evidence/objects/census.ts';
import type { ObjectCounts } from '../../evidence/objects/counts.ts';
import { listMakers } from '../../evidence/objects/list-makers.ts';
import { countOf, type Maker } from '../../evidence/objects/maker.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { usualCount } from './piles.ts';
import { readWithoutRecords } from './read-records.ts';
import {
  FEWEST_OBJECTS,
  LIVE_THINGS,
  mayFlood,
  stockOf,
  type History,
  type MakerDetails,
  type OwnerParts,
  type Stock,
} from './stock.ts';

interface ApiDeployment extends ApiObject {
  spec?: { revisionHistoryLimit?: number };
  status?: { collisionCount?: number };
}

const EVENTS: Kind = { apiVersion: 'v1', kind: 'Event', resource: 'events', namespaced: true };
/** Below the first, Events are no flood by the usual thresholds. */
const [FEWEST_EVENTS, EVENTS_A_POD] = [10_000, 100];
/** With fewer, a maker is not worth a count of its namespace's pods. */
const FEWEST_SUSPECT = 500;
/** With fewer, a kind is no flood by the usual thresholds, whoever makes it. */
const FEWEST_OF_A_KIND = 10_000;
const MOST_LOOKED_AT = 10;
const IN_TURN = { concurrency: 2 };

export async function readMakerDetails(
  context: ReadContext,
  parts: { objects: ObjectCensus & OwnerParts['objects']; 'object-counts'?: ObjectCounts },
): Promise<MakerDetails> {
  const counted = parts['object-counts']?.counts;
  const sampled = await sampleLargeKinds(parts.objects, counted ?? {}, context);
  const suspects = [...(parts.objects.made ?? []), ...sampled].map((stock) =>
    stock.makers.filter((maker) => mayFlood(stock, maker)),
  );
  const series = suspects.map((makers) => makers.filter(({ naming }) => naming !== 'revision'));
  const hasSeries = series.some((makers) => countOf(makers) >= FEWEST_SUSPECT);
  const counts = { ...(counted ?? (hasSeries ? await countLiveThings(context) : {})) };
  // The API server's counts can be a minute old.
  for (const { resource, count } of counted ? (parts.objects.made ?? []) : [])
    counts[resource] = Math.max(counts[resource] ?? 0, count);

  const namespaces = new Set(largest(series.flat(), FEWEST_SUSPECT).flatMap(({ namespace }) => namespace ?? []));
  const podsIn = await pMap(
    namespaces,
    async (namespace) => (await count('pods', namespace, context)).map((count) => ({ namespace, count })),
    IN_TURN,
  );
  const deployments = suspects
    .flat()
    .filter(({ owner }) => owner?.apiVersion === 'apps/v1' && owner.kind === 'Deployment');
  const histories = await pMap(largest(deployments, FEWEST_OBJECTS), (maker) => historyOf(maker, context), IN_TURN);
  const namespaceMakers = parts.objects.made?.find(({ resource }) => resource === 'namespaces')?.makers ?? [];
  const isGenerating = countOf(namespaceMakers.filter(({ naming }) => naming === 'generated')) >= FEWEST_OBJECTS;
  const live = { counts, podsIn: podsIn.flat() };
  const excessive = (parts.objects.made ?? []).filter((stock) => looksExcessive(stock, live));
  return {
    sampled,
    withoutRecords: await readWithoutRecords(excessive, parts.objects, context),
    pendingIn: isGenerating ? await readPending(context) : undefined,
    counts: Object.fromEntries(Object.entries(counts).filter(([resource]) => LIVE_THINGS.includes(resource))),
    podsIn: live.podsIn,
    histories: histories.flat(),
  };
}

function looksExcessive(stock: Stock, live: Pick<MakerDetails, 'counts' | 'podsIn'>): boolean {
  const exceeds = (count: number, namespace?: string): boolean =>
    count >= FEWEST_SUSPECT && count > usualCount(stock, namespace, live);
  const series = stock.makers.filter((maker) => mayFlood(stock, maker) && maker.naming !== 'revision');
  return (
    exceeds(countOf(series)) ||
    series.some(({ count, namespace }) => exceeds(count, namespace)) ||
    (stock.count >= FEWEST_OF_A_KIND && exceeds(stock.count))
  );
}

function largest(makers: Maker[], fewest: number): Maker[] {
  return makers
    .filter(({ count }) => count >= fewest)
    .sort((a, b) => b.count - a.count)
    .slice(0, MOST_LOOKED_AT);
}

async function sampleLargeKinds(
  { unlisted }: ObjectCensus,
  counts: Record<string, number>,
  { api, signal, note }: ReadContext,
): Promise<Stock[]> {
  const hasEvents = (counts.events ?? 0) >= Math.max(FEWEST_EVENTS, (counts.pods ?? 0) * EVENTS_A_POD);
  const stocks: Stock[] = [];
  for (const { apiVersion, kind, resource, namespaced } of [
    ...unlisted.filter(({ code }) => code === 'too-many'),
    ...(hasEvents ? [EVENTS] : []),
  ]) {
    const large = { apiVersion, kind, resource, namespaced };
    try {
      const { makers, isSample } = await listMakers(api(), large, { count: counts[resource] ?? 0, signal });
      stocks.push({ ...stockOf(large, makers), isSample });
    } catch (error) {
      signal.throwIfAborted();
      note(`who makes the ${resource} is unknown: ${messageOf(error)}`, error);
    }
  }
  return stocks;
}

async function countLiveThings(context: ReadContext): Promise<Record<string, number>> {
  const entries = await pMap(
    LIVE_THINGS,
    async (plural) => (await count(plural, undefined, context)).map((total) => [plural, total] as const),
    IN_TURN,
  );
  return Object.fromEntries(entries.flat());
}

/** Empty if they cannot be listed. */
async function count(plural: string, namespace: string | undefined, context: ReadContext): Promise<number[]> {
  const { api, signal, note } = context;
  const path = resourcePath('v1', plural, namespace);
  const start = (): { total: number } => ({ total: 0 });
  const add = (tally: { total: number }): void => {
    tally.total++;
  };
  try {
    const rows = await api().table?.(path, { columns: ['Name'], signal }, start, add);
    return [(rows ?? (await api().fold(path, { metadataOnly: true, signal }, start, add))).total];
  } catch (error) {
    signal.throwIfAborted();
    note(`cannot tell whether some objects are in proportion to the ${plural}: ${messageOf(error)}`, error);
    return [];
  }
}

async function readPending({ api, signal, note }: ReadContext): Promise<MakerDetails['pendingIn']> {
  try {
    const oldest = await api().fold(
      resourcePath('v1', 'pods'),
      { fieldSelector: 'status.phase=Pending', metadataOnly: true, signal },
      () => new Map<string, number>(),
      (times, { metadata: { namespace = '', creationTimestamp } }: ApiObject) =>
        times.set(namespace, Math.min(times.get(namespace) ?? Infinity, Date.parse(creationTimestamp))),
    );
    return [...oldest].map(([namespace, since]) => ({ namespace, since }));
  } catch (error) {
    signal.throwIfAborted();
    note(`cannot tell whether the generated namespaces are in use: ${messageOf(error)}`, error);
    return undefined;
  }
}

async function historyOf({ namespace, owner }: Maker, { api, signal }: ReadContext): Promise<History[]> {
  try {
    const body = await api().get<ApiDeployment>(resourcePath('apps/v1', 'deployments', namespace, owner?.name), {
      signal,
    });
    if (!body) return [];
    return [
      { uid: body.metadata.uid, limit: body.spec?.revisionHistoryLimit, collisions: body.status?.collisionCount },
    ];
  } catch {
    // The Deployment only sharpens the cause.
    return [];
  }
}
