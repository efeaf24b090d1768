// Small builders for ledgers, and a node whose disk a Deployment is filling.
import { STOCK_THRESHOLDS } from '../../src/evidence/pressure/threshold.ts';
import { nodeParts, nodePod } from './node.ts';

export const GiB = 2 ** 30;

export function ledger(entries, more = {}) {
  const totals = { resource: 'disk', name: '/var', unit: 'bytes', filesystem: '8:1' };
  return { ...totals, used: 71 * GiB, limit: 80 * GiB, entries, ...more };
}

export const ofPod = (uid, use, amount, more = {}) => ({ owner: { kind: 'Pod', uid }, use, amount, ...more });
export const ofPath = (path, use, amount, more = {}) => ({ owner: { kind: 'Path', path }, use, amount, ...more });
export const folder = (path, amount, more = {}) => ({ kind: 'Path', path, amount, ...more });

export function cartPod(uid, more = {}) {
  const controller = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'cart-5d9c7', uid: 'rs' };
  const labels = { 'pod-template-hash': '5d9c7' };
  return nodePod('Running', { namespace: 'shop', name: `cart-5d9c7-${uid}`, uid, controller, labels, ...more });
}

export function fullDisk(render = 35 * GiB, crash = 6 * GiB) {
  const parts = [folder('/tmp', render, { parts: [folder('/tmp/render', render, { count: 41_203 })] })];
  return ledger(
    [
      ofPod('a', 'layer', render + GiB / 2, { name: 'app', parts }),
      ofPod('b', 'logs', 3 * GiB),
      { owner: { kind: 'Image', image: 'localhost/cart:1' }, use: 'image', amount: 14 * GiB },
      { owner: { kind: 'Image', image: 'localhost/old:1' }, use: 'unused-image', amount: 2 * GiB },
      ofPath('/var/mnt/backup', 'beneath-mount', 10 * GiB),
      ofPath('/var/crash', 'core-dumps', crash, { count: 4 }),
    ],
    { used: render + crash + 30 * GiB },
  );
}

export function fullNode(more = {}) {
  const signals = ['nodefs', 'imagefs'].map((role) => ({
    signal: `${role}.available`,
    available: 9 * GiB,
    capacity: 80 * GiB,
    filesystem: '8:1',
  }));
  const hard = { 'nodefs.available': STOCK_THRESHOLDS['nodefs.available'] };
  const thresholds = { hard, soft: {}, minimumReclaim: {} };
  return nodeParts({ pods: [cartPod('a'), cartPod('b')], signals, 'eviction-thresholds': thresholds, ...more });
}
