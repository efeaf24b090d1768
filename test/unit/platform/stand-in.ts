import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmdirSync, unlinkSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { KubeApi } from '../../../src/platform/kube/api.ts';
import { connect } from '../../../src/platform/kube/connect.ts';

export type Answer = (response: ServerResponse, request: IncomingMessage) => unknown;

export const TOKEN = 'secret-token-0123456789';

/** A server on loopback that gives these answers in turn, and then repeats the last. */
export async function standIn(...answers: Answer[]): Promise<{ url: string; requests: IncomingMessage[] }> {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    answers[Math.min(requests.push(request), answers.length) - 1]?.(response, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${String((server.address() as AddressInfo).port)}`, requests };
}

export function json(body: unknown, code = 200, headers = {}): Answer {
  return (response) =>
    response.writeHead(code, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export function status(code: number, message: string, details?: object): Answer {
  return json({ kind: 'Status', code, message, details }, code);
}

export function plain(code: number, text: string, headers = {}): Answer {
  return (response) => response.writeHead(code, headers).end(text);
}

/** A folder with these files in it, for the length of the test. Objects are written as JSON. */
export function folderWith(files: Record<string, object | string>): string {
  const folder = mkdtempSync(join(tmpdir(), 'bilge-client-'));
  onTestFinished(() => {
    removeFolder(folder);
  });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const bytes = typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content);
    writeFileSync(join(folder, name), bytes, { mode: 0o700 });
  }
  return folder;
}

function removeFolder(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    (entry.isDirectory() ? removeFolder : unlinkSync)(join(folder, entry.name));
  }
  rmdirSync(folder);
}

export function kubeconfig(cluster: object, user: object = { token: TOKEN }, name = 'test'): object {
  return {
    'current-context': name,
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}

export async function connected(options: Parameters<typeof connect>[0]): Promise<KubeApi> {
  const api = await connect({ ...options, timing: { backoffMs: 1, ...options.timing } });
  if (!api) throw new Error('no credentials were found');
  onTestFinished(() => api.close());
  return api;
}

export function clientOf(server: string, timing = {}): Promise<KubeApi> {
  return connected({ kubeconfig: join(folderWith({ config: kubeconfig({ server }) }), 'config'), env: {}, timing });
}
