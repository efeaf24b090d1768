import { EventEmitter, once } from 'node:events';
import { messageOf } from '../core/errors.ts';
import { follow, pause } from '../platform/abort.ts';
import { ApiError, type ListOptions } from '../platform/kube/api.ts';
import type { Client } from '../platform/kube/client.ts';
import type { Change, Watcher } from '../platform/kube/watching.ts';
import type { Log } from './log.ts';
import { Store, type StoreOptions } from './store.ts';

interface Coverage extends Pick<ListOptions, 'fieldSelector' | 'labelSelector' | 'metadataOnly'> {
  path: string;
}

interface WatchPace {
  /** Keeps a quiet watch open by pings, for a daemon of which there are thousands. */
  ping?: boolean;
}

const LONG_WATCH_MS = 600_000;
/** As the API server's own default. */
const PINGED_WATCH_MS = 3_600_000;

// In units of the client's first backoff, which is 200 ms.
const SHORTEST_WATCH = 4;
const RECONNECT_GRACE = 10;
const CATCH_UP_GRACE = 50;
const LONGEST_BACKOFF = 150;

/** A local copy of a list, kept up by a watch. */
export class Informer<Item> {
  readonly covers: Coverage;
  readonly #client: Client;
  readonly #log: Log;
  readonly #ping: boolean;
  readonly #store: Store<Item>;
  readonly #signals = new EventEmitter().setMaxListeners(0);
  #version: string | undefined;
  #problem: string | undefined = 'the first list has not arrived';
  /** Set between one watch's ordinary end and the next one's start. */
  #disconnectedAt: number | undefined;
  #isQuiet = false;
  #failures = 0;
  #watching: AbortController | undefined;
  #catchUpAskedAt: number | undefined;

  constructor(client: Client, options: Coverage & StoreOptions<Item> & WatchPace, log: Log) {
    const { path, fieldSelector, labelSelector, metadataOnly, keep, packed, onChange } = options;
    const tell = (item: Item, type: Change): void => {
      try {
        onChange?.(item, type);
      } catch (error) {
        log.error({ path, error: messageOf(error) }, 'could not handle a change');
      }
    };
    this.covers = { path, fieldSelector, labelSelector, metadataOnly };
    this.#client = client;
    this.#log = log;
    this.#ping = options.ping ?? false;
    this.#store = new Store({ keep, packed, onChange: onChange && tell });
  }

