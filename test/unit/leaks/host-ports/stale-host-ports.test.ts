import { describe, expect, test } from 'vitest';
import { Unavailable } from '../../../../src/evidence/source.ts';
import { staleHostPorts } from '../../../../src/leaks/host-ports/index.ts';
import { readPortOwners, readStalePorts } from '../../../../src/leaks/host-ports/read.ts';
import { parseIptables, parseNftables } from '../../../../src/leaks/host-ports/rules.ts';
import { prepareUnmapHostPorts } from '../../../../src/leaks/host-ports/unmap-host-ports.action.ts';
import { actionContext, attempt, failure } from '../../../builders/host.ts';
import { assessParts, nodePod, NOW, sandbox, UID } from '../../../builders/node.ts';

const [DEAD, LIVE] = ['d', 'e'].map((digit) => digit.repeat(64));
const TABLE = { backend: 'iptables-nft', family: 'ip' } as const;
const rule = (sandboxId, address, more = {}) => ({
  ...TABLE,
  sandboxId,
  protocol: 'tcp',
  hostPort: 8080,
  address,
  port: 80,
  ...more,
});
const [STALE, OWN] = [rule(DEAD, '10.0.0.2'), rule(LIVE, '10.0.0.3')];
const stopped = (more = {}) => sandbox({ id: DEAD, name: 'old', podUid: 'old', ready: false, ...more });

/** The pod `web` runs, at `address`. */
function nodeWith({
  rules = [STALE, OWN],
  address = '10.0.0.3',
  spec = {},
  others = [],
  containers = [],
  reads = {},
  ...parts
} = {}) {
  const sandboxes = [sandbox({ id: LIVE }), ...others];
  return {
    sandboxes,
    containers,
    parts: { sandboxes, containers, ...parts },
    api: { list: async (path, _, trim) => (path.endsWith('pods') ? [trim({ metadata: { uid: UID }, spec })] : []) },
    channel: () => ({ status: { network: { ip: '10.9.9.9', others: [{ ip: address }] } } }),
    reads: {
      findPortOwners: [{ ...TABLE, ids: rules.map(({ sandboxId }) => sandboxId) }],
      listPortMappings: rules,
      findPluginCalls: [],
      findLiveAddresses: [address],
      ...reads,
    },
  };
}

async function judge(options?, settings?) {
  const { context } = actionContext(nodeWith(options));
  const parts = { ...context.snapshot.parts, 'port-owners': await readPortOwners(context) };
  return assessParts(staleHostPorts, { ...parts, 'stale-ports': await readStalePorts(context, parts) }, settings);
}

const LISTENS = { hostNetwork: true, containers: [{ ports: [{ hostPort: 8080 }] }] };
const hiding = (...processes) => ({ reads: { findHiddenNetworks: [{ processes }] } });
const STRANGER = { pid: 7, containerIds: [] };
const [SHADOWED, MISLED] = ['gets no traffic on', 'gets the traffic of'];

test.each([
  ["before a live pod's", {}, 'critical', 'safe', [SHADOWED]],
  [
    'of a sandbox that has only just stopped',
    { others: [stopped({ createdAt: NOW })] },
    'critical',
    'safe',
    [SHADOWED],
  ],
  ['in another backend', { rules: [{ ...OWN, backend: 'nftables' }, STALE] }, 'critical', 'safe', [SHADOWED]],
  ['for the port of a pod on the host network', { rules: [STALE], spec: LISTENS }, 'critical', 'safe', [SHADOWED]],
  ["after a live pod's", { rules: [OWN, STALE] }, 'warning', 'safe', []],
  ['for another protocol', { rules: [{ ...STALE, protocol: 'udp' }, OWN], spec: LISTENS }, 'warning', 'safe', []],
  [
    "for another of the node's addresses",
    {
      rules: [
        { ...STALE, hostAddress: '127.0.0.1' },
        { ...OWN, hostAddress: '127.0.0.2' },
      ],
    },
    'warning',
    'safe',
    [],
  ],
  ["beside this runtime's own gVisor pod", hiding({ ...STRANGER, podUid: UID }), 'critical', 'safe', [SHADOWED]],
  ["beside another runtime's", hiding({ ...STRANGER, podUid: 'other' }), 'critical', 'disruptive', [SHADOWED]],
  ['beside a virtual machine that is outside its namespace', hiding(), 'critical', 'disruptive', [SHADOWED]],
  ['whose address another pod has', { rules: [STALE], address: '10.0.0.2' }, 'warning', 'disruptive', [MISLED]],
  [
    'whose IPv6 address another pod has',
    { rules: [rule(DEAD, 'fd00::2')], address: 'fd00:0::02' },
    'warning',
    'disruptive',
    [MISLED],
  ],
])('finds a rule %s', async (_, options, severity, risk, harms) => {
  expect((await judge(options)).findings).toMatchObject([
    {
      severity,
      held: { hostPorts: 1 },
      victims: harms.map((words) => ({ subject: { name: 'web' }, what: expect.stringContaining(words) })),
      remedy: { steps: [{ identity: DEAD, risk }] },
    },
  ]);
});

test('leaves the rules of a pod that the config excludes', async () => {
  const { findings, spared } = await judge({ others: [stopped()] }, { exclude: [{ name: 'old' }] });
  expect([findings, spared]).toMatchObject([[], [{ identity: DEAD, reason: 'the config excludes it' }]]);
});

