import type { Route } from './access.ts';
import type { Credential } from './credentials/credential.ts';
import { ConnectionFailure, Silence } from './http/failures.ts';
import { Transport } from './http/transport.ts';
import type { Timing } from './timing.ts';

/** Flow control never queues this path, and everyone may read it. Any answer will do, a refusal too. */
const PROBE = { method: 'GET', path: '/livez', headers: { connection: 'close' } };

/** The server answers nobody, so no request is worth its wait. */
export class NoPulse extends ConnectionFailure {}

/** Tells a server that is slow, which is waited for, from one that has stopped answering. */
export class Pulse {
  readonly #doubtMs: number;
  /** Its own, so that a probe never takes a kept-alive connection, which may be the only thing that is dead. */
  readonly #transport: Transport;
  readonly #closing = new AbortController();
  #heardAt = -Infinity;
  #probe: Promise<boolean> | undefined;

  constructor(route: Route, timing: Timing) {
    this.#doubtMs = timing.doubtMs;
    this.#transport = new Transport('the API server', route, { ...timing, silenceMs: timing.doubtMs });
  }

  heard(): void {
    this.#heardAt = performance.now();
  }

  /** Aborts a request if the server proves to have stopped, until the returned function is called. */
  guard(request: AbortController, credential: Credential): () => void {
    const sentAt = performance.now();
    let isWaiting = true;
    const check = async (): Promise<void> => {
      if (performance.now() - this.#heardAt < this.#doubtMs / 2) return;
      this.#probe ??= this.#hasStopped(credential).finally(() => (this.#probe = undefined));
      if (!(await this.#probe) || !isWaiting) return;
      const seconds = Math.round((performance.now() - Math.max(sentAt, this.#heardAt)) / 1000);
      const message = `${this.#transport.where} has stopped answering: nothing in ${String(seconds)}s, even for ${PROBE.path}`;
      request.abort(new NoPulse(message, { sent: true, transient: false }));
    };
    const timer = setInterval(() => void check(), this.#doubtMs).unref();
    return () => {
      isWaiting = false;
      clearInterval(timer);
    };
  }

  close(): void {
    this.#closing.abort();
    this.#transport.close();
  }

  async #hasStopped(credential: Credential): Promise<boolean> {
    const askedAt = performance.now();
    try {
      const { body } = await this.#transport.exchange(PROBE, credential, this.#closing.signal);
      this.heard();
      const chunks = body[Symbol.asyncIterator]();
      await chunks.next();
      await chunks.return?.();
      return false;
    } catch (error) {
      // A server that is shutting down refuses new connections, and still answers on those that it has.
      return error instanceof Silence && this.#heardAt < askedAt;
    }
  }
}
