import { setTimeout as sleep } from 'node:timers/promises';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiMetadata, ApiObject } from '../../platform/kube/metadata.ts';

type Context = Pick<ReadContext, 'api' | 'signal'>;
type Deleting = Pick<ApiMetadata, 'deletionTimestamp' | 'finalizers'>;

/** What the garbage collector has yet to reach. */
interface Backlog {
  count: number;
  /** At its pace so far. Infinity if it has reached nothing. */
  needsMs: number;
}

interface Count {
  startedAt: number;
  endedAt: number;
  objects: Map<string, Deleting>;
  backlog?: Backlog;
  next?: Promise<Count>;
}

const SHORTEST_REST_MS = 1000;
/** The rest between two lists, in lengths of the last. */
const REST_RATIO = 4;
/** How long the collector must have had before its pace says anything. */
const WATCHED_MS = 5000;

/** The second reading of a whole batch, from consistent lists. Ask only once all of its deletes have been sent. */
export class Remnants {
  /** From the last list that could tell. */
  backlog?: Backlog;
  readonly #context: Context;
  readonly #latest = new Map<string, Promise<Count>>();
  readonly #left = new Map<string, { since: number; uids: string[] }>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** An object's owner has gone, and the rest is up to the collector. */
  leftToCollector(path: string, uid: string): void {
    const left = this.#left.get(path) ?? { since: performance.now(), uids: [] };
    this.#left.set(path, left);
    left.uids.push(uid);
  }

  /**
   * Waits for an object to leave the list at `path`. Undefined if it has by `settleBy`. The wait ends early once it is
   * plain that the collector cannot get through the batch by then.
   */
  async remains(path: string, uid: string, settleBy: number): Promise<Deleting | undefined> {
    let count = await (this.#latest.get(path) ?? this.#take(path));
    while (count.objects.has(uid)) {
      if (count.startedAt + (count.backlog?.needsMs ?? 0) >= settleBy) return count.objects.get(uid);
      const restMs = Math.max(SHORTEST_REST_MS, REST_RATIO * (count.endedAt - count.startedAt));
      count = await (count.next ??= this.#take(path, Math.min(restMs, settleBy - performance.now())));
    }
    return undefined;
  }

  #take(path: string, restMs = 0): Promise<Count> {
    const count = this.#list(path, restMs);
    this.#latest.set(path, count);
    return count;
  }

  async #list(path: string, restMs: number): Promise<Count> {
    const { api, signal } = this.#context;
    if (restMs > 0) await sleep(restMs, undefined, { signal });
    const startedAt = performance.now();
    const options = { consistent: true, metadataOnly: true, brief: true, signal };
    const entries = await api().list(
      path,
      options,
      ({ metadata: { uid, deletionTimestamp, finalizers } }: ApiObject) =>
        [uid, { deletionTimestamp, finalizers }] as const,
    );
    const objects = new Map(entries);
    const left = this.#left.get(path);
    if (left) this.backlog = backlogOf(left.uids, objects, startedAt - left.since);
    return { startedAt, endedAt: performance.now(), objects, backlog: left && this.backlog };
  }
}

function backlogOf(uids: string[], objects: Map<string, Deleting>, watchedMs: number): Backlog | undefined {
  const there = uids.flatMap((uid) => objects.get(uid) ?? []);
  const count = there.filter(({ deletionTimestamp }) => !deletionTimestamp).length;
  const reached = uids.length - count;
  // If none of those that it has reached has gone, they may all be stuck, which only the whole wait can show.
  const mayBeStuck = reached > 0 && there.length === uids.length;
  if (count === 0 || mayBeStuck || watchedMs < WATCHED_MS) return undefined;
  return { count, needsMs: (count * watchedMs) / reached };
}
