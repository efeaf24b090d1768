// Runs on the lab's node: `proxy FAULTS ARGS...` runs bilge through a proxy on loopback, and prints a Passage.
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import { request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { DEFAULT_TIMING } from '../../../src/platform/kube/timing.ts';
import { run, type Result } from '../../lab/process.ts';

/** The patterns match a request's label, such as `cached pods`, `list jobs`, `page jobs`, `get jobs` or `delete jobs`. */
export interface Fault {
  kind: keyof typeof faults;
  on?: string;
  /** It begins with the first such request, or just after it. */
  from?: string;
  after?: string;
  /** It strikes each label once. */
  passing?: boolean;
}

export interface Passage extends Result {
  /** For each fault, the labels of the requests that it struck. */
  struck: string[][];
  /** The writes that reached the API server, as `METHOD path`, but for Events and asking who the user is. */
  writes: string[];
}

interface Call {
  method: string;
  url: URL;
  headers: OutgoingHttpHeaders;
  body: Buffer;
  isPassing?: boolean;
}

type Answer = { status: number; headers?: OutgoingHttpHeaders; body: string; isCut?: boolean } | undefined;

const [given = '[]', ...args] = process.argv.slice(2);
const planned = (JSON.parse(given) as Fault[]).map((fault) => ({
  ...fault,
  struck: [] as string[],
  isArmed: !(fault.from ?? fault.after),
}));
const folder = mkdtempSync('/tmp/proxy-');
const ca = readFileSync('/etc/lab/cert.pem');
const [adminToken] = readFileSync('/etc/lab/tokens.csv', 'utf8').split(',');
const CACHE = '/tmp/proxy-cache.json';
const cache = (existsSync(CACHE) ? JSON.parse(readFileSync(CACHE, 'utf8')) : {}) as Record<string, Answer>;
const AFTER_EMPTY = 'after-empty:';
const writes: string[] = [];
const expired = new Set<unknown>();

const keyOf = ({ url, headers }: Call): string => `${url.href} ${String(headers.accept)}`;
const status = (code: number, message: string): Answer => ({
  status: code,
  body: JSON.stringify({ kind: 'Status', code, message }),
});

/** No answer is a stall. The 401 and the 403 are the API server's own. */
const faults = {
  429: ({ isPassing }: Call): Answer => ({
    status: 429,
    headers: { 'retry-after': isPassing ? '1' : '300' },
    body: 'Too many requests, please try again later.\n',
  }),
  410: (): Answer => status(410, 'The provided continue parameter is too old to display a consistent list result.'),
  500: (): Answer => status(500, 'etcdserver: request timed out'),
  403: (call: Call) => forward({ ...call, headers: { ...call.headers, 'impersonate-user': 'nobody' } }),
  401: (call: Call) => {
    // A passing one is a rotation, of which there is one a run.
    expired.add(call.isPassing ? 'Bearer first' : call.headers.authorization);
    if (call.isPassing) writeFileSync(`${folder}/token`, 'second');
    return forward(call);
  },
  cut: async (call: Call): Promise<Answer> => ({ ...(await forward(call)), isCut: true }),
  stall: (): Answer => undefined,
  'empty page': ({ url }: Call): Answer => ({
    status: 200,
    body: JSON.stringify({ metadata: { continue: AFTER_EMPTY + (url.searchParams.get('continue') ?? '') }, items: [] }),
  }),
  freeze: async (call: Call) => (cache[keyOf(call)] = await forward(call)),
  stale: (call: Call) => cache[keyOf(call)] ?? forward(call),
};

async function forward({ method, url, headers, body }: Call): Promise<NonNullable<Answer>> {
  const query = new URLSearchParams(url.search);
  const token = query.get('continue')?.replaceAll(AFTER_EMPTY, '');
  if (token !== undefined) query.set('continue', token);
  // So that a handful of objects takes several pages.
  if (query.has('limit') && query.get('resourceVersion') !== '0') query.set('limit', '2');
  const authorization = expired.has(headers.authorization) ? headers.authorization : `Bearer ${String(adminToken)}`;
  const outgoing = request(`https://127.0.0.1${url.pathname}?${query.toString()}`, {
    method,
    ca,
    headers: { ...headers, authorization, host: '127.0.0.1', 'accept-encoding': 'identity' },
  });
  const [incoming] = (await once(outgoing.end(body), 'response')) as [IncomingMessage];
  const isChange = method !== 'GET' && !/\/(events|selfsubjectreviews)$/.test(url.pathname);
  if (isChange && incoming.statusCode !== 401 && incoming.statusCode !== 403) writes.push(`${method} ${url.pathname}`);
  return {
    status: incoming.statusCode ?? 0,
    headers: { 'content-type': incoming.headers['content-type'] ?? 'text/plain' },
    body: (await buffer(incoming)).toString('latin1'),
  };
}

function labelOf({ method, url: { pathname, searchParams } }: Call): string {
  const [, resource, name] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+(?=\/))?\/([^/]+)(\/.+)?$/.exec(pathname) ?? [];
  if (!resource || name || method !== 'GET') return `${method.toLowerCase()} ${resource ?? pathname}`;
  if (searchParams.has('continue')) return `page ${resource}`;
  return `${searchParams.get('resourceVersion') === '0' ? 'cached' : 'list'} ${resource}`;
}

