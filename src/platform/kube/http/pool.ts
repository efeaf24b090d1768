import { Agent } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Route } from '../access.ts';
import type { Credential } from '../credentials/credential.ts';
import { dial } from './dial.ts';
import { silent, unreachable } from './failures.ts';

/** Shorter than the idle limit of the usual load balancers, some of which drop a connection without a word. */
const IDLE_MS = 30_000;

/** Kept-alive connections along one route, all with the same client certificate. */
export class Pool extends Agent {
  readonly credential: Credential;
  readonly #where: string;
  readonly #route: Route;
  readonly #connectMs: number;
  readonly #dialling = new Set<AbortController>();

  constructor(where: string, route: Route, credential: Credential, connectMs: number) {
    super({ keepAlive: true, timeout: IDLE_MS });
    this.credential = credential;
    this.#where = where;
    this.#route = route;
    this.#connectMs = connectMs;
  }

  get isEmpty(): boolean {
    return this.#dialling.size + Object.keys({ ...this.sockets, ...this.freeSockets }).length === 0;
  }

  override createConnection(_options: unknown, done?: (error: Error | null, socket: Duplex) => void): undefined {
    this.#dial().then((socket) => done?.(null, socket), done as (error: unknown) => void);
    return undefined;
  }

  override destroy(): void {
    for (const attempt of this.#dialling) attempt.abort();
    super.destroy();
  }

  async #dial(): Promise<Duplex> {
    const attempt = new AbortController();
    const timer = setTimeout(() => {
      attempt.abort();
    }, this.#connectMs);
    this.#dialling.add(attempt);
    try {
      return await dial(this.#route, this.credential, attempt.signal);
    } catch (error) {
      throw attempt.signal.aborted ? silent(this.#where, this.#connectMs, false) : unreachable(this.#where, error);
    } finally {
      clearTimeout(timer);
      this.#dialling.delete(attempt);
    }
  }
}
