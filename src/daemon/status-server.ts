import { once } from 'node:events';
import { createServer } from 'node:http';
import { InputError, messageOf } from '../model/errors.ts';

export interface Status {
  /** Prometheus' text format. */
  metrics: () => string;
  isLive: () => boolean;
  isReady: () => boolean;
}

const TIMEOUT_MS = 10_000;

/** Serves /metrics, /healthz and /readyz. Resolves to what closes the server. */
export async function serveStatus(address: { host?: string; port: number }, status: Status): Promise<() => void> {
  const verdict = (isWell: boolean): [number, string] => (isWell ? [200, 'ok\n'] : [503, 'not ok\n']);
  const pages = new Map<string | undefined, () => [number, string]>([
    ['/metrics', () => [200, status.metrics()]],
    ['/healthz', () => verdict(status.isLive())],
    ['/readyz', () => verdict(status.isReady())],
  ]);
  const server = createServer({ requestTimeout: TIMEOUT_MS, headersTimeout: TIMEOUT_MS }, (request, response) => {
    const [code, text] = pages.get(request.url?.split('?')[0])?.() ?? [404, 'not found\n'];
    response.writeHead(code, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(text);
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    throw new InputError(`cannot serve metrics: ${messageOf(error)}; choose another address with --listen`);
  }
  return () => {
    server.close();
    server.closeAllConnections();
  };
}
