import { expect, it } from 'vitest';
import { accept } from '../../../src/commands/fleet/accept.ts';
import { digestOf } from '../../../src/commands/fleet/digest.ts';
import { Counts } from '../../../src/daemon/agent/counts.ts';
import { verdictOf } from '../../../src/daemon/agent/write-node.ts';
import { contentOf } from '../../../src/daemon/report-object.ts';
import { isWorthWriting } from '../../../src/daemon/write-report.ts';
import { nodePressure } from '../../../src/leaks/node-pressure/index.ts';
import { buildReport } from '../../../src/report/build.ts';
import { renderPrometheus } from '../../../src/report/prometheus.ts';
import { wordLimit } from '../../../src/report/wording/limits.ts';
import { cartPod, fullDisk, fullNode, GiB, ledger, ofPath } from '../../builders/ledger.ts';
import { assessParts, HOUR, NOW, sandbox } from '../../builders/node.ts';
import { MINUTE } from './readings.ts';

const disk = (available) => ({ signal: 'nodefs.available', available, capacity: 100, filesystem: '8:1' });

/** The minutes, of the first two hours, at which the disk is walked. */
async function walks({ available, isShort = false, isForecast = false, tookMs = 100 }) {
  let now = 0;
  const counts = new Counts(MINUTE, () => now);
  counts.see([{ name: 'nodefs.available', exhaustedAt: isForecast ? 'soon' : undefined }]);
  const minutes = [];
  let kept;
  for (let minute = 0; minute < 120; minute++) {
    now = minute * MINUTE;
    const all = [disk(available)];
    kept = await counts.keep({ all, short: isShort ? all : [] }, async (due) => {
      if (due.length === 0) return [];
      minutes.push(minute);
      now += tookMs;
      return [{ at: now, ledger: fullDisk() }];
    });
  }
  return { minutes, kept };
}

it('never walks a roomy disk, seldom a calm one, and often one that presses', async () => {
  expect(await walks({ available: 80 })).toEqual({ minutes: [], kept: [] });
  expect((await walks({ available: 30 })).minutes).toEqual([0, 31, 62, 93]);
  for (const pressing of [
    { available: 5, isShort: true },
    { available: 80, isForecast: true },
  ]) {
    const { minutes, kept } = await walks(pressing);
    expect(minutes.slice(0, 3)).toEqual([0, 3, 6]);
    expect(kept[0].latest.at - kept[0].earlier.at).toBe(3 * MINUTE);
  }
});

it('waits the longer, the more a count costs', async () => {
  expect((await walks({ available: 30, tookMs: 5000 })).minutes).toEqual([0]);
  expect((await walks({ available: 5, isShort: true, tookMs: 5000 })).minutes.slice(0, 2)).toEqual([0, 5]);
});

it('counts again at once when a calm disk runs short, and keeps no count that it could not renew', async () => {
  const counts = new Counts(MINUTE, () => 0);
  const all = [disk(30)];
  expect(await counts.keep({ all, short: [] }, async () => [{ at: 0, ledger: fullDisk() }])).toHaveLength(1);
  expect(await counts.keep({ all, short: all }, async () => [])).toEqual([]);
});

it('works out the holders of a kept count again only when the sandboxes change', () => {
  const podUid = cartPod('a').uid;
  const counts = [{ latest: { at: NOW, ledger: fullDisk() }, pods: fullNode({ pods: [] })['node-pods'] }];
  const holders = (ready: boolean) =>
    assessParts(nodePressure, fullNode({ sandboxes: [sandbox({ podUid, ready })], usage: { pods: [], counts } }))
      .accounts[0].holders;
  const first = holders(true);
  expect(holders(true)).toBe(first);
  expect([first[0].what, holders(false)[0].what].map((what) => /gone/.test(what ?? ''))).toEqual([false, true]);
});

function published(latest, earlier?) {
  const counts = [{ latest: { at: NOW, ledger: latest }, earlier: earlier && { at: NOW - HOUR, ledger: earlier } }];
  const assessment = assessParts(nodePressure, fullNode({ usage: { pods: [], counts } }));
  const report = buildReport(assessment, { command: 'agent', flags: [] });
  return contentOf('NodeReport', report, { mode: 'observe', intervalMs: MINUTE });
}