async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = '', url = '', headers } = incoming;
  const call = { method, url: new URL(url, 'http://127.0.0.1'), headers, body: await buffer(incoming) };
  const label = labelOf(call);
  const is = (pattern?: string): boolean => pattern !== undefined && new RegExp(`^(${pattern})$`).test(label);
  for (const each of planned) each.isArmed ||= is(each.from);
  const fault = planned.find(
    ({ isArmed, on = '.*', passing, struck }) => isArmed && is(on) && !(passing && struck.includes(label)),
  );
  for (const each of planned) each.isArmed ||= is(each.after);
  fault?.struck.push(label);

  const answer: Answer = await (fault ? faults[fault.kind]({ ...call, isPassing: fault.passing }) : forward(call));
  if (!answer) return;
  response.writeHead(answer.status, answer.headers);
  if (answer.isCut) response.write(answer.body.slice(0, answer.body.length * 0.7), 'latin1', () => response.destroy());
  else response.end(answer.body, 'latin1');
}

const server = createServer((incoming, response) => void serve(incoming, response).catch(() => response.destroy()));
await once(server.listen(0, '127.0.0.1'), 'listening');
writeFileSync(`${folder}/token`, 'first');
const kubeconfig = {
  'current-context': 'c',
  clusters: [{ name: 'c', cluster: { server: `http://127.0.0.1:${String((server.address() as AddressInfo).port)}` } }],
  users: [{ name: 'c', user: { tokenFile: 'token' } }],
  contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
};
writeFileSync(`${folder}/config`, JSON.stringify(kubeconfig));
// One lost connection is noticed after 65 seconds, which this makes 2.
writeFileSync(
  `${folder}/hurry.cjs`,
  `const { prototype } = require('node:net').Socket, real = prototype.setTimeout;
  prototype.setTimeout = function (ms, then) { return real.call(this, ms === ${String(DEFAULT_TIMING.silenceMs)} ? 2000 : ms, then); };`,
);
const isHurried = planned.some(({ kind, passing }) => kind === 'stall' && passing);
const NODE_OPTIONS = isHurried ? `--require ${folder}/hurry.cjs` : undefined;
const result = await run(args, { env: { ...process.env, NODE_OPTIONS, KUBECONFIG: `${folder}/config` } });
server.close().closeAllConnections();
if (planned.some(({ kind }) => kind === 'freeze')) writeFileSync(CACHE, JSON.stringify(cache));
console.log(JSON.stringify({ ...result, struck: planned.map(({ struck }) => struck), writes } satisfies Passage));
