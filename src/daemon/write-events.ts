import { createHash } from 'node:crypto';
import { messageOf } from '../core/errors.ts';
import { eventOf, type Notice } from '../core/notice.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import type { Log } from './log.ts';
import { isConflict } from './write-lease.ts';

const REPEAT_GAP_MS = 60_000;
const MOST_REMEMBERED = 1000;
const BURST = 25;
const REFILL_MS = 10_000;
const DEADLINE_MS = 10_000;

/** Records Events, best effort. A tool that finds floods must not cause one, so it merges repeats and drops a surplus. */
export class EventWriter {
  readonly #api: KubeApi;
  readonly #source: { component: string; host?: string };
  readonly #log: Log;
  readonly #known = new Map<string, { count: number; writtenAt: number }>();
  #tokens = BURST;
  #refilledAt = performance.now();

  constructor(api: KubeApi, source: { component: string; host?: string }, log: Log) {
    this.#api = api;
    this.#source = source;
    this.#log = log;
  }

  /** Never rejects. */
  async record(notice: Notice): Promise<void> {
    const { about, reason, key = notice.message } = notice;
    const digest = createHash('sha256').update(JSON.stringify([about, reason, key]));
    const name = `bilge.${digest.digest('hex').slice(0, 20)}`;
    const known = this.#known.get(name) ?? { count: 0, writtenAt: -Infinity };
    this.#remember(name, known);
    known.count++;
    if (performance.now() - known.writtenAt < REPEAT_GAP_MS || !this.#takeToken()) return;
    known.writtenAt = performance.now();
    try {
      await this.#write(name, notice, known.count);
    } catch (error) {
      this.#log.warn({ reason, error: messageOf(error) }, 'could not record an Event');
    }
  }

  async #write(name: string, notice: Notice, count: number): Promise<void> {
    const namespace = notice.about.namespace ?? 'default';
    const options = { signal: AbortSignal.timeout(DEADLINE_MS) };
    const event = eventOf(name, notice, this.#source, count);
    const latest = { message: event.message, count, lastTimestamp: event.lastTimestamp };
    try {
      await this.#api.send('POST', resourcePath('v1', 'events', namespace), event, options);
    } catch (error) {
      if (!isConflict(error)) throw error;
      await this.#api.send('PATCH', resourcePath('v1', 'events', namespace, name), latest, options);
    }
  }

  #remember(name: string, known: { count: number; writtenAt: number }): void {
    this.#known.delete(name);
    this.#known.set(name, known);
    const [oldest] = this.#known.keys();
    if (oldest !== undefined && this.#known.size > MOST_REMEMBERED) this.#known.delete(oldest);
  }

  #takeToken(): boolean {
    const now = performance.now();
    this.#tokens = Math.min(BURST, this.#tokens + (now - this.#refilledAt) / REFILL_MS);
    this.#refilledAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}
