import { cutShort, notUnderstood } from './answers.ts';
import { ApiError, type ListOptions, type TableOptions } from './api.ts';
import { ConnectionFailure } from './http/failures.ts';
import type { Response } from './http/transport.ts';
import { ListSplitter, MalformedList, type Envelope, type Splitter } from './list-splitter.ts';
import { MetadataSplitter } from './metadata-splitter.ts';
import type { Session } from './session.ts';
import type { Timing } from './timing.ts';

const PAGE_SIZE = 500;
const MOST_RESTARTS = 3;
const NEAR_THE_LIMIT = 0.75;
const ACCEPT_TABLE = 'application/json;as=Table;g=meta.k8s.io;v=v1,application/json';
const PROTOBUF = 'application/vnd.kubernetes.protobuf';
const NOT_OFFERED = [400, 406, 415];

export interface VersionedListOptions extends ListOptions {
  /** The oldest resourceVersion that the cache may answer with. */
  notOlderThan?: string;
}

type Position = NonNullable<Envelope['metadata']>;

/** Only a new start can give a whole list: items have gone to the caller, and the rest of them cannot be had. */
class Interrupted extends Error {}

interface TableHead extends Envelope {
  kind?: string;
  columnDefinitions?: ({ name?: string } | null)[];
}

/** `start` begins a pass over the list, and gives what takes that pass's items. Resolves to the list's version. */
export async function readList(
  session: Session,
  path: string,
  options: VersionedListOptions,
  start: () => (item: unknown) => void,
  { silenceMs }: Timing,
): Promise<string | undefined> {
  for (let restarts = 0, { consistent } = options; ; restarts++) {
    const startedAt = performance.now();
    try {
      return await readPages(session, path, { ...options, consistent }, start());
    } catch (error) {
      const hasExpired = error instanceof ApiError && error.status === 410;
      if (restarts === MOST_RESTARTS || !(hasExpired || error instanceof Interrupted)) throw error;
      // The server gives a request a minute, and its cache does not page: a list that takes longer never comes whole.
      consistent ||= performance.now() - startedAt > silenceMs * NEAR_THE_LIMIT;
    }
  }
}

export function acceptHeader(metadataKind: string | undefined): string {
  const metadata = metadataKind && `application/json;as=${metadataKind};g=meta.k8s.io;v=v1`;
  return metadata ? `${metadata},application/json` : 'application/json';
}

async function readPages(
  session: Session,
  path: string,
  options: VersionedListOptions,
  take: (item: unknown) => void,
): Promise<string | undefined> {
  const { metadataOnly, brief } = options;
  const json = acceptHeader(metadataOnly ? 'PartialObjectMetadataList' : undefined);
  // A server that cannot cut Secrets down to their metadata must refuse, and not send their data instead.
  const accept = path.endsWith('/secrets') ? json.replace(/,.*/, '') : json;
  const binary = brief && metadataOnly ? `${PROTOBUF};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,` : '';
  const headers = { accept: binary + accept };
  const read = (response: Response, where: string): Promise<Position> => {
    const isBinary = binary && response.headers['content-type']?.startsWith(PROTOBUF);
    return readPage(response, isBinary ? new MetadataSplitter() : new ListSplitter(), where, take);
  };
  for (let token = ''; ;) {
    const request = { method: 'GET', path: pagePath(path, options, token), headers };
    const { continue: next, resourceVersion } = await session.request(request, read, options);
    if (!next) return resourceVersion;
    if (next === token) throw new Error(`the list ${path} never ends: the server repeats its continue token`);
    token = next;
  }
}

function pagePath(path: string, options: VersionedListOptions, token: string): string {
  const { labelSelector, fieldSelector, consistent, notOlderThan } = options;
  const query = new URLSearchParams();
  if (labelSelector) query.set('labelSelector', labelSelector);
  if (fieldSelector) query.set('fieldSelector', fieldSelector);
  if (consistent) query.set('limit', String(PAGE_SIZE));
  if (token) query.set('continue', token);
  else if (!consistent) query.set('resourceVersion', notOlderThan ?? '0');
  if (!token && !consistent && notOlderThan) query.set('resourceVersionMatch', 'NotOlderThan');
  return `${path}${path.includes('?') ? '&' : '?'}${query.toString()}`;
}

async function readPage(
  { body }: Response,
  splitter: Splitter,
  where: string,
  take: (item: unknown) => void,
): Promise<Position> {
  let taken = 0;
  try {
    for await (const chunk of body) {
      const items = splitter.push(chunk);
      taken += items.length;
      for (const item of items) take(item);
    }
    const envelope = splitter.end();
    if (!envelope) throw cutShort(where);
    return envelope.metadata ?? {};
  } catch (error) {
    if (error instanceof MalformedList) throw notUnderstood(where);
    throw taken > 0 && error instanceof ConnectionFailure && error.transient ? new Interrupted(error.message) : error;
  }
}

export async function readTable<Tally>(
  session: Session,
  path: string,
  { labelSelector, fieldSelector, columns, signal, throttle }: TableOptions,
  start: () => Tally,
  add: (tally: Tally, cells: string[]) => void,
): Promise<Tally | undefined> {
  // The cache ignores a limit. A server without one heeds it, and would go through all of etcd for each narrow list.
  const query = new URLSearchParams({ resourceVersion: '0', limit: '1', includeObject: 'None' });
  if (labelSelector) query.set('labelSelector', labelSelector);
  if (fieldSelector) query.set('fieldSelector', fieldSelector);

  async function read({ body }: Response, where: string): Promise<Tally | undefined> {
    const splitter = new ListSplitter('rows');
    const tally = start();
    let places: number[] | undefined;
    for await (const chunk of body) {
      for (const row of splitter.push(chunk)) {
        places ??= placesOf(columns, splitter.head());
        const cells = (row as { cells?: unknown } | null)?.cells;
        if (!places || !Array.isArray(cells) || places.some((place) => place >= cells.length)) return undefined;
        const wanted = places.map((place) => String(cells[place]));
        add(tally, wanted);
      }
    }
    const envelope = splitter.end();
    if (!envelope) throw cutShort(where);
    return placesOf(columns, envelope) && tally;
  }

  try {
    const request = { method: 'GET', path: `${path}?${query.toString()}`, headers: { accept: ACCEPT_TABLE } };
    return await session.request(request, read, { signal, throttle });
  } catch (error) {
    if (error instanceof MalformedList || (error instanceof ApiError && NOT_OFFERED.includes(error.status)))
      return undefined;
    throw error;
  }
}

function placesOf(columns: readonly string[], head: unknown): number[] | undefined {
  const { kind, metadata, columnDefinitions } = (head ?? {}) as TableHead;
  if (kind !== 'Table' || metadata?.continue || !Array.isArray(columnDefinitions)) return undefined;
  const places = columns.map((column) => columnDefinitions.findIndex((each) => each?.name === column));
  return places.includes(-1) ? undefined : places;
}
