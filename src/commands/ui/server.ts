import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { codeOf, InputError, messageOf } from '../../core/errors.ts';
import { listed } from '../../core/prose.ts';
import { isSecret } from '../../platform/secret.ts';
import { LISTS, TABS, type View } from '../../report/html/view.ts';
import { LIVE_POLICY } from './live-page.ts';

export interface Dashboard {
  url: string;
  close(): void;
}

interface Answer {
  status: number;
  text: string;
}

/** Any port, so that a tunnel works. A page that rebinds its own name to loopback still sends that name. */
const LOOPBACK_HOST = /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?$/i;
const NODE_NAME = /^[a-z0-9][a-z0-9.-]{0,252}$/;
const LONGEST_SEARCH = 200;

const HEADERS = {
  allow: 'GET, HEAD',
  'cache-control': 'no-store',
  'content-security-policy': LIVE_POLICY,
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export async function serveDashboard(port: number, pageOf: (view: View) => Promise<string>): Promise<Dashboard> {
  // In the path, and not in a cookie: a browser sends that to every port of the host, another user's among them.
  const home = `/${randomBytes(16).toString('hex')}/`;
  const server = createServer((request, response) => {
    void answer(request, home, pageOf)
      .catch((error: unknown) => ({ status: 500, text: `${messageOf(error)}\n` }))
      .then(({ status, text }) => {
        const type = `text/${status === 200 ? 'html' : 'plain'}; charset=utf-8`;
        response
          .writeHead(status, { ...HEADERS, 'content-type': type, 'content-length': Buffer.byteLength(text) })
          .end(text);
      });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new InputError(`cannot listen on port ${port}: ${cause}; choose another with --port, or 0 for any`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${home}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(
  { method, url = '', headers }: IncomingMessage,
  home: string,
  pageOf: (view: View) => Promise<string>,
): Promise<Answer> {
  if (!LOOPBACK_HOST.test(headers.host ?? ''))
    return { status: 403, text: 'Open this page as 127.0.0.1 or localhost.\n' };
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, text: 'The dashboard is read-only.\n' };
  // Another site could not read the answer, but could keep bilge reading the cluster.
  const isForeign = ['cross-site', 'same-site'].includes(headers['sec-fetch-site'] ?? '');
  if (isForeign && headers['sec-fetch-dest'] !== 'document')
    return { status: 403, text: 'Other sites may only link here.\n' };
  const [path = ''] = url.split('?', 1);
  if (!isSecret(path, home)) return { status: 403, text: 'Open the whole address that bilge ui printed.\n' };

  const query = new URLSearchParams(url.slice(path.length));
  const node = query.get('node') ?? undefined;
  if (node !== undefined && !NODE_NAME.test(node)) return { status: 400, text: "That is not a node's name.\n" };
  const tab = TABS.find((each) => each === (query.get('page') ?? 'overview'));
  if (!tab) return { status: 404, text: `The pages are ${listed(TABS)}.\n` };
  const pages = Object.fromEntries(
    LISTS.map((list) => [list, Math.max(1, Number.parseInt(query.get(list) ?? '') || 1)]),
  );
  return {
    status: 200,
    text: await pageOf({ tab, search: (query.get('q') ?? '').slice(0, LONGEST_SEARCH), node, pages }),
  };
}
