import { describe, expect, test } from 'vitest';
import { prepareCollectGarbage, prepareDeleteLease } from '../../../../src/leaks/image-store/collect.action.ts';
import { orphanedImageData } from '../../../../src/leaks/image-store/index.ts';
import { readImageLeftovers } from '../../../../src/leaks/image-store/read.ts';
import { blob, expiring, GC, layer, lease, LONG_AGO, storeWith } from '../../../builders/containerd.ts';
import { actionContext, attempt } from '../../../builders/host.ts';
import { assessParts, HOUR, MiB, nodeParts, NOW, sandbox } from '../../../builders/node.ts';

const PULL = '284633986-odXb';
const TOMORROW = expiring(NOW + 20 * HOUR);
const pull = (resources = ['snapshots/overlayfs left'], more = {}) => ({
  ...lease(PULL, resources, TOMORROW),
  ...more,
});
const LEFT = { snapshots: [layer('left', { parent: 'base' })] };
const time = (ms) => ({ seconds: String(ms / 1000), nanos: 0 });

/** A containerd in which every snapshot has 300 MiB. `after` is what it has once a lease has been deleted. */
function nodeWith(more, { startedAt = 0, shared = [], after = more } = {}) {
  let store = storeWith(more);
  const calls = [];
  const filtered = (all, { filters }) =>
    all
      .filter(({ labels }) => !filters?.length || `${GC}.root` in labels)
      .map((each) => ({ ...each, createdAt: time(each.createdAt) }));
  const lists = {
    'Introspection/Plugins': () => [{ type: 'io.containerd.snapshotter.v1', id: 'overlayfs', exports: {} }],
    'Namespaces/List': () => [{ name: 'k8s.io' }, { name: 'moby' }],
    'Snapshots/List': (request) =>
      filtered(store.snapshots, request).map((each) => ({ ...each, kind: each.kind === 'active' ? 2 : 3 })),
    'Content/List': (request, namespace) =>
      filtered(namespace === 'moby' ? shared : store.blobs, request).map((each) => ({ ...each, size: each.diskBytes })),
    'Content/ListStatuses': () =>
      store.ingests.map(({ ref, diskBytes, writtenAt }) => ({ ref, offset: diskBytes, updatedAt: time(writtenAt) })),
    'Leases/List': (request) => filtered(store.leases, request),
    'Leases/ListResources': ({ id }) => store.leases.find((each) => each.id === id).resources,
    'Images/List': () => store.images.map((each) => ({ ...each, target: { digest: each.target } })),
    'Containers/ListStream': () => store.containers,
  };
  function channel({ service, name, headers }, request) {
    const method = `${service.split('.').at(-1)}/${name}`;
    calls.push(method);
    if (method === 'Leases/Delete') store = storeWith(after);
    return { items: lists[method]?.(request, headers['containerd-namespace']), size: 300 * MiB, inodes: 7 };
  }
  const reads = { fileStatus: () => ({ changedAt: startedAt }) };
  const sandboxes = [sandbox()];
  return { calls, world: { channel, reads, sandboxes, parts: { sandboxes } } };
}

async function judge(more, options?, settings?) {
  const { world, calls } = nodeWith(more, options);
  const { context } = actionContext(world);
  const { parts } = context.snapshot;
  const leftovers = await readImageLeftovers(context, parts);
  return { calls, ...assessParts(orphanedImageData, { ...parts, 'image-leftovers': leftovers }, settings) };
}
const essenceOf = ({ findings }) =>
  findings.map(({ subject, severity, held, remedy }) =>
    [subject.name, severity, held.diskBytes / MiB, ...remedy.steps.map(({ action, risk }) => `${risk} ${action}`)].join(
      ' ',
    ),
  );

