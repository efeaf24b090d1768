import type { Throttle } from './throttle.ts';

export interface RequestOptions {
  signal?: AbortSignal;
  /** Unset: after a 429 the request waits alone, and is sent again. */
  throttle?: Throttle;
}

export interface GetOptions extends RequestOptions {
  metadataOnly?: boolean;
  /** For `/api` and `/apis`: with the kinds of every group, if the server can give them. */
  aggregated?: boolean;
}

export interface ListOptions extends RequestOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** Read the current state, in pages. Otherwise the server's cache answers, which is much cheaper and may lag. */
  consistent?: boolean;
  metadataOnly?: boolean;
  /** With `metadataOnly`: `ApiMetadata`, `generateName`, and who wrote when, will do. That costs far less. */
  brief?: boolean;
}

export interface TableOptions extends Omit<ListOptions, 'consistent' | 'metadataOnly' | 'brief'> {
  /** By name, in the order that each row's cells are wanted. */
  columns: readonly string[];
}

export type WriteMethod = 'DELETE' | 'POST' | 'PUT' | 'PATCH';

export interface SendOptions extends RequestOptions {
  /** A `PATCH` is a JSON merge patch, which replaces whole lists, unless this is set. */
  strategic?: boolean;
  /** Every check runs and nothing is stored. It goes in the query, since admission does not look for it in the body. */
  dryRun?: boolean;
}

/** Causes of bilge's own, for what a Status says only in words. */
export const DENIED = 'Denied';
export const WEBHOOK_FAILED = 'WebhookFailed';
export const CONVERSION_FAILED = 'ConversionFailed';

/** The server's own refusal. A connection that failed is a plain Error. */
export class ApiError extends Error {
  readonly status: number;
  /** The `reason` of each of the Status's causes, such as `DisruptionBudget`. */
  readonly causes: string[];

  constructor(message: string, status: number, causes: string[] = []) {
    super(message);
    this.status = status;
    this.causes = causes;
  }

  /** A webhook, a policy or a disruption budget said no to this change. It chose the status, so a 404 or 409 is no fact. */
  get isDenial(): boolean {
    return this.causes.includes(DENIED) || this.causes.includes('DisruptionBudget');
  }

  /** Nothing was written. After any other error, etcd may yet have committed the change. */
  get isDefinite(): boolean {
    return this.status < 500 || this.isDenial || this.causes.includes(WEBHOOK_FAILED);
  }
}

/** An answer that is not the API server's own, so it says nothing about an object. */
export class ProxyError extends Error {
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** For a list's error. The API server answers in plain text for a group that it does not serve. */
export function isUnserved(error: unknown): boolean {
  return (error instanceof ApiError || error instanceof ProxyError) && error.status === 404;
}

export interface KubeApi {
  /** The kubeconfig's context; unset with in-cluster credentials. */
  readonly context: string | undefined;
  readonly server: string;
  /** The context's default namespace, or in a pod its own. */
  readonly namespace: string;

  /** Undefined only when the API server itself says that there is no such object. */
  get<Body>(path: string, options?: GetOptions): Promise<Body | undefined>;

  /** Streams a whole list through `trim`, and keeps what is not undefined. A list that is cut short throws. */
  list<Item, Kept>(path: string, options: ListOptions, trim: (item: Item) => Kept | undefined): Promise<Kept[]>;

  /** Streams a whole list into a tally. `start` is called again whenever the list has to be read from its beginning. */
  fold<Item, Tally>(
    path: string,
    options: ListOptions,
    start: () => Tally,
    add: (tally: Tally, item: Item) => void,
  ): Promise<Tally>;

  /**
   * As `fold`, over the rows that `kubectl get -o wide` would print. Undefined unless the server's cache answers with a
   * table that has those columns. A row names no namespace.
   */
  table?<Tally>(
    path: string,
    options: TableOptions,
    start: () => Tally,
    add: (tally: Tally, cells: string[]) => void,
  ): Promise<Tally | undefined>;

  /** Streams a page of text, such as a kubelet's metrics, and keeps the lines that are wanted. */
  lines(path: string, isWanted: (line: string) => boolean, options?: RequestOptions): Promise<string[]>;

  /** For the executor, and for the `write-*.ts` files that keep bilge's own objects. */
  send<Body>(method: WriteMethod, path: string, body: unknown, options?: SendOptions): Promise<Body>;

  /** The latest that the server's clock can show now. Undefined until it has answered. */
  serverTime?(): number | undefined;

  close(): Promise<void>;
}

/** `list`, for an API that has `fold`. */
export function listBy(fold: KubeApi['fold']): KubeApi['list'] {
  return <Item, Kept>(path: string, options: ListOptions, trim: (item: Item) => Kept | undefined) =>
    fold(
      path,
      options,
      (): Kept[] => [],
      (all, item: Item) => {
        const kept = trim(item);
        if (kept !== undefined) all.push(kept);
      },
    );
}
