import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { notify } from '../../../src/daemon/notify/index.ts';
import { messageFor } from '../../../src/daemon/notify/message.ts';
import { criticalsOf, newsOf, nothingPosted } from '../../../src/daemon/notify/news.ts';
import { Notifier } from '../../../src/daemon/notify/notifier.ts';
import { post, readAddress } from '../../../src/daemon/notify/post.ts';
import { PostedStore } from '../../../src/daemon/notify/write-posted.ts';
import { MemoryCluster, object } from '../../builders/cluster.ts';
import { ago, emptyReport, findingOn } from '../../builders/fleet.ts';
import { scratchFile } from '../scratch-folder.ts';
import { quietLog } from './readings.ts';

const { signal } = new AbortController();
const term = { stop: signal, signal, check() {} };
const critical = (node: string, changes = {}) => findingOn(node, { severity: 'critical', ...changes });
const deletion = (index: number) => ({
  ...{ id: index.toString(16).padStart(12, '0'), at: ago(1), finding: 'f', action: 'delete-job', risk: 'safe' },
  ...{ target: `Job shop/${index}`, outcome: 'done', freed: { jobs: 1 }, why: 'It piles up.' },
});
const reportOf = (findings, count = 0, done = count) =>
  emptyReport({
    findings,
    actions: Array.from({ length: count }, (_, index) => deletion(index)),
    actionTotals: { since: ago(9), done, failed: 0, freed: {} },
  });

function cluster() {
  const world = {
    report: reportOf([]),
    stored: undefined,
    answer: undefined,
    posts: [],
    dropped: [],
    isApiDown: false,
  };
  const leader = (earlier?) =>
    new Notifier({
      report: () => world.report,
      earlier,
      ofAgents: () => [],
      post: async (news) => (
        world.posts.push([news.findings.length, news.actions.length, news.unlisted]),
        world.answer
      ),
      store: {
        load: async () => (world.isApiDown ? Promise.reject(new Error('down')) : world.stored),
        save: async (posted) => void (world.stored = posted),
      },
      onGivingUp: async (message) => void world.dropped.push(message),
      gatherMs: 15_000,
      log: quietLog,
    });
  return { world, leader };
}

test('each thing is posted once, whoever leads, and nothing while that cannot be known', async () => {
  const { world, leader } = cluster();
  const first = leader(reportOf([], 2));
  world.report = reportOf([critical('a'), findingOn('b')], 5, 500);
  for (const notifier of [first, first, leader()]) await notifier.pass(term);
  world.isApiDown = true;
  await leader().pass(term);
  expect(world.posts).toEqual([[1, 3, 495]]);
});

test('a notice is retried with backoff, by the next leader too, and then given up', async () => {
  const { world, leader } = cluster();
  Object.assign(world, {
    report: reportOf([], 1),
    answer: { problem: 'the webhook answered 429', retryAfterMs: 40_000 },
  });
  await leader().pass(term);
  const [next, waits] = [leader(world.report), []];
  for (let count = 0; count < 13; count++) waits.push((await next.pass(term)) / 1000);
  expect(waits).toEqual([40, 40, 60, 120, 240, 480, 600, 600, 600, 600, 600, 15, 15]);
  expect([world.posts.length, world.dropped]).toEqual([13, [expect.stringMatching('12 tries: .*429')]]);
});

test('a record of version 1 opens whole, and is written only on change', async () => {
  const text = JSON.stringify(
    JSON.parse(readFileSync(new URL('../../formats/posted-v1.json', import.meta.url), 'utf8')),
  );
  const api = new MemoryCluster(
    object('Lease', 'notices', { metadata: { annotations: { 'kubebilge.dev/posted': text } } }),
  );
  const store = new PostedStore(api, 'notices');
  const posted = await store.load(signal);
  for (const tried of [61, 62, 62]) await store.save({ ...posted, tried }, signal);
  expect([JSON.stringify(posted), api.sent.map(({ method }) => method)]).toEqual([text, ['PUT']]);
});

test('a controller that has lost its Lease posts nothing', async () => {
  const { world, leader } = cluster();
  world.report = reportOf([], 1);
  await leader().pass({ ...term, check: () => AbortSignal.abort().throwIfAborted() });
  expect(world.posts).toEqual([]);
});

test('a finding that flaps is news again only after an hour, and no node can silence another', () => {
  const [report, of] = [reportOf([]), (node) => criticalsOf(reportOf([critical(node)]), node)];
  let posted = nothingPosted(undefined);
  const counts = [
    [0, of('a')],
    [1, []],
    [2, [...of('a'), ...of('b')]],
    [3, []],
    [64, []],
    [65, of('a')],
  ].map(([minute, criticals]) => {
    const { news, next } = newsOf(posted, criticals, report, 1e12 + minute * 60_000);
    posted = next;
    return news?.findings.length ?? 0;
  });
  expect(counts).toEqual([1, 0, 1, 0, 0, 1]);
});

