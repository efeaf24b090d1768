import type { Rejection } from './answers.ts';
import { ConnectionFailure } from './http/failures.ts';

const MOST_FAULTS = 3;
const MOST_THROTTLES = 10;
const LONGEST_BACKOFF_MS = 5000;
const READ_WINDOW_MS = 120_000;

/** What a write rests on was checked just before it, so it must not land much later. */
const WRITE_WINDOW_MS = 5000;

const PASSING_STATUSES = new Set([500, 502, 503, 504]);

/** Decides, for one request, whether and when to try again. */
export class Retries {
  readonly #isWrite: boolean;
  readonly #backoffMs: number;
  #firstSentAt: number | undefined;
  #faults = 0;
  #throttles = 0;

  constructor(method: string, backoffMs: number) {
    this.#isWrite = method !== 'GET';
    this.#backoffMs = backoffMs;
  }

  sending(): void {
    this.#firstSentAt ??= performance.now();
  }

  /** Milliseconds to wait, or undefined to give up. */
  afterFailure(error: unknown): number | undefined {
    if (!(error instanceof ConnectionFailure) || !error.transient) return undefined;
    return this.#isWrite && error.sent ? undefined : this.#delay(++this.#faults, MOST_FAULTS);
  }

  afterRejection({ status, isStatus, retryAfterMs }: Rejection): number | undefined {
    // Flow control turns a request away in plain text, before any handler. A 429 that is a Status is a handler's
    // answer, such as an eviction's that a disruption budget forbids.
    if (status === 429 && !(this.#isWrite && isStatus)) {
      return this.#delay(++this.#throttles, MOST_THROTTLES, retryAfterMs);
    }
    if (this.#isWrite || !PASSING_STATUSES.has(status)) return undefined;
    return this.#delay(++this.#faults, MOST_FAULTS, retryAfterMs);
  }

  #delay(count: number, most: number, askedMs?: number): number | undefined {
    const backoff = Math.min(this.#backoffMs * 2 ** (count - 1), LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
    const delay = askedMs === undefined ? backoff : askedMs + Math.random() * this.#backoffMs;
    const elapsed = performance.now() - (this.#firstSentAt ?? 0);
    return count <= most && elapsed + delay <= (this.#isWrite ? WRITE_WINDOW_MS : READ_WINDOW_MS) ? delay : undefined;
  }
}