const JUST_NOW = NOW - 20 * 60_000;
const RECENT = {
  snapshots: [layer('left', { createdAt: JUST_NOW })],
  leases: [pull(undefined, { createdAt: JUST_NOW })],
};
const EXPIRED = lease(PULL, ['snapshots/overlayfs left'], expiring(NOW - HOUR));
const MOUNTABLE = { snapshots: [layer('left', { kind: 'active' })] };
const INTERRUPTED = 'interrupted-pulls warning 300 disruptive delete-pull-lease';

test.each([
  ['a pull that has been silent for hours', { ...LEFT, leases: [pull()] }, {}, INTERRUPTED],
  ['a pull from before containerd started', RECENT, { startedAt: JUST_NOW + 1000 }, INTERRUPTED],
  [
    'a pull that died in an unpack',
    { snapshots: [layer('extract-1', { kind: 'active' })], leases: [pull(['snapshots/overlayfs extract-1'])] },
    {},
    INTERRUPTED,
  ],
  ['an expired lease', { ...LEFT, leases: [EXPIRED] }, {}, 'uncollected warning 300 safe collect-image-data'],
  [
    'an expired lease of a mount',
    { ...MOUNTABLE, leases: [EXPIRED] },
    {},
    'uncollected warning 300 disruptive collect-image-data',
  ],
  ["a pull's kind of lease on a writable snapshot", { ...MOUNTABLE, leases: [pull()] }, {}, 'kept warning 300'],
  ['a lease with no expiry', { ...LEFT, leases: [pull(undefined, { labels: {} })] }, {}, 'kept warning 300'],
  [
    'a named lease beside a dead pull',
    { ...LEFT, leases: [pull(), pull(undefined, { id: 'mine' })] },
    {},
    'kept warning 300',
  ],
  ['a pin', { snapshots: [layer('left', { labels: { [`${GC}.root`]: 'x' } })] }, {}, 'kept warning 300'],
  ['a small pin', { blobs: [{ ...blob('b', { [`${GC}.root`]: 'x' }), diskBytes: 20 * MiB }] }, {}, 'kept info 20'],
])('finds what %s leaves', async (_, store, options, expected) => {
  expect(essenceOf(await judge(store, options))).toEqual([expected]);
});

const BIG = { ...blob('big'), diskBytes: 300 * MiB };
const half = (writtenAt) => [{ ref: 'half', diskBytes: 300 * MiB, writtenAt }];

test.each([
  ['a pull that began a while ago', RECENT, {}],
  ['a container that is being made', { ...MOUNTABLE, leases: [...RECENT.leases, lease('x', [])] }, {}],
  [
    'a long pull that still writes',
    { ...LEFT, ingests: half(NOW), leases: [pull(['ingests half', 'snapshots/overlayfs left'])] },
    {},
  ],
  [
    'what a new pull has taken over',
    { ...LEFT, leases: [pull(), pull(undefined, { id: '1-AAAA', createdAt: NOW })] },
    {},
  ],
  ["a dead pull's layers that an image has", { leases: [pull(['snapshots/overlayfs top', 'content manifest'])] }, {}],
  [
    "a sandbox's image volume",
    { ...MOUNTABLE, leases: [lease('s1', ['snapshots/overlayfs left']), lease('x', [])] },
    {},
  ],
  ["a build's cache", { ...LEFT, leases: [pull(undefined, { labels: { [`${GC}.flat`]: 'x' } }), lease('x', [])] }, {}],
  ['a blob that Docker has too', { blobs: [BIG], leases: [pull(['content big'])] }, { shared: [BIG] }],
  ['a write with no lease, which may resume', { ingests: half(LONG_AGO), leases: [lease('x', [])] }, {}],
])('%s is no leak, at any age', async (_, store, options) => {
  expect((await judge(store, options, { minAgeMs: 0 })).findings).toEqual([]);
});

