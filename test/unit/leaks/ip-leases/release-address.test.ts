import { expect, test } from 'vitest';
import { prepareReleaseAddress } from '../../../../src/leaks/ip-leases/release-address.action.ts';
import { attempt, failure } from '../../../builders/host.ts';
import { nodePod, NOW, sandbox } from '../../../builders/node.ts';

const ID = 'a'.repeat(64);
const FOLDER = '/var/lib/cni/networks/pods';
const CONFIG = '/etc/cni/net.d/1.conflist';
const lease = { address: '10.0.0.2', owner: ID, changedAt: NOW };
const file = { ...lease, text: `${ID}\r\neth0` };
const BRIDGE = { type: 'bridge', ipam: { type: 'host-local', subnet: '10.0.0.0/24' } };
const PORT_MAP = { type: 'portmap', capabilities: { portMappings: true } };
const installed = { fileStatus: (path) => (path === '/opt/cni/bin/portmap' ? { kind: 'file' } : undefined) };

/** Each of `chains` is the config's further plugins at one reading of it. */
function run({ risk = 'safe', chains = [[]], reads, writes, ...world } = {}) {
  const config = () => ({
    name: 'pods',
    cniVersion: '1.0.0',
    plugins: [BRIDGE, ...(chains.length > 1 ? chains.shift() : chains[0])],
  });
  const node = {
    listFolder: (path) => (path === '/etc/cni/net.d' ? ['1.conflist'] : undefined),
    readText: (path) => (path === CONFIG ? JSON.stringify(config()) : undefined),
    readLeases: [lease],
    readLease: file,
    findPluginCalls: [],
    findLiveAddresses: [],
    ...reads,
  };
  return attempt(
    prepareReleaseAddress,
    { risk, identity: `${FOLDER}/10.0.0.2@${ID}` },
    { api: { list: async () => [] }, reads: node, writes: { removeLease: 'removed', ...writes }, ...world },
  );
}
const hiding = (...processes) => ({ reads: { findHiddenNetworks: [{ processes }] } });
const UNLINK = ['removeLease', FOLDER, file];

test.each([
  ['it has been released', { reads: { readLeases: [] } }, 'has been released'],
  [
    'the address has a new owner',
    { reads: { readLeases: [{ ...lease, owner: 'b'.repeat(64) }] } },
    'has been released',
  ],
  ['its sandbox is now listed', { sandboxes: [sandbox({ id: ID })] }, 'has a sandbox'],
  ['a plugin is at work on it', { reads: { findPluginCalls: [ID] } }, 'a CNI plugin'],
  ['the address is alive', { reads: { findLiveAddresses: ['10.0.0.2'] } }, 'alive'],
  ["it is another runtime's gVisor sandbox's", hiding({ pid: 7, containerIds: [ID] }), 'a network stack of its own'],
  ['an unknown namespace hides its address', hiding({ pid: 7, containerIds: [] }), 'was safe when planned'],
  ['a starting pod may have it', { parts: { pods: [nodePod('Pending')] } }, 'which is starting'],
  ['its file has just gone', { reads: { readLease: undefined } }, 'has changed'],
  ['its file has just changed hands', { reads: { readLease: { ...file, owner: 'other' } } }, 'has changed'],
  ['its file has just been written', { reads: { readLease: { ...file, changedAt: NOW + 1 } } }, 'has changed'],
  ['its host ports could not be removed', { chains: [[PORT_MAP]] }, 'was safe when planned'],
  ['the runtime is now CRI-O', { runtimeName: 'cri-o' }, 'was safe when planned'],
  [
    'the runtime is now one that bilge does not know',
    {
      runtimeName: 'docker',
      parts: { sandboxes: [sandbox()] },
      reads: { readLeases: [lease, { address: '10.0.0.3', owner: 's1' }] },
    },
    'does not know what docker keeps',
  ],
  ['portmap has just left the config', { chains: [[PORT_MAP], []], reads: installed }, `${CONFIG} has changed`],
])('refuses when %s', async (_, world, reason) => {
  expect(await run(world)).toEqual({ refused: expect.stringContaining(reason), changes: [] });
});

test('fails when a sign of use cannot be read', async () => {
  expect(await run({ reads: { findLiveAddresses: failure('EACCES') } })).toEqual({
    failed: 'leaked-leases could not be read again: EACCES',
    changes: [],
  });
});

test.each([
  ['changed', 'it has changed'],
  ['locked', `another process holds ${FOLDER}/lock`],
])('is refused when the unlink finds it %s', { timeout: 20_000 }, async (removeLease, refused) => {
  expect(await run({ writes: { removeLease } })).toMatchObject({ refused });
});

test('unlinks the file that it read, and counts it only once it has gone', async () => {
  const { changes, measure } = await run();
  expect(changes).toEqual([UNLINK]);
  expect(await measure()).toEqual({ freed: {}, remains: 'the lease is still there' });
});

test("removes its sandbox's host ports first, and keeps the lease if that fails", async () => {
  const call = { program: '/opt/cni/bin/portmap', sandboxId: ID, config: { name: 'pods', type: 'portmap' } };
  const world = { chains: [[PORT_MAP]], reads: installed };
  expect((await run(world)).changes).toMatchObject([['runCniDel', call], UNLINK]);
  expect(await run({ ...world, writes: { runCniDel: failure('no iptables') } })).toMatchObject({
    failed: 'no iptables',
    changes: [['runCniDel', call]],
  });
});

test('leaves host ports only when that was allowed', async () => {
  expect((await run({ risk: 'disruptive', chains: [[PORT_MAP]] })).changes).toEqual([UNLINK]);
});
