// Scanners, policy engines and the like keep a record of each workload by design. A kind that looks out of proportion
// is listed again, to set aside the objects that stand for something that exists.
import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import { pluralOf, type Kind, type ObjectCensus } from '../../evidence/objects/census.ts';
import { MakerTally, type MakerMetadata } from '../../evidence/objects/maker-tally.ts';
import { ownerOf } from '../../evidence/objects/names.ts';
import { failureCodeOf } from '../../evidence/read.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { FEWEST_OBJECTS, stockOf, type Stock } from './stock.ts';

type Listed = Pick<Kind, 'apiVersion' | 'resource'>;

interface LiveThing {
  keys: string[];
  ownerKind?: string;
}

const LIVE_KINDS: Listed[] = Object.entries({
  v1: ['pods', 'services', 'nodes'],
  'apps/v1': ['deployments.apps', 'replicasets.apps', 'statefulsets.apps', 'daemonsets.apps'],
  'batch/v1': ['jobs.batch', 'cronjobs.batch'],
}).flatMap(([apiVersion, resources]) => resources.map((resource) => ({ apiVersion, resource })));
/** A scanner has one for each container. */
const RECORDS_EACH = 5;
const LEASES = 'leases.coordination.k8s.io';
const RENEWED_MS = 10 * 60_000;

/** Of the kinds that have many records: their other objects. What cannot be listed explains nothing. */
export async function readWithoutRecords(
  stocks: Stock[],
  { unlisted }: ObjectCensus,
  context: ReadContext,
): Promise<Stock[]> {
  // A leaked Deployment and its leaked Service would explain each other.
  const suspects = stocks.filter(({ resource }) => !LIVE_KINDS.some((kind) => kind.resource === resource));
  if (suspects.length === 0) return [];
  const kinds = LIVE_KINDS.filter(({ resource }) => !unlisted.some((kind) => kind.resource === resource));
  const live = (await pMap(kinds, (kind) => readLiveThings(kind, context), { concurrency: 2 })).flat();
  const worthListing = suspects.filter(
    ({ resource }) => resource === LEASES || live.length * RECORDS_EACH >= FEWEST_OBJECTS,
  );
  return (await pMap(worthListing, (stock) => withoutRecords(stock, live, context), { concurrency: 1 })).flat();
}

async function readLiveThings(kind: Listed, context: ReadContext): Promise<LiveThing[]> {
  const add = (things: LiveThing[], metadata: MakerMetadata): void =>
    void things.push({ keys: [metadata.uid, metadata.name].map(keyOf), ownerKind: ownerOf(metadata)?.kind });
  return (await fold(kind, context, (): LiveThing[] => [], add)) ?? [];
}

async function withoutRecords(stock: Stock, live: LiveThing[], context: ReadContext): Promise<Stock[]> {
  // What a run owns is no reason for that run to stay.
  const things = live.filter(({ ownerKind }) => ownerKind !== stock.kind);
  const since = context.now() - RENEWED_MS;
  const isRenewed = ({ managedFields = [] }: MakerMetadata): boolean =>
    stock.resource === LEASES && managedFields.some(({ time = '' }) => Date.parse(time) >= since);
  const pass = await fold(
    stock,
    context,
    () => ({ claim: claimsOn(things), others: new MakerTally(stock.kind), records: 0 }),
    (tally, metadata) => {
      if (metadata.deletionTimestamp) return;
      if (isRenewed(metadata) || tally.claim(metadata)) tally.records++;
      else tally.others.add(metadata);
    },
  );
  if (!pass || pass.records < FEWEST_OBJECTS) return [];
  // Revisions are named after what lives too, and their count is judged by itself.
  const makers = [
    ...stock.makers.filter(({ naming }) => naming === 'revision'),
    ...pass.others.makers().filter(({ naming }) => naming !== 'revision'),
  ].sort((a, b) => b.count - a.count);
  return [{ ...stockOf(stock, makers), records: pass.records }];
}

/** Whether an object names a live thing that has room for one more record, by its owner, a label, or a part of its name. */
function claimsOn(things: LiveThing[]): (metadata: MakerMetadata) => boolean {
  const byKey = new Map<string, { room: number }[]>();
  for (const { keys } of things) {
    const thing = { room: RECORDS_EACH };
    for (const key of keys) if (!byKey.get(key)?.push(thing)) byKey.set(key, [thing]);
  }
  function claim(key: string): boolean {
    const alike = byKey.get(key) ?? [];
    while (alike.at(-1)?.room === 0) alike.pop();
    const thing = alike.at(-1);
    if (thing) thing.room--;
    return thing !== undefined;
  }
  return (metadata) =>
    [ownerOf(metadata)?.uid ?? '', ...Object.values(metadata.labels ?? {})].map(keyOf).some(claim) ||
    partsOf(keyOf(metadata.name)).some(claim);
}

function keyOf(text: string): string {
  return text.replace(/[._:]/g, '-');
}

/** Each run of its words, the longest first. */
function partsOf(name: string): string[] {
  const words = name.split('-');
  return words.flatMap((_, dropped) =>
    Array.from({ length: dropped + 1 }, (_, start) => words.slice(start, start + words.length - dropped).join('-')),
  );
}

async function fold<Tally>(
  kind: Listed,
  { api, namespace, signal, note }: ReadContext,
  start: () => Tally,
  add: (tally: Tally, metadata: MakerMetadata) => void,
): Promise<Tally | undefined> {
  try {
    return await api().fold(
      resourcePath(kind.apiVersion, pluralOf(kind), kind.resource === 'nodes' ? undefined : namespace),
      { metadataOnly: true, brief: true, signal },
      start,
      (tally, { metadata }: { metadata: MakerMetadata }) => add(tally, metadata),
    );
  } catch (error) {
    signal.throwIfAborted();
    // A dump names what it lacks, and the census what may not be listed.
    if (failureCodeOf(error) === 'error')
      note(`cannot tell whether some objects are records of what exists: ${messageOf(error)}`, error);
    return undefined;
  }
}