test('an old layer is spared while a pull may be at it, and under any other lease only while that is young', async () => {
  const under = (more) => ({
    ...LEFT,
    leases: [pull(undefined, { createdAt: NOW - 60_000, ...more }), lease('x', [])],
  });
  const mine = under({ id: 'mine', labels: {} });
  expect(essenceOf(await judge(under({}), {}, { minAgeMs: 0 }))).toEqual([]);
  expect(essenceOf(await judge(mine))).toEqual([]);
  expect(essenceOf(await judge(mine, {}, { minAgeMs: 0 }))).toEqual(['kept warning 300']);
});

test('the rule itself spares a pull that may be under way, whatever was read', () => {
  const leftovers = [
    { kind: 'snapshot', name: 'left', createdAt: LONG_AGO, diskBytes: 300 * MiB, inodes: 7, holds: [0] },
  ];
  const store = { holds: [{ kind: 'pull', name: PULL, createdAt: JUST_NOW, activeAt: JUST_NOW }], leftovers };
  const { findings, spared } = assessParts(orphanedImageData, nodeParts({ 'image-leftovers': store }));
  expect([findings, spared]).toMatchObject([[], [{ reason: 'its pull may still be under way' }]]);
});

test("a healthy store is not read whole, even during a pull, and a pull's layers are not walked", async () => {
  const { calls } = await judge({ ...RECENT, leases: [...RECENT.leases, lease('s1', [])] });
  expect(calls.sort()).toEqual(['Content/List', 'Introspection/Plugins', 'Leases/List', 'Snapshots/List']);
  expect((await judge({ ...RECENT, leases: [...RECENT.leases, lease('x', [])] })).calls).not.toContain(
    'Snapshots/Usage',
  );
});

async function run(action, step, store, options?) {
  const { world, calls } = nodeWith(store, options);
  return { ...(await attempt(action, step, world)), deletes: calls.filter((call) => call === 'Leases/Delete').length };
}

describe('delete-pull-lease', () => {
  const step = { identity: `lease ${PULL}@${LONG_AGO}`, keep: { since: LONG_AGO } };
  const writing = (at) => ({ ingests: half(at), leases: [pull(['ingests half'])] });

  test.each([
    ['it has gone', step, {}, 'has gone'],
    [
      'it is another of that name',
      step,
      { ...LEFT, leases: [pull(undefined, { createdAt: LONG_AGO - 1000 })] },
      'has gone',
    ],
    ['it has lost its expiry', step, { ...LEFT, leases: [pull(undefined, { labels: {} })] }, 'has gone'],
    ['it keeps a writable snapshot', step, { ...MOUNTABLE, leases: [pull()] }, 'has gone'],
    ['it was written to', step, writing(LONG_AGO + 1000), 'written'],
    ['it may be under way', { ...step, keep: { since: NOW } }, writing(NOW), 'under way'],
  ])('refuses when %s', async (_, given, store, reason) => {
    expect(await run(prepareDeleteLease, given, store)).toMatchObject({
      refused: expect.stringContaining(reason),
      deletes: 0,
    });
  });

  test('counts only what has gone', async () => {
    const store = { ...LEFT, blobs: [BIG], leases: [pull(['snapshots/overlayfs left', 'content big'])] };
    const { measure } = await run(prepareDeleteLease, step, store, { after: { blobs: [BIG] } });
    expect(await measure()).toMatchObject({ freed: { diskBytes: 300 * MiB, inodes: 7 }, left: { inodes: 1 } });
  });
});

test.each([
  ['safe', { ...LEFT, leases: [EXPIRED] }, { deletes: 1 }],
  ['safe', { ...LEFT, leases: [pull()] }, { deletes: 0, refused: 'containerd has collected it' }],
  [
    'safe',
    { ...MOUNTABLE, leases: [EXPIRED] },
    { deletes: 0, refused: expect.stringContaining('was safe when planned') },
  ],
  ['disruptive', { ...MOUNTABLE, leases: [EXPIRED] }, { deletes: 1 }],
])('a %s collect-image-data runs only if there is garbage that it may take (%#)', async (risk, store, expected) => {
  expect(await run(prepareCollectGarbage, { risk }, store)).toMatchObject(expected);
});
