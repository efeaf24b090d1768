import type { Access } from './access.ts';
import { NotFound, readLines, readObject } from './answers.ts';
import {
  listBy,
  type GetOptions,
  type KubeApi,
  type ListOptions,
  type RequestOptions,
  type SendOptions,
  type TableOptions,
  type WriteMethod,
} from './api.ts';
import { serverUrl } from './http/transport.ts';
import { acceptHeader, readList, readTable, type VersionedListOptions } from './listing.ts';
import { Session } from './session.ts';
import type { Timing } from './timing.ts';
import { readWatch, type Watcher, type WatchOptions } from './watching.ts';

const ACCEPT_AGGREGATED = [
  ...['v2', 'v2beta1'].map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`),
  'application/json',
].join();

export class Client implements KubeApi {
  readonly context: string | undefined;
  readonly server: string;
  readonly namespace: string;
  readonly timing: Timing;
  readonly #session: Session;

  constructor(access: Access, timing: Timing) {
    this.context = access.context;
    this.server = serverUrl(access.route);
    this.namespace = access.namespace;
    this.timing = timing;
    this.#session = new Session(access, timing);
  }

  async get<Body>(path: string, options: GetOptions = {}): Promise<Body | undefined> {
    const form = options.metadataOnly ? 'PartialObjectMetadata' : undefined;
    const headers = { accept: options.aggregated ? ACCEPT_AGGREGATED : acceptHeader(form) };
    try {
      return (await this.#session.request({ method: 'GET', path, headers }, readObject, options)) as Body;
    } catch (error) {
      if (error instanceof NotFound) return undefined;
      throw error;
    }
  }

  list<Item, Kept>(path: string, options: ListOptions, trim: (item: Item) => Kept | undefined): Promise<Kept[]> {
    return listBy(this.fold.bind(this))(path, options, trim);
  }

  async fold<Item, Tally>(
    path: string,
    options: ListOptions,
    start: () => Tally,
    add: (tally: Tally, item: Item) => void,
  ): Promise<Tally> {
    let tally!: Tally;
    const begin = (): ((item: unknown) => void) => {
      tally = start();
      return (item) => add(tally, item as Item);
    };
    await readList(this.#session, path, options, begin, this.timing);
    return tally;
  }

  table<Tally>(
    path: string,
    options: TableOptions,
    start: () => Tally,
    add: (tally: Tally, cells: string[]) => void,
  ): Promise<Tally | undefined> {
    return readTable(this.#session, path, options, start, add);
  }

  /** Streams a whole list, and resolves to the version from which a watch carries it on. */
  async listForWatch(
    path: string,
    options: VersionedListOptions,
    start: () => (item: unknown) => void,
  ): Promise<string> {
    const version = await readList(this.#session, path, options, start, this.timing);
    if (!version) throw new Error(`the list ${path} has no resourceVersion, so it cannot be watched`);
    return version;
  }

  /** One watch, to its end. `silent` is a connection on which nothing came for too long, which may only be quiet. */
  watch(path: string, options: WatchOptions, watcher: Watcher): Promise<'ended' | 'silent'> {
    return readWatch(this.#session, path, options, watcher, this.timing.silenceMs);
  }

  lines(path: string, isWanted: (line: string) => boolean, options: RequestOptions = {}): Promise<string[]> {
    const request = { method: 'GET', path, headers: { accept: 'text/plain' } } as const;
    return this.#session.request(request, (response) => readLines(response, isWanted), options);
  }

  async send<Body>(method: WriteMethod, path: string, body: unknown, options: SendOptions = {}): Promise<Body> {
    const patchType = `application/${options.strategic ? 'strategic-' : ''}merge-patch+json`;
    const headers = {
      accept: 'application/json',
      'content-type': method === 'PATCH' ? patchType : 'application/json',
    };
    const request = {
      method,
      path: options.dryRun ? `${path}?dryRun=All` : path,
      headers,
      body: body === undefined ? undefined : Buffer.from(JSON.stringify(body)),
    };
    return (await this.#session.request(request, readObject, options)) as Body;
  }

  serverTime(): number | undefined {
    return this.#session.clock.latest();
  }

  close(): Promise<void> {
    this.#session.close();
    return Promise.resolve();
  }
}