  /** Never rejects. Returns when the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { backoffMs } = this.#client.timing;
    const isStopped = (): boolean => signal.aborted;
    for (let mustList = true; !isStopped();) {
      const startedAt = performance.now();
      try {
        if (mustList) await this.#list(signal);
        mustList = false;
        await this.#watch(signal);
      } catch (error) {
        if (isStopped()) break;
        mustList ||= isVersionRefused(error);
        if (!this.whyBehind() && performance.now() - startedAt > backoffMs * LONGEST_BACKOFF) this.#failures = 0;
        const level = isVersionRefused(error) || this.#problem === messageOf(error) ? 'debug' : 'warn';
        this.#problem = messageOf(error);
        this.#log[level]({ path: this.covers.path, error: this.#problem }, 'a watch is behind');
        await pause(jittered(backoffMs * Math.min(2 ** ++this.#failures, LONGEST_BACKOFF)), signal);
      }
    }
    this.#problem = 'it has stopped';
  }

  /** Undefined while the informer has no reason to think that it lacks a change. */
  whyBehind(): string | undefined {
    const waited = (since = Infinity): number => (performance.now() - since) / this.#client.timing.backoffMs;
    const isLate = waited(this.#disconnectedAt) > RECONNECT_GRACE || waited(this.#catchUpAskedAt) > CATCH_UP_GRACE;
    const problem = this.#problem ?? (isLate ? 'the API server has not answered a new watch' : undefined);
    return problem && `the watch of ${this.covers.path} is behind: ${problem}`;
  }

  /** Resolves once the informer is not behind. Rejects, with the signal's reason, if that aborts first. */
  async synced(signal: AbortSignal): Promise<void> {
    while (this.whyBehind()) await once(this.#signals, 'synced', { signal }).catch(() => signal.throwIfAborted());
  }

  /**
   * Resolves once the informer holds what the server had at the call. A connection can be dead for a minute before that
   * shows, so this opens a new watch, of one second, and waits for the server to end it. Rejects as `synced` does.
   */
  async catchUp(signal: AbortSignal): Promise<void> {
    const askedAt = performance.now();
    this.#catchUpAskedAt ??= askedAt;
    this.#watching?.abort();
    for (let startedAt = -Infinity; startedAt < askedAt;) {
      const replayed = await once(this.#signals, 'replayed', { signal }).catch(() => signal.throwIfAborted());
      [startedAt] = replayed as [number];
    }
  }

  /** Safe to iterate across an `await`. What is not packed is shared, and must not be changed. */
  items(): Iterable<Item> {
    return this.#store.items();
  }

  async #list(signal: AbortSignal): Promise<void> {
    let staged = this.#store.stage();
    const read = (from: { notOlderThan?: string; consistent?: boolean }): Promise<string> =>
      this.#client.listForWatch(this.covers.path, { ...this.covers, ...from, signal }, () => {
        staged = this.#store.stage();
        return staged.add;
      });
    // Another API server's cache may be older than what was seen here. If it stays so, only etcd can answer.
    const version = await read({ notOlderThan: this.#version }).catch((error: unknown) => {
      if (this.#version === undefined || !isVersionRefused(error)) throw error;
      return read({ consistent: true });
    });
    staged.commit();
    this.#version = version;
  }

  /**
   * Bookmarks keep a long watch from falling silent, but the server sends none while nothing of the kind changes. After
   * a quiet watch, the next is asked to end before the silence limit, so that silence can only be a dead connection.
   * Where the server answers pings, they show that instead.
   */
  async #watch(signal: AbortSignal): Promise<void> {
    const resourceVersion = this.#version ?? '';
    const { backoffMs, silenceMs } = this.#client.timing;
    const isCatchUp = this.#catchUpAskedAt !== undefined;
    const isShort = isCatchUp || this.#isQuiet;
    const ping = this.#ping && !isShort;
    const longMs = ping ? PINGED_WATCH_MS : LONG_WATCH_MS;
    const timeoutSeconds = isCatchUp ? 1 : Math.ceil(jittered(isShort ? silenceMs * 0.9 : longMs) / 1000);
    const startedAt = performance.now();
    const watching = new AbortController();
    const unfollow = follow(signal, watching);
    this.#watching = watching;
    let settling: NodeJS.Timeout | undefined;
    // Pings vouch only for the connection. So the watch must end on time, and bookmarks that have begun must go on.
    let overdue: NodeJS.Timeout | undefined;
    const expectWithin = (ms: number): void => {
      clearTimeout(overdue);
      overdue = setTimeout(() => watching.abort(), ms);
    };
    const watcher: Watcher = {
      onOpen: (isPinged) => {
        if (isPinged) expectWithin(timeoutSeconds * 1000 + silenceMs);
        if (!this.whyBehind()) this.#disconnectedAt = undefined;
        // A 410, or the changes that were missed, come just after the server has accepted the watch.
        settling = setTimeout(() => this.#markSynced(), backoffMs);
      },
      onEvent: ({ type, object }) => {
        if (type !== 'BOOKMARK') this.#store.apply(type, object);
        else if (overdue) expectWithin(silenceMs);
        this.#version = object.metadata.resourceVersion;
      },
    };
    try {
      const options = { ...this.covers, resourceVersion, timeoutSeconds, ping, signal: watching.signal };
      const end = await this.#client.watch(this.covers.path, options, watcher);
      if (end === 'silent' && isShort) throw new Error('the connection fell silent');
      // The server ends the watch of a client that does not keep up.
      if (performance.now() - startedAt < backoffMs * SHORTEST_WATCH) throw new Error('the watch ended at once');
      this.#isQuiet = !overdue && (end === 'silent' || this.#version === resourceVersion);
      this.#failures = 0;
      if (isCatchUp) this.#catchUpAskedAt = undefined;
      this.#markSynced();
      this.#signals.emit('replayed', startedAt);
    } catch (error) {
      if (error !== watching.signal.reason) throw error;
    } finally {
      clearTimeout(settling);
      clearTimeout(overdue);
      unfollow();
    }
    this.#disconnectedAt ??= performance.now();
  }

  #markSynced(): void {
    if (this.whyBehind() && this.#failures > 0) this.#log.info({ path: this.covers.path }, 'a watch has caught up');
    this.#problem = undefined;
    this.#disconnectedAt = undefined;
    this.#signals.emit('synced');
  }
}

/** Too old for the server's history, or newer than anything that it has. */
function isVersionRefused(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 410 || /too large resource version/i.test(error.message));
}

function jittered(ms: number): number {
  return ms * (0.5 + Math.random() / 2);
}
