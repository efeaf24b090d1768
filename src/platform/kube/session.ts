import { setTimeout as sleep } from 'node:timers/promises';
import { follow, untilAborted } from './abort.ts';
import type { Access } from './access.ts';
import { readRejection, type Rejection } from './answers.ts';
import type { RequestOptions } from './api.ts';
import { Wallet } from './credentials/wallet.ts';
import { ConnectionFailure } from './http/failures.ts';
import { Transport, type Request, type Response } from './http/transport.ts';
import { Retries } from './retries.ts';
import { ServerClock } from './server-clock.ts';
import type { Timing } from './timing.ts';

type Reader<Result> = (response: Response, where: string) => Promise<Result>;

/** Sees a request through: credentials, retries and cancellation. */
export class Session {
  readonly clock = new ServerClock();
  readonly #access: Access;
  readonly #backoffMs: number;
  readonly #wallet: Wallet;
  readonly #transport: Transport;
  readonly #running = new Set<AbortController>();
  #closed: Error | undefined;

  constructor(access: Access, timing: Timing) {
    this.#access = access;
    this.#backoffMs = timing.backoffMs;
    this.#wallet = new Wallet(access.issuer);
    this.#transport = new Transport('the API server', access.route, timing);
  }

  /** `read` gets only a successful answer, and may get another if the first breaks off. */
  async request<Result>(
    request: Request,
    read: Reader<Result>,
    callerSignal?: AbortSignal,
    whenThrottled?: RequestOptions['whenThrottled'],
  ): Promise<Result> {
    if (this.#closed) throw this.#closed;
    const running = new AbortController();
    const { signal } = running;
    const unfollow = follow(callerSignal, running);
    this.#running.add(running);
    try {
      const headers = { ...this.#access.impersonation, ...request.headers };
      return await this.#persist({ ...request, headers }, read, signal, whenThrottled);
    } catch (error) {
      signal.throwIfAborted();
      const isUncertain = request.method !== 'GET' && error instanceof ConnectionFailure && error.sent;
      throw isUncertain ? new Error(`${error.message}; the change may or may not have been made`) : error;
    } finally {
      unfollow();
      this.#running.delete(running);
    }
  }

  close(): void {
    this.#closed ??= new Error(`the connection to ${this.#transport.where} has been closed`);
    for (const running of this.#running) running.abort(this.#closed);
    this.#wallet.close();
    this.#transport.close();
  }

  async #persist<Result>(
    request: Request,
    read: Reader<Result>,
    signal: AbortSignal,
    whenThrottled: RequestOptions['whenThrottled'],
  ): Promise<Result> {
    const { where } = this.#transport;
    const retries = new Retries(request.method, this.#backoffMs);
    const pauseOrThrow = async (delayMs: number | undefined, error: unknown): Promise<void> => {
      if (delayMs === undefined) throw error;
      await sleep(delayMs, undefined, { signal });
    };

    for (let mayRenew = true; ;) {
      signal.throwIfAborted();
      const credential = await untilAborted(this.#wallet.current(), signal);
      let rejection: Rejection;
      try {
        retries.sending();
        const sentAt = performance.now();
        const response = await this.#transport.exchange(request, credential, signal);
        this.clock.setFromHeader(response.headers.date, sentAt);
        if (response.status >= 200 && response.status < 300) return await read(response, where);
        rejection = await readRejection(response, where, credential);
      } catch (error) {
        await pauseOrThrow(retries.afterFailure(error), error);
        continue;
      }

      if (rejection.status === 401 && mayRenew) {
        mayRenew = false;
        if (await untilAborted(this.#wallet.replace(credential), signal)) continue;
      }
      if (whenThrottled && rejection.status === 429) await whenThrottled(rejection.retryAfterMs);
      else await pauseOrThrow(retries.afterRejection(rejection), rejection.error);
    }
  }
}
