import { setTimeout as sleep } from 'node:timers/promises';
import { follow, untilAborted } from '../abort.ts';
import type { Access } from './access.ts';
import { readRejection, withDoubt, type Rejection } from './answers.ts';
import { ApiError, CONVERSION_FAILED, type RequestOptions } from './api.ts';
import { Breaker, ServerDown } from './breaker.ts';
import { CredentialCache, type Credential } from './credentials/credential.ts';
import { ConnectionFailure, Silence } from './http/failures.ts';
import { Transport, type Request, type Response } from './http/transport.ts';
import { ServerClock } from './server-clock.ts';
import { Throttled, type Throttle } from './throttle.ts';
import type { Timing } from './timing.ts';

const MOST_RETRIES = { faults: 3, throttles: 10 };
const LONGEST_BACKOFF_MS = 5000;
/** What a write rests on was checked just before it, so it must not land much later. */
const WRITE_WINDOW_MS = 5000;
const PASSING_STATUSES = new Set([500, 502, 503, 504]);

type Reader<Result> = (response: Response, where: string) => Promise<Result>;
/** The server or the way to it is in trouble. */
type Fault = Rejection | ConnectionFailure;

/** Sees a request through: credentials, retries and cancellation. */
export class Session {
  readonly clock = new ServerClock();
  readonly #access: Access;
  readonly #backoffMs: number;
  readonly #credentials: CredentialCache;
  readonly #transport: Transport;
  readonly #breaker: Breaker;
  readonly #running = new Set<AbortController>();
  #closed: Error | undefined;

  constructor(access: Access, timing: Timing) {
    this.#access = access;
    this.#backoffMs = timing.backoffMs;
    this.#credentials = new CredentialCache(access.issuer);
    this.#transport = new Transport('the API server', access.route, timing);
    this.#breaker = new Breaker(access.route, timing);
  }

  /** `read` gets only a successful answer, and may get another if the first breaks off. */
  async request<Result>(request: Request, read: Reader<Result>, { signal, throttle }: RequestOptions): Promise<Result> {
    const refusal = this.#closed ?? this.#breaker.whyOpen(request);
    if (refusal) throw refusal;
    const running = new AbortController();
    const unfollow = follow(signal, running);
    this.#running.add(running);
    try {
      const headers = { ...this.#access.impersonation, ...request.headers };
      return await this.#persist({ ...request, headers }, read, running, throttle);
    } catch (caught) {
      const error: unknown = running.signal.aborted ? running.signal.reason : caught;
      throw request.method === 'GET' || request.path.endsWith('?dryRun=All') ? error : withDoubt(error);
    } finally {
      unfollow();
      this.#running.delete(running);
    }
  }

  close(): void {
    this.#closed ??= new Error(`the connection to ${this.#transport.where} has been closed`);
    for (const running of this.#running) running.abort(this.#closed);
    this.#credentials.close();
    this.#breaker.close();
    this.#transport.close();
  }

  async #persist<Result>(
    request: Request,
    read: Reader<Result>,
    running: AbortController,
    throttle?: Throttle,
  ): Promise<Result> {
    const { signal } = running;
    const isWrite = request.method !== 'GET';
    const delayAfter = backoff(isWrite, this.#backoffMs, isWrite ? WRITE_WINDOW_MS : this.#breaker.retryWindowMs);
    let firstSentAt: number | undefined;

    for (let mayRenew = true; ;) {
      if (isWrite && throttle?.isPaused) throw new Throttled();
      await throttle?.clear(signal);
      signal.throwIfAborted();
      const credential = await untilAborted(this.#credentials.current(), signal);
      firstSentAt ??= performance.now();
      const answer = await this.#try(request, read, credential, running);
      if ('result' in answer) {
        this.#breaker.answered(request);
        return answer.result;
      }

      const isLost = answer instanceof ConnectionFailure;
      const error = isLost ? answer : answer.error;
      if (!isLost && !isFault(answer, isWrite)) {
        this.#breaker.answered(request);
        if (answer.status !== 401 || !mayRenew) throw error;
        mayRenew = false;
        if (!(await untilAborted(this.#credentials.replace(credential), signal))) throw error;
      } else if (!isLost && answer.status === 429 && throttle) {
        throttle.pause(answer.retryAfterMs);
        if (isWrite) throw new Throttled();
      } else {
        const delayMs = delayAfter(answer, performance.now() - firstSentAt);
        if (delayMs === undefined) {
          this.#breaker.gaveUp(request, firstSentAt, error);
          throw error;
        }
        await sleep(delayMs, undefined, { signal });
      }
    }
  }

  async #try<Result>(
    request: Request,
    read: Reader<Result>,
    credential: Credential,
    running: AbortController,
  ): Promise<{ result: Result } | Fault> {
    const { signal } = running;
    const { where } = this.#transport;
    // A watch is silent for as long as nothing changes.
    const listener = /[?&]watch=true\b/.test(request.path) ? undefined : this.#breaker.listen(running, credential);
    try {
      const sentAt = performance.now();
      const response = await this.#transport.exchange(request, credential, signal, listener);
      this.clock.setFromHeader(response.headers.date, sentAt);
      if (response.status >= 200 && response.status < 300) return { result: await read(response, where) };
      return await readRejection(response, where, credential);
    } catch (error) {
      if (signal.reason instanceof ServerDown) return signal.reason;
      if (signal.aborted || !(error instanceof ConnectionFailure)) throw error;
      return error;
    } finally {
      listener?.release();
    }
  }
}

/** Whether the server is in trouble, as opposed to having an answer that the caller does not like. */
function isFault({ status, isStatus, error }: Rejection, isWrite: boolean): boolean {
  if (error instanceof ApiError && (error.isDenial || error.causes.includes(CONVERSION_FAILED))) return false;
  // Flow control turns a request away in plain text, before any handler. A 429 that is a Status is a handler's
  // answer, such as a webhook's.
  return status === 429 ? !isWrite || !isStatus : PASSING_STATUSES.has(status);
}

/** For one request: how long to wait after each fault, or undefined to give up. */
function backoff(
  isWrite: boolean,
  firstMs: number,
  windowMs: number,
): (fault: Fault, elapsedMs: number) => number | undefined {
  const counts = { faults: 0, throttles: 0 };
  return (fault, elapsedMs) => {
    const isLost = fault instanceof ConnectionFailure;
    const kind = !isLost && fault.status === 429 ? 'throttles' : 'faults';
    const mayHaveActed = isLost ? fault.sent : kind === 'faults';
    if ((isWrite && mayHaveActed) || (isLost && !fault.transient)) return undefined;
    if (++counts[kind] > MOST_RETRIES[kind]) return undefined;
    // The server ends a slow request itself, so this connection was lost on the way. Its wait has used up the window.
    if (fault instanceof Silence) return 0;

    const askedMs = isLost ? undefined : fault.retryAfterMs;
    const doubledMs = Math.min(firstMs * 2 ** (counts[kind] - 1), LONGEST_BACKOFF_MS);
    const delayMs = askedMs === undefined ? doubledMs * (0.5 + Math.random() / 2) : askedMs + Math.random() * firstMs;
    return elapsedMs + delayMs <= windowMs ? delayMs : undefined;
  };
}
