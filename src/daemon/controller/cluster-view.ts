// What keeps a reading that is taken every minute light on the API server.
import { groupBy } from '../../core/collections.ts';
import { messageOf } from '../../core/errors.ts';
import { cutFor, type Watch } from '../../evidence/cluster/shape.ts';
import { readersOf, withDependencies, type ReadContext, type Source } from '../../evidence/source.ts';
import { sourcesOf, type Rule } from '../../leaks/define.ts';
import { rules } from '../../leaks/index.ts';
import { withDeadline } from '../../platform/abort.ts';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import type { Client } from '../../platform/kube/client.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Change } from '../../platform/kube/watching.ts';
import { cachedApi } from '../cached-api.ts';
import { Informer } from '../informer.ts';
import type { Log } from '../log.ts';

export interface Listener {
  path: string;
  onChange: (item: unknown, type: Change) => void;
}

const CATCH_UP_MS = 15_000;

const REUSED_FOR_INTERVALS = 5;
const PROXY = 'nodes/proxy';
const HOUR_MS = 3_600_000;
const LONGEST_WAIT_MS = HOUR_MS / 4;

/** The informers that some rules read from. */
export class ClusterView {
  /** For routine readings alone. */
  readonly api: KubeApi;
  readonly #informers: Informer<unknown>[];

  constructor(client: Client, rules: readonly Rule[], listeners: Listener[], intervalMs: number, log: Log) {
    this.#informers = watchedLists(rules).map(({ path, cut }) => {
      const own = listeners.filter((listener) => listener.path === path);
      const tell: Listener['onChange'] = (item, type) => own.forEach(({ onChange }) => onChange(item, type));
      return new Informer(client, { path, keep: cut, packed: true, onChange: own.length > 0 ? tell : undefined }, log);
    });
    this.api = cachedApi(rememberingRefusals(client, intervalMs), this.#informers);
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.run(signal)));
  }

  /** Waits a while for those that are behind. One that still is then fails the sources that read it. */
  async settle(ms: number, signal: AbortSignal): Promise<void> {
    await withDeadline(ms, signal, (limit) =>
      Promise.allSettled(this.#informers.map((informer) => informer.synced(limit))),
    );
  }

  /** True if each that can be read now holds what the API server had at the call. */
  async catchUp(signal: AbortSignal): Promise<boolean> {
    const current = this.#informers.filter((informer) => !informer.whyBehind());
    const caughtUp = await withDeadline(CATCH_UP_MS, signal, (limit) =>
      Promise.allSettled(current.map((informer) => informer.catchUp(limit))),
    );
    return caughtUp.every(({ status }) => status === 'fulfilled');
  }
}

/** The cluster's sources, for being read again and again. */
export function routineSources(intervalMs: number): Source[] {
  return withDependencies(sourcesOf(rules)).map((source) => {
    const tolerant = source.ifRefused === undefined ? source : optional(source);
    return source.isCostly ? reused(tolerant, intervalMs * REUSED_FOR_INTERVALS) : tolerant;
  });
}

/** The lists that these rules read at every reading. `cut` keeps of an object what any source or collector reads. */
export function watchedLists(running: readonly Rule[]): { path: string; cut: (object: unknown) => unknown }[] {
  const byPath = (some: readonly Rule[]): Map<string, Watch[]> =>
    groupBy(
      readersOf(withDependencies(sourcesOf(some))).flatMap(({ watches = [] }) => watches),
      ({ apiVersion, plural }) => resourcePath(apiVersion, plural),
    );
  const wanted = byPath(running);
  return [...byPath(rules)].flatMap(([path, watches]) => (wanted.has(path) ? { path, cut: cutFor(watches) } : []));
}

function reused(source: Source, ms: number): Source {
  let last: { part: unknown; notes: Parameters<ReadContext['note']>[]; at: number } | undefined;
  return {
    ...source,
    async read(context, earlier) {
      if (!last || performance.now() - last.at >= ms) {
        const notes: Parameters<ReadContext['note']>[] = [];
        const part = await source.read({ ...context, note: (...note) => void notes.push(note) }, earlier);
        last = { part, notes, at: performance.now() };
      }
      // What the part lacks, it lacks for as long as it is used.
      for (const note of last.notes) context.note(...note);
      return last.part;
    },
  };
}

function optional(source: Source): Source {
  return {
    ...source,
    read: (context, earlier) =>
      source.read(context, earlier).catch((error: unknown) => {
        if (!(error instanceof Error && isForbidden(error.cause))) throw error;
        context.note(messageOf(error), error);
        return source.ifRefused;
      }),
  };
}

function isForbidden(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 403;
}

/**
 * Keeps a right that was not granted from filling the audit log. Going without `nodes/proxy` is usual. Any other refusal
 * may pass, as while an API server starts, so its wait starts at one interval and doubles.
 */
export function rememberingRefusals(api: KubeApi, intervalMs: number): KubeApi {
  const refusals = new Map<string, { error: ApiError; waitMs: number; until: number }>();

  async function unlessRefused<Result>(path: string, read: () => Promise<Result>): Promise<Result> {
    // Even a refused try would trip the alarms that watch for it.
    if (path.endsWith('/secrets')) throw new ApiError('the controller never lists Secrets', 403);
    const now = performance.now();
    for (const [key, { until }] of refusals) if (now >= until + HOUR_MS) refusals.delete(key);
    // One right covers every kubelet.
    const key = /\/nodes\/[^/]+\/proxy\//.test(path) ? PROXY : path;
    const known = refusals.get(key);
    if (known && now < known.until) throw known.error;
    try {
      const result = await read();
      refusals.delete(key);
      return result;
    } catch (error) {
      const waitMs = key === PROXY ? HOUR_MS : Math.min(known ? 2 * known.waitMs : intervalMs, LONGEST_WAIT_MS);
      if (isForbidden(error)) refusals.set(key, { error, waitMs, until: now + waitMs });
      throw error;
    }
  }

  return {
    context: api.context,
    server: api.server,
    namespace: api.namespace,
    get: (path, options) => unlessRefused(path, () => api.get(path, options)),
    list: (path, options, trim) => unlessRefused(path, () => api.list(path, options, trim)),
    fold: (path, options, start, add) => unlessRefused(path, () => api.fold(path, options, start, add)),
    lines: (path, isWanted, options) => unlessRefused(path, () => api.lines(path, isWanted, options)),
    send: () => Promise.reject(new Error('a routine reading changes nothing')),
    close: () => api.close(),
  };
}
