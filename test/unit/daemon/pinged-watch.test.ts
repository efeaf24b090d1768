import { once } from 'node:events';
import { createSecureServer, type Http2ServerResponse } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Informer } from '../../../src/daemon/informer.ts';
import type { Client } from '../../../src/platform/kube/client.ts';
import { holdTime } from '../hold-time.ts';
import { certificateFor } from '../platform/certificate.ts';
import { connected, folderWith, kubeconfig, TOKEN } from '../platform/stand-in.ts';
import { quietLog } from './readings.ts';

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 5 });
const line = (type: string, resourceVersion: string) =>
  `${JSON.stringify({ type, object: { metadata: { uid: 'a', resourceVersion } } })}\n`;

async function listening(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** An informer that pings, a server whose watches say nothing unless told to, and the wire between them. */
async function scene({ headers = {}, http2 = true } = {}) {
  const tls = await certificateFor('127.0.0.1');
  const watches: { seconds: number; from: string; response: Http2ServerResponse }[] = [];
  const seen = { pings: 0, warnings: [] as string[] };
  const answer = (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, 'https://127.0.0.1');
    if (request.headers.authorization !== `Bearer ${TOKEN}` || pathname !== '/prefix/api/v1/pods')
      return response.writeHead(404).end();
    if (!query.has('watch')) return response.end('{"metadata":{"resourceVersion":"5"},"items":[]}');
    watches.push({ seconds: Number(query.get('timeoutSeconds')), from: query.get('resourceVersion')!, response });
    response.writeHead(200, headers).write('\n');
  };
  const server = http2 ? createSecureServer({ ...tls, allowHTTP1: true }, answer) : createHttpsServer(tls, answer);
  const port = await listening(server.on('session', (session) => session.on('ping', () => seen.pings++)));
  const wires = new Set<Socket>();
  const relay = createServer((near) => {
    const far = connect(port, '127.0.0.1').on('error', () => undefined);
    wires.add(near.on('error', () => undefined).on('close', () => wires.delete(near) && far.destroy()));
    near.pipe(far).pipe(near);
  });
  const cluster = { server: `https://127.0.0.1:${await listening(relay)}/prefix`, 'certificate-authority': 'ca' };
  const folder = folderWith({ ca: tls.cert, config: kubeconfig(cluster) });
  const timing = { silenceMs: 2000, backoffMs: 20 };
  const client = (await connected({ kubeconfig: join(folder, 'config'), env: {}, timing })) as Client;
  const log = { ...quietLog, warn: ({ error }) => void seen.warnings.push(error) };
  const informer = new Informer(client, { path: '/api/v1/pods', ping: true }, log as never);
  const stop = new AbortController();
  const running = informer.run(stop.signal);
  onTestFinished(() => stop.abort());
  await until(() => expect(informer.whyBehind()).toBeUndefined());
  return { informer, watches, seen, wires, client, stop, running };
}

test('a quiet watch outlasts the limit on silence, brings what changes, and is followed by another long one', async () => {
  holdTime('setTimeout', 'clearTimeout', 'setInterval', 'clearInterval');
  const { informer, watches, seen, wires, client, stop, running } = await scene();
  await until(() => expect(seen.pings).toBeGreaterThanOrEqual(3));
  expect([informer.whyBehind(), watches.length]).toEqual([undefined, 1]);
  watches[0].response.end();
  await until(() => expect(watches).toHaveLength(2));
  watches[1].response.write(line('ADDED', '6'));
  await until(() => expect([...informer.items()]).toHaveLength(1));
  expect(watches.map(({ seconds }) => seconds >= 1800)).toEqual([true, true]);
  expect(seen.warnings).toEqual([]);

  stop.abort();
  await Promise.all([running, client.close()]);
  await until(() => expect(wires.size).toBe(0));
});

test.each([
  ['answers no ping', (wire: Socket) => wire.unpipe(), /no answer in 2s/],
  ['closes', (wire: Socket) => wire.end(), /lost the connection/],
  ['is reset', (wire: Socket) => wire.resetAndDestroy(), /lost the connection/],
])('a watch is behind when its connection %s, and resumes on another', async (_, fault, reason) => {
  const { informer, watches, seen, wires, stop } = await scene();
  for (const wire of wires) fault(wire);
  await until(() => expect(seen.warnings).toEqual([expect.stringMatching(reason)]));
  await informer.synced(stop.signal);
  expect(watches.map(({ from }) => from)).toEqual(['5', '5']);
});

test('a watch whose bookmarks have stopped is opened again, though pings are answered', async () => {
  const { watches } = await scene();
  watches[0].response.write(line('BOOKMARK', '9'));
  await until(() => expect(watches.map(({ from }) => from)).toEqual(['5', '9']));
});

test.each([{ headers: { server: 'envoy' } }, { headers: { via: '2 proxy' } }, { http2: false }])(
  'with %j no ping is trusted, and a quiet watch is followed by a short one',
  async (options) => {
    const { watches, seen } = await scene(options);
    await until(() => expect(watches).toHaveLength(2));
    expect([seen.pings, watches[1].seconds <= 2]).toEqual([0, true]);
  },
);
