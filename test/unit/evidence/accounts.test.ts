import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { accountOf } from '../../../src/evidence/accounts/account.ts';
import { describeHolder, folded, nameHolder, topHolderOf } from '../../../src/evidence/accounts/blame.ts';
import { podFinder } from '../../../src/evidence/accounts/workloads.ts';
import { cartPod, folder, fullDisk, fullNode, GiB, ledger, ofPath, ofPod } from '../../builders/ledger.ts';
import { HOUR, nodeParts, nodePod, NOW, sandbox, UID } from '../../builders/node.ts';

function account(latest, earlier?, parts = fullNode()) {
  const before = earlier && { at: NOW - HOUR, ledger: earlier };
  return accountOf({ at: NOW, ledger: latest }, before, { node: 'node-1', parts, find: podFinder(parts) });
}
const total = (holders) => holders.reduce((sum, { amount }) => sum + amount, 0);

it('puts a disk down to workloads, images and paths, and states the rest', () => {
  const disk = account(fullDisk());
  expect(disk.holders.map((holder) => [describeHolder(holder), holder.amount / GiB])).toEqual([
    ['Deployment shop/cart, 2 pods', 38.5],
    ['1 image in use', 14],
    ['/var/mnt/backup, hidden beneath the mount', 10],
    ['/var/crash, core dumps (4 files)', 6],
    ['1 unused image', 2],
  ]);
  expect(disk).toMatchObject({ node: 'node-1', unaccounted: GiB / 2, evictsAt: 72 * GiB });
  expect(disk.holders[0]).toMatchObject({
    bound: 'set resources.limits.ephemeral-storage',
    parts: [{ what: 'writable layer of app', parts: [{ subject: { path: '/tmp' } }, { amount: GiB / 2 }] }, {}],
  });
});

