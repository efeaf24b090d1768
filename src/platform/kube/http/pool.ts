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
  readonly #route: Route;
  readonly #connectMs: number;
  readonly #dialling = new Set<AbortController>();

  constructor(route: Route, credential: Credential, connectMs: number) {
    super({ keepAlive: true, timeout: IDLE_MS });
    this.credential = credential;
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
    const where = describeRoute(this.#route);
    const attempt = new AbortController();
    const timer = setTimeout(() => {
      attempt.abort();
    }, this.#connectMs);
    this.#dialling.add(attempt);
    try {
      return await dial(this.#route, this.credential, attempt.signal);
    } catch (error) {
      throw attempt.signal.aborted ? silent(where, this.#connectMs, false) : unreachable(where, error);
    } finally {
      clearTimeout(timer);
      this.#dialling.delete(attempt);
    }
  }
}

/** Without any user name or password that the URL holds. */
export function serverUrl({ server }: Route): string {
  return server.origin + server.pathname.replace(/\/+$/, '');
}

export function describeRoute(route: Route): string {
  const { proxy } = route;
  return `the API server ${serverUrl(route)}${proxy ? ` through the proxy ${proxy.protocol}//${proxy.host}` : ''}`;
}