it('names the workload in the finding, the Node condition and the metrics', () => {
  const { report } = published(fullDisk());
  expect(report.findings).toMatchObject([{ cause: 'the largest share is that of Deployment shop/cart' }]);
  expect(report.findings[0].evidence[0]).toBe(
    '38.5 GiB in Deployment shop/cart, 2 pods: mostly writable layer of app in cart-5d9c7-a, /tmp/render (41,203 files)',
  );
  expect(verdictOf(report).message).toBe(
    'bilge found node-pressure; the top holder of nodefs.available is Deployment shop/cart',
  );
  expect(renderPrometheus(report)).toContain(
    'bilge_limit_top_holder{command="agent",limit="nodefs.available",node="node-1",holder="Deployment shop/cart",short="true"} 1',
  );
});

it('names the workload in a forecast, where no rule has a finding', () => {
  const { report } = published(fullDisk());
  const limit = { ...report.limits[0], exhaustedAt: new Date(NOW + 2 * HOUR).toISOString() };
  const forecast = { ...report, findings: [], limits: [limit] };
  expect(wordLimit(limit, forecast).usage).toContain('runs out in about 2h; top holder Deployment shop/cart');
  expect(verdictOf(forecast).message).toMatch(/^bilge found no leak; the top holder of .* is Deployment shop\/cart$/);
});

it('blames what grows, and writes the report at once when that changes', () => {
  const growing = published(fullDisk(), fullDisk(35 * GiB, GiB));
  expect(growing.report.findings[0].cause).toBe('the fastest growing share is that of /var/crash');
  expect(isWorthWriting(published(fullDisk()), growing, MINUTE)).toBe(true);
  expect(isWorthWriting(published(fullDisk()), published(fullDisk(36 * GiB)), MINUTE)).toBe(false);
});

it('blames nobody where a count missed more than it found', () => {
  const { report } = published(ledger([ofPath('/var/log', 'folder', GiB)], { isPartial: true }));
  expect(report.findings[0].cause).toMatch(/^not known, .*bilge why disk/);
  expect(report.limits.map(({ topHolder }) => topHolder)).toEqual([undefined, undefined]);
});

it("names the pods by their own figures where a starved node's count was cut short", () => {
  const counts = [{ latest: { at: NOW, ledger: ledger([ofPath('/var/log', 'folder', GiB)], { isPartial: true }) } }];
  const [{ filesystem, capacity, available }] = fullNode().signals;
  const pods = [{ podUid: 'forker', resource: 'diskBytes', filesystem, amount: (capacity - available) * 0.6 }];
  const [{ cause, evidence }] = assessParts(nodePressure, fullNode({ usage: { pods, counts } })).findings;
  expect([cause, evidence[0]]).toEqual(['the largest share is in 1 pod', expect.stringContaining('forker')]);
});

it('keeps a few holders in the report object, whose books still balance', () => {
  const many = Array.from({ length: 500 }, (_, index) => ofPath(`/var/${index}`, 'folder', 2 ** 20));
  const [{ holders, used, unaccounted }] = published(ledger(many)).report.accounts;
  expect(holders).toHaveLength(5);
  expect(holders.reduce((sum, { amount }) => sum + amount, unaccounted)).toBe(used);
});

it("takes no command, no other node's account and no endless nesting from a report object", () => {
  const stored = (change) => {
    const body = JSON.parse(JSON.stringify(published(ledger([ofPath('/var/é', 'folder', GiB)]))));
    change(body.report.accounts[0]);
    return accept(body, 'node-1');
  };
  const wishes = { hasRule: () => false, withPast: true };
  const { accounts } = digestOf(
    stored(({ holders }) => (holders[0].command = 'rm -r /')),
    'node-1',
    wishes,
  );
  expect(accounts[0].holders).toEqual([{ subject: { kind: 'Path', name: '/var/é' }, what: '', amount: GiB }]);
  expect(stored((account) => (account.node = 'node-2'))).toEqual({ problem: 'it speaks for another node' });
  const nest = ({ holders }) => {
    for (let depth = 0; depth < 20_000; depth++) holders[0] = { ...holders[0], parts: [holders[0]] };
  };
  expect(stored(nest)).toEqual({ problem: 'it is nested too deeply' });
});