it('balances at every level, folded or not', () => {
  const amount = fc.integer({ min: 0, max: 2 ** 40 });
  const owner = fc.constantFrom(
    ...['a', 'b', 'c'].map((uid) => ({ kind: 'Pod', uid })),
    ...['x', 'y'].flatMap((name) => [
      { kind: 'Unit', name },
      { kind: 'Image', image: name },
      { kind: 'Path', path: name },
    ]),
    { kind: 'Pods', pods: [{ uid: 'a' }, { uid: 'c' }] },
  );
  const entry = fc
    .tuple(owner, fc.constantFrom('layer', 'image', 'folder'), fc.array(amount, { maxLength: 3 }), amount)
    .map(([owner, use, amounts, rest]) => {
      const parts = amounts.map((amount, index) => folder(`/${index}`, amount));
      return { owner, use, amount: total(parts) + rest, parts };
    });
  const balances = ({ amount, parts }) => !parts || (total(parts) === amount && parts.every(balances));
  const property = fc.property(fc.array(entry, { maxLength: 20 }), amount, (entries, used) => {
    const { holders, unaccounted } = account(ledger(entries, { used }));
    expect([total(holders), total(folded(holders, 2)), used - unaccounted]).toEqual(Array(3).fill(total(entries)));
    expect(holders.every(balances)).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

it('gives a folder that two workloads mount to neither, and names both', () => {
  const shared = (...uids) => ({
    owner: { kind: 'Pods', pods: uids.map((uid) => ({ uid })) },
    use: 'host-path',
    path: `/srv/${uids.join('')}`,
    amount: uids.length,
  });
  const parts = fullNode({ pods: [cartPod('a'), cartPod('b'), nodePod('Running', { uid: 'c' })] });
  expect(
    account(ledger([shared('a', 'b', 'c'), shared('a', 'b')]), undefined, parts).holders.map(describeHolder),
  ).toEqual(['/srv/abc, mounted by Deployment shop/cart and Pod default/web', 'Deployment shop/cart, 2 pods']);
});

describe('growth', () => {
  it('ranks a small holder that grows above a large one that does not, and dates the eviction', () => {
    const disk = account(fullDisk(35 * GiB, 6 * GiB), fullDisk(35 * GiB, 4 * GiB));
    expect(disk.holders.slice(0, 2).map((holder) => [nameHolder(holder), holder.perHour])).toEqual([
      ['/var/crash', 2 * GiB],
      ['Deployment shop/cart', 0],
    ]);
    expect(disk.exhaustedAt).toBe(new Date(NOW + HOUR / 2).toISOString());
    expect(topHolderOf(disk)).toMatchObject({ holder: { subject: { path: '/var/crash' } }, isGrowing: true });
  });

  it('is not read into what a partial count missed', () => {
    const disk = account(fullDisk(), ledger([], { isPartial: true }));
    expect(disk.holders.map(({ perHour }) => perHour)).toEqual(Array(5).fill(undefined));
  });

  it('is not read into a folder that was merely not among the largest before', () => {
    const logs = (parts) => ledger([ofPath('/var/log', 'folder', 100, { parts })]);
    const [holder] = account(logs([folder('/var/log/b', 40)]), logs([folder('/var/log/a', 40)])).holders;
    expect(holder.parts[0]).toMatchObject({ subject: { path: '/var/log/b' }, perHour: 0 });
  });

  it('follows a workload whose pod was replaced', () => {
    const [before, after] = ['a', 'b'].map((uid) => nodeParts({ pods: [cartPod(uid)] }));
    const count = (at, uid) => ({ at, ledger: ledger([ofPod(uid, 'layer', 5)]) });
    const { holders } = accountOf(count(NOW, 'b'), count(NOW - HOUR, 'a'), {
      parts: {},
      find: podFinder(before, after),
    });
    expect(holders).toMatchObject([{ subject: { kind: 'Deployment' }, perHour: 0 }]);
  });

  it('blames neither a trickle nor the reserved blocks', () => {
    const reserved = { owner: { kind: 'Kernel', name: 'reserved-blocks' }, use: 'reserved', amount: 900 };
    const disk = (log, used) =>
      ledger([reserved, ofPod('a', 'layer', 500), ofPath('/var/log', 'folder', log)], { used });
    const { holder, isGrowing } = topHolderOf(account(disk(11, 2000), disk(10, 1500)));
    expect([nameHolder(holder), isGrowing]).toEqual(['Deployment shop/cart', false]);
  });
});

describe("a pod's workload", () => {
  const minute = Math.floor((NOW - 2 * HOUR) / 60_000);
  it.each([
    ['ReplicaSet', 'cart-5d9c7', { 'pod-template-hash': '5d9c7' }, 'Deployment cart'],
    ['ReplicaSet', 'cart-5d9c7', { 'rollouts-pod-template-hash': '5d9c7' }, 'ReplicaSet cart-5d9c7'],
    ['Job', `backup-${minute}`, {}, 'CronJob backup'],
    ['Job', 'backup-20240101', {}, 'Job backup-20240101'],
    ['StatefulSet', 'db', {}, 'StatefulSet db'],
    ['Node', 'node-1', {}, 'Pod web'],
  ])('under %s %s with %j is %s', (kind, name, labels, expected) => {
    const pods = [nodePod('Running', { controller: { kind, name }, labels })];
    const { workload } = podFinder(nodeParts({ pods }))({ uid: UID });
    expect(`${workload.kind} ${workload.name}`).toBe(expected);
  });

  it.each([
    ['live', { pods: [nodePod('Running')] }],
    ['ended', { pods: [nodePod('Failed')] }],
    ['gone', { sandboxes: [sandbox({ ready: false })] }],
    ['unknown', { sandboxes: [sandbox()] }],
    ['unknown', { sandboxes: [sandbox({ ready: false })], 'node-pods': undefined }],
  ])('is named, and known to be %s', (state, parts) => {
    expect(podFinder(nodeParts(parts))({ uid: UID })).toMatchObject({ pod: { name: 'web' }, state });
  });
});
