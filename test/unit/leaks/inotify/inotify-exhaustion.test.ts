import { describe, expect, it } from 'vitest';
import { inotifyExhaustion, inotifyUse } from '../../../../src/leaks/inotify/index.ts';
import { heldOfLimit } from '../../../../src/leaks/inotify/judge.ts';
import { findInotifyRefusals } from '../../../../src/leaks/inotify/worker.ts';
import { NOW, UID } from '../../../builders/node.ts';
import { countContext, IS_ROOT, task } from '../../evidence/ledgers/kernel/stand-ins.ts';
import { tree } from '../stand-ins.ts';

const limits = { instances: 128, watches: 8192 };
const thresholds = Object.fromEntries(
  Object.entries(inotifyExhaustion.thresholds).map(([name, each]) => [name, each.default]),
);
const holder = (pid, home, instances, watches = instances) => ({
  process: { pid, command: 'app', ...home },
  instances,
  watches,
});
const many = (count, homeOf, instances) =>
  Array.from({ length: count }, (_, at) => holder(100 + at, homeOf(at), instances));
const shims = (count) => many(count, () => ({ command: 'containerd-shim', unit: 'containerd.service' }), 2);
const IN_POD = { podUid: UID };

function judge(users, refused = []) {
  const parts = {
    kubelet: { nodeName: 'node-1' },
    'node-pods': { node: 'node-1', pods: [{ namespace: 'shop', name: 'cart', uid: UID, labels: { app: 'cart' } }] },
    'inotify-use': { limits, users: Object.entries(users).map(([name, holders]) => ({ name, holders })), refused },
  };
  return { parts, ...inotifyExhaustion.judge({ parts, thresholds }) };
}

it("blames the limit, and not a leak, for the shims' instances", () => {
  expect(judge({ root: [...shims(60), holder(1, { unit: 'init.scope' }, 8)] }).leaks).toMatchObject([
    {
      severity: 'critical',
      subject: { kind: 'Unit', name: 'containerd.service' },
      cause: expect.stringContaining('the limit is too low for 60 pods'),
      held: { inotifyInstances: 120 },
      remedy: { steps: [], commands: ['sysctl -w fs.inotify.max_user_instances=1024'] },
    },
  ]);
});

it('names a process that hoards instances before the limit is near', () => {
  expect(judge({ root: [holder(7, IN_POD, 70), ...shims(3)] }).leaks).toMatchObject([
    {
      severity: 'warning',
      subject: { name: 'cart' },
      labels: { app: 'cart' },
      cause: 'PID 7 (app) holds 70 instances',
    },
  ]);
});

it('blames the user where no one has half', () => {
  const [leak] = judge({ 1000: many(110, (at) => ({ podUid: `pod-${at}` }), 1) }).leaks;
  expect(leak).toMatchObject({ subject: { kind: 'User', name: '1000' }, held: { inotifyInstances: 110 } });
  expect(leak.cause).toContain('110 processes have some');
});

it('is critical once a pod has been refused what is short', () => {
  const refused = ['watches', 'instances'].map((lacks) => ({ namespace: 'a', name: lacks, podUid: lacks, lacks }));
  expect(judge({ root: [holder(7, IN_POD, 1, 7000)] }, refused).leaks).toMatchObject([
    { severity: 'critical', held: { inotifyWatches: 7000 }, victims: [{ subject: { kind: 'Pod', name: 'watches' } }] },
  ]);
});

it.each([
  ['a busy node with room left', { root: shims(50) }],
  ['users who together have more than one may', { root: shims(45), 1000: shims(45) }],
  ['a program that watches a large tree', { root: [holder(7, IN_POD, 1, 6000)] }],
  ['a node with none', { root: [] }],
])('finds nothing in %s, whatever a log says', (_, users) => {
  expect(judge(users, [{ namespace: 'a', name: 'b', podUid: 'c', lacks: 'instances' }]).leaks).toEqual([]);
});

it("keeps each user's findings and limits apart", () => {
  const { leaks, limits, parts } = judge({
    root: [holder(7, IN_POD, 128)],
    web: [holder(8, IN_POD, 110)],
    idle: [holder(9, {}, 1)],
  });
  expect(leaks.map(({ subject }) => subject.kind)).toEqual(['Pod', 'User']);
  expect(limits.map((limit) => [limit.name, limit.used, heldOfLimit(leaks[1], limit, parts)])).toEqual([
    ['inotify-instances/root', 128, 0],
    ['inotify-watches/root', 128, 0],
    ['inotify-instances/web', 110, 110],
  ]);
  expect(heldOfLimit(leaks[0], limits[0], parts)).toBe(128);
});

it.runIf(process.platform === 'linux').each([
  ['failed to create fsnotify watcher: too many open files', 'instances'],
  ['The configured user limit (128) on the number of inotify instances has been reached', 'instances'],
  ['Error: ENOSPC: System limit for number of file watchers reached', 'watches'],
  ['inotify_add_watch /data: no space left on device', 'watches'],
  ['accept: too many open files', undefined],
  ['write /data/x: no space left on device', undefined],
  ['watcher started', undefined],
])('takes "%s" in a log as a lack of %s', (text, lacks) => {
  const line = (agoMs) => `${new Date(NOW - agoMs).toISOString().replace('Z', '123456Z')} stderr F ${text}\n`;
  const podLogsDir = tree({
    '/shop_failing_1/app/10.log': 'x'.repeat(20_000) + `\n${line(1000)}`,
    '/shop_failing_1/app/9.log': '',
    '/shop_recovered_2/app/0.log': line(1000),
    '/shop_recovered_2/app/1.log': '',
    '/shop_long-ago_3/app/0.log': line(3_600_000),
  });
  expect(findInotifyRefusals({ podLogsDir }, NOW)).toEqual(
    lacks ? [{ namespace: 'shop', name: 'failing', podUid: '1', lacks }] : [],
  );
});

describe.runIf(IS_ROOT)('reading', () => {
  function node(instances, watch) {
    const calls = [];
    const context = countContext({
      tasks: [task(7)],
      files: { '/proc/sys/fs/inotify/max_user_instances': '128' },
      findInstances: () => (calls.push('count'), [Array(instances).fill({ pid: 7, uid: 0 })]),
      distinctInstances: (all) => all,
      countWatches: (all) => all.map((one) => ({ ...one, watches: 1 })),
      findInotifyRefusals: () => (calls.push('logs'), []),
    });
    return { calls, read: () => inotifyUse.read({ ...context, watch, now: () => NOW }, { kubelet: {} }) };
  }

  it.each([
    ['a calm agent counts once', 3, {}, ['count']],
    ['a command counts each time', 3, undefined, ['count', 'count']],
    ['logs are read near the limit', 64, undefined, ['count', 'logs', 'count', 'logs']],
  ])('twice, %s', async (_, instances, watch, expected) => {
    const { calls, read } = node(instances, watch);
    expect(await read()).toEqual(await read());
    expect(calls).toEqual(expected);
  });
});
