import { X509Certificate } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { Agent, type ClientRequest } from 'node:http';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import type { Duplex } from 'node:stream';
import {
  checkServerIdentity,
  connect as connectTls,
  createSecureContext,
  TLSSocket,
  type ConnectionOptions,
  type PeerCertificate,
  type SecureContext,
} from 'node:tls';
import { messageOf } from '../../../core/errors.ts';
import { follow, untilAborted } from '../../abort.ts';
import type { Route } from '../access.ts';
import type { Credential } from '../credentials/credential.ts';
import { silent, unreachable } from './failures.ts';
import { addressOf } from './proxy.ts';

/** Shorter than the idle limit of the usual load balancers, some of which drop a connection without a word. */
const IDLE_MS = 30_000;

/** Kept-alive connections along one route, all with the same client certificate. */
export class Pool extends Agent {
  readonly credential: Credential;
  readonly #where: string;
  readonly #route: Route;
  readonly #connectMs: number;
  readonly #dialling = new Set<AbortController>();
  #trust?: { ca: Route['ca']; context: SecureContext };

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

  /** A connection outside the pool, for its caller to close. Undefined if the server does not speak HTTP/2. */
  async dialHttp2(signal: AbortSignal): Promise<Duplex | undefined> {
    if (this.#route.server.protocol !== 'https:') return undefined;
    const socket = await this.#dial(['h2', 'http/1.1'], signal);
    if (socket instanceof TLSSocket && socket.alpnProtocol === 'h2') return socket;
    socket.destroy();
    return undefined;
  }

  override destroy(): void {
    for (const attempt of this.#dialling) attempt.abort();
    super.destroy();
  }

  async #dial(protocols?: string[], signal?: AbortSignal): Promise<Duplex> {
    const attempt = new AbortController();
    const unfollow = follow(signal, attempt);
    const timer = setTimeout(() => attempt.abort(), this.#connectMs);
    this.#dialling.add(attempt);
    try {
      const { ca, latestCa } = this.#route;
      const route = { ...this.#route, ca: latestCa ? await untilAborted(latestCa(), attempt.signal) : ca };
      return await dial(route, () => this.#contextFor(route), attempt.signal, protocols);
    } catch (error) {
      throw attempt.signal.aborted ? silent(this.#where, this.#connectMs, false) : unreachable(this.#where, error);
    } finally {
      clearTimeout(timer);
      unfollow();
      this.#dialling.delete(attempt);
    }
  }

  /** Making one costs more than a handshake. */
  #contextFor({ ca }: Route): SecureContext {
    const { cert, key } = this.credential;
    if (!this.#trust || this.#trust.ca !== ca)
      this.#trust = { ca, context: createSecureContext({ ca, cert, key, allowPartialTrustChain: true }) };
    return this.#trust.context;
  }
}

/** A socket that is ready for HTTP with the server: through the proxy, and past the TLS handshake. */
async function dial(
  route: Route,
  secureContext: () => SecureContext,
  signal: AbortSignal,
  ALPNProtocols?: string[],
): Promise<Socket> {
  const { server, proxy, serverName = addressOf(server).host } = route;
  const layers: Socket[] = [];
  // A layer's error also reaches whoever uses it; with no listener here it would end the process.
  const keep = (socket: Socket): Socket => {
    layers.push(socket.on('error', () => undefined));
    return socket;
  };

  try {
    let socket;
    if (proxy?.protocol.startsWith('http')) socket = keep(await tunnelByConnect(route, proxy, signal));
    else {
      socket = keep(connectTcp(addressOf(proxy ?? server)));
      await once(socket, 'connect', { signal });
      if (proxy) await untilAborted(tunnelBySocks(socket, proxy, server), signal);
    }
    socket.setNoDelay();
    if (server.protocol !== 'https:') return socket;
    const options = { socket, secureContext: secureContext(), ALPNProtocols, ...trustIn(route, serverName) };
    const secure = keep(connectTls(options));
    await once(secure, 'secureConnect', { signal });
    return secure;
  } catch (error) {
    for (const layer of layers.reverse()) layer.destroy();
    throw error;
  }
}

function trustIn({ ca, insecure }: Route, name: string): ConnectionOptions {
  const address = name.replace(/^\[|\]$|%.*/g, '');
  return {
    ca,
    // Go trusts every certificate in the bundle, where OpenSSL would look on for a self-signed root.
    allowPartialTrustChain: true,
    rejectUnauthorized: !insecure,
    servername: isIP(address) ? undefined : name,
    checkServerIdentity: (_host, certificate) =>
      isIP(address) ? checkAddress(address, certificate) : checkServerIdentity(name, certificate),
  };
}

/** In some releases of Node, `checkServerIdentity` matches no IPv6 address (nodejs/node#64144). */
function checkAddress(address: string, { raw, subjectaltname = 'no address' }: PeerCertificate): Error | undefined {
  if (new X509Certificate(raw).checkIP(address) !== undefined) return undefined;
  const error = new Error(`its certificate is not for ${address}, but for ${subjectaltname}`);
  return Object.assign(error, { code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
}

/** The agent only makes the tunnel. Left to carry requests, it would pass a proxy's refusal off as the server's answer. */
async function tunnelByConnect(route: Route, proxy: URL, signal: AbortSignal): Promise<Socket> {
  const { HttpsProxyAgent } = await import('https-proxy-agent');
  // Not in the URL, which the agent prints when DEBUG is set.
  const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = proxy.username ? { 'Proxy-Authorization': `Basic ${login}` } : {};
  const options = { ...trustIn(route, addressOf(proxy).host), headers, signal, keepAlive: true };

  // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- `connect` uses only its events
  const events = new EventEmitter() as ClientRequest;
  const [[{ statusCode, statusText }], socket] = await Promise.all([
    once(events, 'proxyConnect') as Promise<[{ statusCode: number; statusText: string }]>,
    new HttpsProxyAgent(proxy.origin, options).connect(events, { ...addressOf(route.server), secureEndpoint: false }),
  ]).catch((error: unknown) => {
    // The agent gives no code when the proxy hangs up, which is worth another try. Nor has a malformed answer, which is not.
    const hasHungUp = messageOf(error).startsWith('Proxy connection ended');
    throw hasHungUp ? Object.assign(new Error('the proxy hung up', { cause: error }), { code: 'ECONNRESET' }) : error;
  });
  if (statusCode !== 200) throw new Error(`the proxy answered ${statusCode} ${statusText}`);
  return socket;
}

/** Over a socket that is ours to close. `socks-proxy-agent` makes its own, which no signal can end. */
async function tunnelBySocks(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { default: socks } = await import('socks');
  await socks.SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    destination: addressOf(server),
    proxy: { ...addressOf(proxy), type: 5, userId: unescape(proxy.username), password: unescape(proxy.password) },
  });
}
