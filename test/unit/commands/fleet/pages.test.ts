import { describe, expect, test } from 'vitest';
import { Feed } from '../../../../src/commands/ui/feed.ts';
import { pagesOf } from '../../../../src/commands/ui/pages.ts';
import { ago, emptyReport, findingOn, nodeReport } from '../../../builders/fleet.ts';
import { incidentPages, merged } from './merged.ts';

const CLUSTER_RULE = 'stuck-terminating';
const GREEN = /<header class="good"/;
const failed = { name: 'terminating', status: 'failed', code: 'error', detail: 'it timed out' };

function fleetWith(status, changes = {}) {
  const rules = [{ id: CLUSTER_RULE, status, lacks: status === 'blind' ? [failed.name] : undefined }];
  const sources = status === 'blind' ? [failed] : [];
  const own = emptyReport({ coverage: { ...emptyReport().coverage, rules }, sources, ...changes });
  return merged([nodeReport('a')], { own, nodes: { windows: { isUntargeted: true } } });
}

function dashboard() {
  const cluster = { now: 0, fleet: async () => fleetWith('ran'), probe: async () => {} };
  const pageOf = pagesOf(
    {
      cluster: 'prod',
      readFleet: () => cluster.fleet(),
      readNode: async (node) => (node === 'a' ? merged([nodeReport('a')]) : undefined),
      readHistory: async () => emptyReport({ command: 'history' }),
      flags: [],
      probe: () => cluster.probe(),
    },
    () => cluster.now,
  );
  const later = (node?) => ((cluster.now += 60_000), pageOf({ search: '', node, pages: {} }));
  return { cluster, later };
}

test("a node's page is green only while the cluster's rules run too", async () => {
  const { cluster, later } = dashboard();
  expect(await later('a')).toMatch(GREEN);
  cluster.fleet = async () => fleetWith('blind');
  const page = await later('a');
  expect(page).not.toMatch(GREEN);
  expect(page).toMatch(/could not tell[^]*it timed out/);
  cluster.fleet = async () => fleetWith('ran', { findings: [findingOn('a', { rule: CLUSTER_RULE })] });
  expect(await later('a')).toContain('1 finding');
});

test.each([[undefined], ['a']])('an outage leaves the last reading of %s, neither live nor green', async (node) => {
  const { cluster, later } = dashboard();
  await later(node);
  cluster.fleet = async () => fleetWith('blind');
  cluster.probe = () => Promise.reject(new Error('it has stopped answering'));
  const page = await later(node);
  expect(page).toMatch(/cannot be read: it has stopped answering[^]*When last read: no leaks found/);
  expect(page).not.toMatch(GREEN);
  expect(page).not.toContain('Live: ');
});

test("a node's page shows nothing until the fleet has been read", async () => {
  const { cluster, later } = dashboard();
  cluster.fleet = () => Promise.reject(new Error('refused'));
  expect(await later('a')).not.toContain('<header');
});

test.each([
  ['windows', 'where no agent is meant to run'],
  ['typo', 'No Node of this name'],
])('the page of %s, which has no report, says why', async (node, words) => {
  const page = await dashboard().later(node);
  expect(page).toContain(words);
  expect(page).not.toMatch(GREEN);
});

describe('a search', () => {
  const pageOf = incidentPages();
  /** The names in the results' headings and first cells, in order. */
  const found = async (search: string, more = {}) => {
    const page = (await pageOf({ search, pages: {}, ...more })).replace(/^[^]*<\/header>/, '');
    return [...page.matchAll(/<h3>(.*?)<\/h3>|<tr><td>(.*?)<\/td>/g)].map(([whole]) => whole.replace(/<.*?>/g, ''));
  };

  test.each([
    ['node-1', {}, 'node-1'],
    ['node-1', { node: 'node-7' }, 'node-1'],
    ['node-1', { tab: 'why' }, 'node-1'],
    ['disk on node-1', {}, 'Disk on node-1'],
    ['shop/cart', {}, 'Pod shop/cart on node-12'],
    ['shop/render', { tab: 'why' }, 'node-7'],
    ['cannot be pulled', {}, 'CronJob billing/invoice'],
    ['evictions start', {}, 'Disk on node-7'],
    ['nodefs.available', {}, 'Disk on node-7'],
    ['webhook timed out', {}, '60 Jobs of billing/invoice'],
  ])('for %s in %j has %s first', async (search, more, first) => {
    expect((await found(search, more))[0]).toBe(first);
  });

  test('finds a limit by its driver, and says when nothing matches', async () => {
    expect(await found('shop/cart')).toContain('Mounts on node-12');
    expect(await pageOf({ search: '<b>(', pages: {} })).toContain('Nothing on this page matches “&lt;b>(”');
  });
});

test('two measures of one limit share a card, which is not left green', async () => {
  const { cluster, later } = dashboard();
  const slots = { node: 'a', used: 18, limit: 110 };
  const limits = [
    { ...slots, name: 'node-pod-slots', topHolder: 'Job x/y' },
    { ...slots, name: 'pod-slots', exhaustedAt: ago(-90) },
  ];
  cluster.fleet = async () => fleetWith('ran', { limits });
  const page = await later();
  expect(page.match(/Pod slots on /g)).toHaveLength(1);
  expect(page).toMatch(/runs out in about 1h \d+m.*To blame: .*Job x\/y/);
  expect(page).not.toMatch(GREEN);
});

test('a reading that hangs is a problem before it fails, and only two slow ones lengthen the pause', async () => {
  let [now, finish] = [0, undefined];
  const feed = new Feed(
    () => new Promise((resolve) => (finish = resolve)),
    undefined,
    () => now,
  );
  const take = async (ms) => {
    now += 150_000;
    const { settled } = feed.look();
    now += ms;
    const { problem } = feed.look();
    finish('read');
    await settled;
    return [problem, feed.look().intervalMs];
  };
  expect(await take(100)).toEqual([undefined, 10_000]);
  expect(await take(30_000)).toEqual(['no answer in 30s', 10_000]);
  expect(await take(30_000)).toEqual(['no answer in 30s', 150_000]);
  expect(await take(30_000)).toEqual([undefined, 150_000]);
});
