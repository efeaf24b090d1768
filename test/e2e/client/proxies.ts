import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingMessage } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

const LOGIN = 'me:p@ss';

/** A proxy that wants a login, records the address that it is asked for, and always leads to the lab's API server. */
export async function startProxy(kind: 'http' | 'https' | 'socks5'): Promise<{ server: Server; tunnels: Set<string> }> {
  const tunnels = new Set<string>();
  const join = (client: Socket, target: string): void => {
    tunnels.add(target);
    pipeline(client, connect(443, '127.0.0.1'), client, () => undefined);
  };

  const onConnect = ({ url = '', headers }: IncomingMessage, client: Socket): void => {
    if (headers['proxy-authorization'] !== `Basic ${btoa(LOGIN)}`) {
      client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n').resume();
      return;
    }
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    join(client, url);
  };

  const onSocks = async (client: Socket): Promise<void> => {
    const next = async (): Promise<Buffer> => ((await once(client, 'data')) as [Buffer])[0];
    await next();
    client.write(Buffer.of(5, 2));
    client.write(Buffer.of(1, (await next()).equals(Buffer.from('\x01\x02me\x04p@ss')) ? 0 : 1));
    const request = await next();
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    join(client, `${request.subarray(4, 8).join('.')}:${String(request.readUInt16BE(8))}`);
  };

  const tls = { cert: readFileSync('/etc/lab/cert.pem'), key: readFileSync('/etc/lab/key.pem') };
  const server: Server =
    kind === 'socks5'
      ? createServer((client) => void onSocks(client))
      : (kind === 'http' ? createHttpServer() : createHttpsServer(tls)).on('connect', onConnect);
  await once(server.listen(3128, '127.0.0.1'), 'listening');
  return { server, tunnels };
}
