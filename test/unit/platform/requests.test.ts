import { once } from 'node:events';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ApiError, type KubeApi } from '../../../src/platform/kube/api.ts';
import { clientOf, json, plain, standIn, status, TOKEN, type Answer } from './stand-in.ts';

const page = (items: number[], token?: string): Answer => json({ metadata: { continue: token }, items });
const reset: Answer = (response) => response.destroy();
const silence: Answer = () => undefined;
const throttled = plain(429, 'Too many requests, please try again later.\n', { 'retry-after': '0' });
const all = (api: KubeApi, consistent = false): Promise<unknown[]> => api.list('/pods', { consistent }, (item) => item);

const HALF = '{"items":[1,2,';
const cuts: Record<string, Answer> = {
  'a reset': (response) => response.write(HALF, () => response.destroy()),
  'a clean end': (response) => response.end(HALF),
  'an empty body': (response) => response.end(),
  'gzip without its trailer': (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('{"items":[1,2]}').subarray(0, -8)),
};

async function mutePort(): Promise<{ server: Server; address: string }> {
  const server = createServer((socket) => socket.resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { server, address: `127.0.0.1:${String((server.address() as AddressInfo).port)}` };
}

describe('lists', () => {
  test('go on past an empty page, and begin again after a 410', async () => {
    const { url, requests } = await standIn(
      page([9], 'a'),
      status(410, 'too old'),
      page([1], 'b'),
      page([], 'c'),
      page([2]),
    );
    expect(await all(await clientOf(url), true)).toEqual([1, 2]);
    expect(requests.map((request) => request.url?.replace('/pods?limit=500', ''))).toEqual([
      '',
      '&continue=a',
      '',
      '&continue=b',
      '&continue=c',
    ]);
    expect(new Set(requests.map((request) => request.socket)).size).toBe(1);
  });

  test.each(Object.entries(cuts))('cut short by %s are read again, and never count as whole', async (_name, cut) => {
    const pages: Answer = (response, request) =>
      (request.url?.includes('continue') ? page([1, 2, 3]) : page([0], 'a'))(response, request);
    expect(await all(await clientOf((await standIn(pages, cut, pages)).url), true)).toEqual([0, 1, 2, 3]);
    await expect(all(await clientOf((await standIn(cut)).url))).rejects.toThrow(/cut short|lost the connection/);
  });

  test("pass on the caller's own error without a retry", async () => {
    const { url, requests } = await standIn(page([1]));
    const listing = (await clientOf(url)).list('/pods', {}, () => {
      throw new TypeError('mine');
    });
    await expect(listing).rejects.toThrow(new TypeError('mine'));
    expect(requests).toHaveLength(1);
  });

  test("do not take a gateway's login page for an empty list", async () => {
    const { url } = await standIn(plain(200, '<html>Sign in</html>'));
    await expect(all(await clientOf(url))).rejects.toThrow('is not the JSON that was asked for');
  });
});

describe('reads', () => {
  test('keep the path prefix, and say who is asking', async () => {
    const { url, requests } = await standIn(json({}));
    await (await clientOf(`${url}/k8s/clusters/c-1/`)).get('/version');
    expect(requests[0]).toMatchObject({
      url: '/k8s/clusters/c-1/version',
      headers: { 'accept-encoding': 'gzip', authorization: `Bearer ${TOKEN}` },
    });
    expect(requests[0]?.headers['user-agent']).toMatch(/^bilge\/\d/);
  });

  test('outlast throttling, server errors and a reset', async () => {
    const { url } = await standIn(throttled, status(500, 'etcd'), reset, plain(502, ''), json({ ok: true }));
    expect(await (await clientOf(url)).get('/x')).toEqual({ ok: true });
  });

  test('wait as long as Retry-After says', async () => {
    const { url } = await standIn(plain(429, '', { 'retry-after': '1' }), json({}));
    const started = performance.now();
    await (await clientOf(url)).get('/x');
    expect(performance.now() - started).toBeGreaterThan(990);
  });

  test.each([
    [status(500, 'etcd\nis down'), 4, /answered 500 Internal Server Error: etcd is down$/],
    [throttled, 11, /Too many requests, please try again later\.$/],
    [status(403, 'pods is forbidden'), 1, /^pods is forbidden$/],
    [status(401, 'Unauthorized'), 1, /401 Unauthorized; check the credentials/],
    [plain(302, '', { location: '/login' }), 1, /answered 302 Found$/],
    [plain(400, `bad header: Bearer ${TOKEN}`), 1, /bad header: Bearer \[redacted\]$/],
  ])('give up in the end: %#', async (answer, tries, message) => {
    const { url, requests } = await standIn(answer);
    await expect((await clientOf(url)).get('/x')).rejects.toThrow(message);
    expect(requests).toHaveLength(tries);
  });

  test.each([plain(404, '<html>nginx</html>'), json({ message: 'no route' }, 404)])(
    "do not take a proxy's 404 for absence: %#",
    async (answer) => {
      const reading = (await clientOf((await standIn(answer)).url)).get('/x');
      await expect(reading).rejects.toThrow('answered 404');
      await expect(reading).rejects.not.toBeInstanceOf(ApiError);
    },
  );
});

describe('writes', () => {
  test('are sent again after flow control turned them away', async () => {
    const { url } = await standIn(throttled, json({ ok: true }));
    expect(await (await clientOf(url)).send('DELETE', '/x', {})).toEqual({ ok: true });
  });

  test.each([
    [
      'a disruption budget',
      status(429, 'no', { causes: [{ reason: 'DisruptionBudget' }] }),
      { causes: ['DisruptionBudget'] },
    ],
    ['a wait that would outlast their check', plain(429, '', { 'retry-after': '30' }), { status: 429 }],
    ['a server error', status(500, 'etcd'), { status: 500 }],
    ['a reset', reset, { message: expect.stringContaining('may or may not have been made') as string }],
  ])('are not sent again after %s', async (_name, answer, error) => {
    const { url, requests } = await standIn(answer, json({}));
    await expect((await clientOf(url)).send('POST', '/x', {})).rejects.toMatchObject(error);
    expect(requests).toHaveLength(1);
  });
});

describe('a server that does not answer', () => {
  test('is named when it refuses', async () => {
    const { server, address } = await mutePort();
    await once(server.close(), 'close');
    await expect((await clientOf(`https://${address}`)).get('/x')).rejects.toThrow(
      `cannot connect to the API server https://${address}: connection refused`,
    );
  });

  test('times out in the handshake', async () => {
    const api = await clientOf(`https://${(await mutePort()).address}`, { connectMs: 100 });
    await expect(api.get('/x')).rejects.toThrow(/cannot connect .* no answer in 0.1s/);
  });

  const stalls: Record<string, Answer> = {
    'before the headers': silence,
    'in the body': (response) => response.write(HALF),
    'in a compressed body': (response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).write(gzipSync(HALF).subarray(0, -8)),
  };

  test.each(Object.entries(stalls))('times out %s', async (_name, stall) => {
    await expect(all(await clientOf((await standIn(stall)).url, { silenceMs: 100 }))).rejects.toThrow('timed out');
  });

  test.each(Object.entries({ ...stalls, 'between tries': plain(429, '', { 'retry-after': '30' }) }))(
    'is given up at once on a signal %s',
    async (_name, stall) => {
      const { url, requests } = await standIn(stall);
      const stop = new AbortController();
      const listing = (await clientOf(url)).list('/pods', { signal: stop.signal }, (item) => item);
      await vi.waitUntil(() => requests.length > 0, 20_000);
      stop.abort(new Error('interrupted'));
      await expect(listing).rejects.toThrow('interrupted');
    },
  );

  test('keeps no connection after close, even one in its handshake', async () => {
    const { server, address } = await mutePort();
    const api = await clientOf(`https://${address}`, { connectMs: 600_000 });
    const reading = expect(api.get('/x')).rejects.toThrow('has been closed');
    await once(server, 'connection');
    await api.close();
    await reading;
    await once(server.close(), 'close');
  });
});
