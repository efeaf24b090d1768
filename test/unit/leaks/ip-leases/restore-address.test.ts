import { expect, test } from 'vitest';
import { planRestoreAddress, prepareRestoreAddress } from '../../../../src/leaks/ip-leases/restore-address.action.ts';
import { attempt } from '../../../builders/host.ts';

const FOLDER = '/var/lib/cni/networks/pods';
const lease = { address: '10.0.0.2', text: 'a\r\neth0' };
const planned = planRestoreAddress({ action: {}, record: { ...lease, path: `${FOLDER}/10.0.0.2` } });

function run({ name = 'pods', subnet = '10.0.0.0/24', readLeases = [], restoreLease = 'restored' } = {}) {
  const config = { name, cniVersion: '1.0.0', plugins: [{ type: 'bridge', ipam: { type: 'host-local', subnet } }] };
  const reads = {
    listFolder: (path) => (path === '/etc/cni/net.d' ? ['1.conflist'] : undefined),
    readText: (path) => (path === '/etc/cni/net.d/1.conflist' ? JSON.stringify(config) : undefined),
    readLeases,
  };
  return attempt(prepareRestoreAddress, planned, { reads, writes: { restoreLease } });
}

test('writes what the journal has', async () => {
  expect((await run()).changes).toEqual([['restoreLease', FOLDER, lease]]);
});

test.each(['path', 'address', 'text'])('plans nothing from a record with no %s', (field) => {
  const record = { ...lease, path: `${FOLDER}/10.0.0.2`, [field]: undefined };
  expect(planRestoreAddress({ action: {}, record })).toEqual({ refused: 'the journal does not have the lease' });
});

test.each([
  ['now keeps its leases in', { name: 'other' }],
  ['no longer in', { subnet: '10.0.1.0/24' }],
  ['leased since', { readLeases: [{ address: '10.0.0.2', owner: 'b' }] }],
])('refuses: %s', async (reason, world) => {
  expect(await run(world)).toEqual({ refused: expect.stringContaining(reason), changes: [] });
});

test.each([
  ['taken', 'leased since'],
  ['locked', 'another process holds'],
])('is refused when the write finds it %s', { timeout: 20_000 }, async (restoreLease, reason) => {
  expect(await run({ restoreLease })).toMatchObject({ refused: expect.stringContaining(reason) });
});