test('a controller that stops while it posts leaves the notice to the next', async () => {
  const { world, leader } = cluster();
  Object.assign(world, { report: reportOf([], 1), answer: { problem: 'the webhook did not answer in time' } });
  const notifier = leader();
  for (let count = 0; count < 12; count++) await notifier.pass({ ...term, signal: AbortSignal.abort() });
  expect([world.dropped, world.stored]).toEqual([[], undefined]);
});

test("an agent's findings are its own node's, and bounded in number and length", () => {
  const findings = Array.from({ length: 30 }, (_, id) => critical('other', { id: `${id}`, summary: 'a'.repeat(900) }));
  expect(criticalsOf(reportOf(findings), 'own')).toMatchObject(
    Array(20).fill({ node: 'own', summary: 'a'.repeat(500) }),
  );
  expect(criticalsOf(reportOf(findings), undefined)).toHaveLength(30);
});

test('what is remembered fits an annotation, tells nodes apart, and has no skipped action', () => {
  const report = emptyReport({ actions: [{ ...deletion(0), outcome: 'skipped' }] });
  const criticals = Array.from({ length: 8001 }, (_, index) => ({ id: 'same', node: `n${index}` }));
  const { news, next } = newsOf(nothingPosted(undefined), criticals, report, 1e12);
  expect([news.findings.length, news.actions]).toEqual([8000, []]);
  expect(JSON.stringify(next).length).toBeLessThan(256 * 1024);
});

test("Slack's text is grouped, bounded and mentions nobody", () => {
  const summary = '<!channel> <http://localhost|a> & @here [a](b)\nfake';
  const findings = Array.from({ length: 500 }, (_, index) =>
    critical(`n${index}`, { summary, rule: `r${index % 50}` }),
  );
  const { text } = messageFor({ findings, actions: reportOf([], 60).actions, unlisted: 4 }, 'slack', 'prod');
  const lines = text.split('\n');
  expect(lines).toHaveLength(14);
  expect(lines[0]).toBe('bilge in prod: 500 new critical findings and 64 actions by the controller');
  expect(lines[12]).toBe('• delete-job on Job shop/0, Job shop/1 and 58 more, which freed 60 Jobs. Why: It piles up.');
  expect(text).not.toMatch(/[<>]|@here|\]\(|& /);
  expect(messageFor({ findings, actions: [], unlisted: 0 }, 'json')).toMatchObject({ omitted: { findings: 300 } });
});

test('an action that failed is not told as done', () => {
  const actions = [{ ...deletion(0), outcome: 'failed', reason: 'it is still there' }];
  expect(messageFor({ findings: [], actions, unlisted: 0 }, 'slack').text).toMatch(/ failed: it is still there$/);
});

test('with no address, nothing is watched or stored', async () => {
  const api = new MemoryCluster();
  await notify({ client: api, log: quietLog }, { interval: 1 }, term, { report: () => reportOf([], 1) });
  expect(api.sent).toEqual([]);
});

describe('the address', () => {
  async function hook(answer) {
    const server = createServer((request, response) => answer(response, request)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return scratchFile('url', `http://bot:hunter2@127.0.0.1:${server.address().port}/hunter2\n`);
  }

  test.each([
    [(response, { headers }) => response.writeHead(headers.authorization ? 204 : 401).end(), undefined],
    [(response) => response.writeHead(429, { 'retry-after': 7 }).end('hunter2'), ['the webhook answered 429', 7000]],
    [(response) => response.writeHead(307, { location: '/elsewhere' }).end(), ['the webhook answered 307']],
    [(response) => response.destroy(), ['the webhook was not reached (ECONNRESET)']],
  ])('is in no outcome of a post (%#)', async (answer, expected) => {
    expect(await post(await hook(answer), {}, signal)).toEqual(
      expected && { problem: expected[0], retryAfterMs: expected[1] },
    );
  });

  test('is waited on only for so long', async () => {
    const problem = 'the webhook did not answer in time';
    expect(await post(await hook(() => undefined), {}, AbortSignal.timeout(50))).toEqual({ problem });
  });

  test('may be https, and a post names a file that holds none', async () => {
    expect((await readAddress(scratchFile('url', 'https://localhost/hook'))).protocol).toBe('https:');
    expect((await post(scratchFile('url', ''), {}, signal)).problem).toContain('does not hold');
  });

  test('is in no complaint about its file', async () => {
    await expect(readAddress(scratchFile('url', 'ftp://localhost/hunter2'))).rejects.toThrow(
      /does not hold an http.*address$/,
    );
    await expect(readAddress('http://localhost/hunter2')).rejects.toThrow(/^the file of .* cannot be read \(ENOENT\)$/);
  });
});
