import {
  request,
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
} from 'node:http';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { untilAborted } from '../../abort.ts';
import type { Route } from '../access.ts';
import type { Credential } from '../credentials/credential.ts';
import type { Timing } from '../timing.ts';
import { broken, silent } from './failures.ts';
import { Pool } from './pool.ts';
import manifest from '../../../../package.json' with { type: 'json' };

export interface Request {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: Buffer;
  /** For a GET whose answer may be long silent: ping the server meanwhile, if it speaks HTTP/2. */
  ping?: boolean;
}

export interface Response {
  status: number;
  headers: IncomingHttpHeaders;
  /** Decompressed. It throws if the connection breaks, and must be read to its end or broken out of. */
  body: AsyncIterable<Buffer>;
  /** The body may be silent for as long as the server answers pings. */
  isPinged?: boolean;
}

/** Follows one exchange, in place of the usual limit on silence. */
export interface Listener {
  silenceMs: number;
  onHeard(): void;
  /** Gives the error that ends the exchange. */
  onSilence(): Error;
}

/** Each of these is a trip to another thread. */
const UNZIPPED_BYTES = 512 * 1024;
/** Text that is much longer gets pages of its own from the kernel. */
const PIECE_BYTES = 64 * 1024;

const USER_AGENT = `bilge/${manifest.version} (${process.platform}/${process.arch})`;

/** Without any user name or password that the URL holds. */
export function serverUrl({ server }: Route): string {
  return server.origin + server.pathname.replace(/\/+$/, '');
}

/** One request and its answer, with no retry. It follows no redirect, which could take a credential elsewhere. */
export class Transport {
  /** For messages: "the API server https://…". */
  readonly where: string;
  readonly #route: Route;
  readonly #timing: Timing;
  #pools: Pool[] = [];

  constructor(role: string, route: Route, timing: Timing) {
    const { proxy } = route;
    this.where = `${role} ${serverUrl(route)}${proxy ? ` through the proxy ${proxy.protocol}//${proxy.host}` : ''}`;
    this.#route = route;
    this.#timing = timing;
  }

  async exchange(
    { method, path, headers, body, ping }: Request,
    credential: Credential,
    signal: AbortSignal,
    listener?: Listener,
  ): Promise<Response> {
    signal.throwIfAborted();
    const { silenceMs } = listener ?? this.#timing;
    if (ping) {
      const { getPinged } = await import('./pinged.ts');
      const {
        agent,
        path: fullPath,
        headers: { host, ...others },
      } = this.optionsFor(path, headers, credential);
      const socket = await agent.dialHttp2(signal);
      const all = { ...others, ':authority': host, ':path': fullPath };
      if (socket) return getPinged(socket, all, { where: this.where, silenceMs }, signal);
    }
    const framing = { 'accept-encoding': 'gzip', ...(body && { 'content-length': body.length }) };
    const outgoing = request({ ...this.optionsFor(path, { ...framing, ...headers }, credential), signal, method });

    let waiting: ClientRequest | IncomingMessage = outgoing;
    outgoing.setTimeout(silenceMs, () => waiting.destroy(listener?.onSilence() ?? silent(this.where, silenceMs, true)));
    const answered = new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on('response', resolve).on('error', (error) => reject(broken(this.where, error)));
    });
    outgoing.end(body);
    // A request that is still waiting for its socket does not notice the signal.
    const incoming = await untilAborted(answered, signal);
    waiting = incoming;
    listener?.onHeard();
    return this.responseOf(incoming, listener);
  }

  /** For `node:http` whatever the server's scheme: the agent brings the proxy and TLS. */
  optionsFor(
    path: string,
    headers: OutgoingHttpHeaders,
    credential: Credential,
  ): { agent: Pool; path: string; headers: OutgoingHttpHeaders } {
    const { server } = this.#route;
    return {
      agent: this.#poolFor(credential),
      path: server.pathname.replace(/\/+$/, '') + path,
      headers: {
        host: server.host,
        'user-agent': USER_AGENT,
        ...(credential.authorization && { authorization: credential.authorization }),
        ...headers,
      },
    };
  }

  responseOf(incoming: IncomingMessage, listener?: Listener): Response {
    return { status: incoming.statusCode ?? 0, headers: incoming.headers, body: this.#bodyOf(incoming, listener) };
  }

  close(): void {
    for (const pool of this.#pools) pool.destroy();
  }

  /** A certificate belongs to a connection, so a new one needs new connections. The old ones finish and idle out. */
  #poolFor(credential: Credential): Pool {
    const existing = this.#pools.find((pool) => pool.credential.cert === credential.cert);
    if (existing) return existing;
    const created = new Pool(this.where, this.#route, credential, this.#timing.connectMs);
    this.#pools = [created, ...this.#pools.filter((pool) => !pool.isEmpty)];
    return created;
  }

  async *#bodyOf(incoming: IncomingMessage, listener?: Listener): AsyncGenerator<Buffer> {
    const isCompressed = incoming.headers['content-encoding'] === 'gzip';
    try {
      const chunks = isCompressed
        ? pipeline(incoming, createGunzip({ chunkSize: UNZIPPED_BYTES }), () => undefined)
        : incoming;
      for await (const chunk of chunks) {
        listener?.onHeard();
        for (let at = 0; at < (chunk as Buffer).length; at += PIECE_BYTES)
          yield (chunk as Buffer).subarray(at, at + PIECE_BYTES);
      }
    } catch (error) {
      throw broken(this.where, error);
    }
  }
}