const IN_USE = [
  ['a CNI plugin is at work', { reads: { findPluginCalls: [DEAD] } }],
  ['its address is alive', { reads: { findLiveAddresses: ['10.0.0.2'] } }],
  ['a network stack of its own', hiding({ ...STRANGER, containerIds: [DEAD] })],
  ['which is starting', { others: [stopped()], pods: [nodePod('Pending', { name: 'old', uid: 'old' })] }],
  ['its sandbox runs', { others: [stopped({ ready: true })] }],
  ['its sandbox runs', { others: [stopped()], containers: [{ sandboxId: DEAD, state: 'running' }] }],
] as const;

test.each([
  ...IN_USE,
  ['Podman has it', { reads: { listFolder: (path) => (path.includes('containers/storage') ? [DEAD] : []) } }],
  ['it is young, and shadows nobody', { rules: [STALE], others: [stopped({ createdAt: NOW })] }],
  ['only one namespace was read', { nodePods: { onlyNamespace: 'default' } }],
])('is no leak when %s', async (_, options) => {
  expect((await judge(options)).findings).toEqual([]);
});

test('a healthy node runs no program', async () => {
  expect((await judge({ rules: [OWN], reads: { listPortMappings: failure('EIO') } })).findings).toEqual([]);
});

test.each([
  ['findPortOwners', 'NO_KOFFI', true],
  ['listPortMappings', 'NO_PROGRAM', true],
  ['listPortMappings', 'EIO', false],
])('%s failing with %s is a mere gap: %s', async (operation, code, isGap) => {
  const error = await judge({ reads: { [operation]: failure(code) } }).catch((thrown) => thrown);
  expect([error instanceof Error, error instanceof Unavailable]).toEqual([true, isGap]);
});

test("reads iptables' rules, and removes one sandbox's alone", () => {
  const comment = (id) => `-m comment --comment "dnat name: \\"net\\" id: \\"${id}\\""`;
  const { mappings, removals } = parseIptables(
    [
      '-A CNI-DN-aa -p tcp -m tcp --dport 80 -j DNAT --to-destination [fd00::3]:8080',
      '-A CNI-DN-bb -s fd00::/64 -d fd01::1/128 -p udp -m udp --dport 53 -j CNI-HOSTPORT-SETMARK',
      '-A CNI-DN-bb -d fd01::1/128 -p udp -m udp --dport 53 -j DNAT --to-destination [fd00::2]:5353',
      '-A CNI-DN-cc -p tcp -m tcp --dport 81 -j DNAT --to-destination [fd00::4]:81',
      `-A CNI-HOSTPORT-DNAT -p udp ${comment(DEAD)} -m multiport --dports 53 -j CNI-DN-bb`,
      `-A CNI-HOSTPORT-DNAT -p tcp ${comment(LIVE)} -m multiport --dports 80 -j CNI-DN-aa`,
      `-A CNI-HOSTPORT-DNAT -p tcp ${comment(`default-${DEAD}`)} -m multiport --dports 81 -j CNI-DN-cc`,
    ].join('\n'),
    TABLE,
  );
  expect(mappings).toEqual([
    rule(DEAD, 'fd00::2', { protocol: 'udp', hostPort: 53, hostAddress: 'fd01::1', port: 5353 }),
    rule(LIVE, 'fd00::3', { hostPort: 80, port: 8080 }),
  ]);
  expect(removals.get(DEAD).map((words) => words.join('|'))).toEqual([
    `-D|CNI-HOSTPORT-DNAT|-p|udp|-m|comment|--comment|dnat name: "net" id: "${DEAD}"|-m|multiport|--dports|53|-j|CNI-DN-bb`,
    '-F|CNI-DN-bb',
    '-X|CNI-DN-bb',
  ]);
});

test("reads nft's rules in the order in which they are tried, and removes the masquerading too", () => {
  const { mappings, removals } = parseNftables(
    `table ip cni_hostport { # handle 1
      chain hostports { # handle 1
        tcp dport 8080 dnat to 10.0.0.3:80 comment "${LIVE}" # handle 7
      }
      chain hostip_hostports { # handle 2
        ip daddr 127.0.0.1 tcp dport 8080 dnat to 10.0.0.2:80 comment "${DEAD}" # handle 8
      }
      chain masquerading { # handle 3
        ip saddr 10.0.0.2 ip daddr 10.0.0.2 masquerade comment "${DEAD}" # handle 9
      }
    }`,
    TABLE,
  );
  expect(mappings).toEqual([{ ...STALE, hostAddress: '127.0.0.1' }, OWN]);
  expect(removals.get(DEAD)).toEqual([
    ['delete rule ip cni_hostport hostip_hostports handle 8;', 'delete rule ip cni_hostport masquerading handle 9;'],
  ]);
});

describe('unmap-host-ports', () => {
  const run = (options, risk = 'safe') => attempt(prepareUnmapHostPorts, { identity: DEAD, risk }, nodeWith(options));

  test.each([
    ...IN_USE,
    ['have gone', { rules: [OWN] }],
    ['was safe when planned', { address: '10.0.0.2' }],
    ['hides its address', hiding(STRANGER)],
  ])('refuses: %s', async (reason, options) => {
    expect(await run(options)).toEqual({ refused: expect.stringContaining(reason), changes: [] });
  });

  test("cuts off an address's new pod once that is allowed, and counts nothing while the rules are there", async () => {
    const { changes, measure } = await run({ address: '10.0.0.2' }, 'disruptive');
    expect(changes).toEqual([['removePortMappings', TABLE, DEAD]]);
    expect(await measure()).toEqual({ freed: {}, remains: 'the kernel still has rules of it' });
  });
});
