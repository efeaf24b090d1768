import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect, createServer as createTcpServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { holdTime } from '../hold-time.ts';
import { certificateFor } from './certificate.ts';
import { connected, folderWith, json, kubeconfig } from './stand-in.ts';

async function listening(server: Server, host: string): Promise<number> {
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** It closes each connection, so that every request has a handshake. */
const serverWith = (tls) =>
  createServer(tls, (request, response) =>
    json({ host: request.headers.host }, 200, { connection: 'close' })(response, request),
  );

async function clientTrusting(ca: string, cluster: object) {
  const folder = folderWith({ ca, config: kubeconfig({ 'certificate-authority': 'ca', ...cluster }) });
  return { api: await connected({ kubeconfig: join(folder, 'config'), env: {} }), caFile: join(folder, 'ca') };
}

const hasIPv6 = Object.values(networkInterfaces()).some((each) => each?.some(({ address }) => address === '::1'));

describe.skipIf(!hasIPv6)('a server at an IPv6 address', () => {
  test.each([
    ['::1', undefined],
    ['2001:db8::1', '2001:db8:0::1'],
    ['2001:db8::1', '[2001:DB8::1]'],
  ])('is trusted with a certificate for %s, and a tls-server-name of %s', async (address, name) => {
    const tls = await certificateFor(address);
    const host = `[::1]:${await listening(serverWith(tls), '::1')}`;
    const { api } = await clientTrusting(tls.cert, { server: host, 'tls-server-name': name });
    expect(await api.get('/x')).toEqual({ host });
  });

  test.each([
    ['::2', 'ip'],
    ['127.0.0.1', 'ip'],
    ['localhost', 'dns'],
  ] as const)('is refused with a certificate for %s', async (name, type) => {
    const tls = await certificateFor(name, type);
    const { api } = await clientTrusting(tls.cert, { server: `[::1]:${await listening(serverWith(tls), '::1')}` });
    await expect(api.get('/x')).rejects.toThrow(/its certificate is not for ::1, but for .*tls-server-name$/);
  });

  test.each(['https', 'socks5'])('is reached through a %s proxy at one', async (scheme) => {
    const tls = await certificateFor('::1');
    const port = await listening(serverWith(tls), '::1');
    const asked: unknown[] = [];
    const tunnel = (client: Socket, target: unknown, agreement: string | Buffer): void => {
      asked.push(target);
      client.write(agreement);
      pipeline(client, connect(port, '::1'), client, () => undefined);
    };
    const proxy =
      scheme === 'https'
        ? createServer(tls).on('connect', ({ url }, client) => tunnel(client, url, 'HTTP/1.1 200 OK\r\n\r\n'))
        : createTcpServer((client) =>
            client.once('data', () => {
              client.write(Buffer.of(5, 0));
              client.once('data', (request) =>
                tunnel(client, request.toString('hex', 3, 20), Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)),
              );
            }),
          );
    const cluster = { server: `[::1]:${port}`, 'proxy-url': `${scheme}://[::1]:${await listening(proxy, '::1')}` };
    expect(await (await clientTrusting(tls.cert, cluster)).api.get('/x')).toEqual({ host: cluster.server });
    expect(asked).toEqual([scheme === 'https' ? cluster.server : `04${'1'.padStart(32, '0')}`]);
  });
});

test('a rotated authority is trusted within a minute, and a damaged file does not undo it', async () => {
  holdTime('Date');
  const [first, second] = [await certificateFor('127.0.0.1'), await certificateFor('127.0.0.1')];
  const server = serverWith(first);
  const host = `127.0.0.1:${await listening(server, '127.0.0.1')}`;
  const { api, caFile } = await clientTrusting(first.cert, { server: host });
  expect(await api.get('/x')).toEqual({ host });

  server.setSecureContext(second);
  await expect(api.get('/x')).rejects.toThrow('self-signed certificate');
  for (const content of [second.cert, '', first.cert.slice(0, 100)]) {
    writeFileSync(caFile, content);
    vi.advanceTimersByTime(60_000);
    expect(await api.get('/x')).toEqual({ host });
  }

  server.setSecureContext(first);
  await expect(api.get('/x')).rejects.toThrow('self-signed certificate');
});
