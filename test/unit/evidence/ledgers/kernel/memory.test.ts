import { describe, expect, it } from 'vitest';
import { evictionLevel } from '../../../../../src/evidence/accounts/account.ts';
import { surveyMemory } from '../../../../../src/evidence/ledgers/kernel/memory/cgroups.ts';
import { readMemoryLedgers } from '../../../../../src/evidence/ledgers/kernel/memory/read.ts';
import { readText } from '../../../../../src/platform/linux/files.ts';
import { UID } from '../../../../builders/node.ts';
import { SLICE, tree } from '../../../leaks/stand-ins.ts';
import { amountsOf, countContext, IS_ROOT, task } from './stand-ins.ts';

const M = 2 ** 20;
const [APP, SANDBOX] = ['a'.repeat(64), 'b'.repeat(64)];
const runtime = {
  sandboxes: [{ id: SANDBOX, podUid: UID, namespace: 'shop', name: 'cart' }],
  containers: [{ id: APP, podUid: UID, name: 'app' }],
};
const VOLUME = `/var/lib/kubelet/pods/${UID}/volumes/kubernetes.io~empty-dir/cache`;
const lines = (counters, form) => Object.entries(counters).map(form).join('\n') + '\n';

/** All in MiB. `cache` is active. */
function cgroup(
  version,
  path,
  { anon = 0, cache = 0, inactive = 0, shmem = 0, slab = 0, tables = 0, sock = 0, pids = '' },
) {
  const file = cache + inactive + shmem;
  const stat =
    version === 1
      ? { total_rss: anon, total_cache: file, total_shmem: shmem, total_inactive_file: inactive }
      : { anon, file, shmem, inactive_file: inactive, slab, pagetables: tables, sock, kernel: slab + tables };
  const folder = `/sys/fs/cgroup${version === 1 ? '/memory' : ''}${path}`;
  return {
    [`${folder}/memory.stat`]: lines(stat, ([name, amount]) => `${name} ${amount * M}`),
    [`${folder}/cgroup.procs`]: pids,
    ...(version === 1 && { [`${folder}/memory.kmem.usage_in_bytes`]: `${(slab + tables) * M}\n` }),
  };
}

const MEMINFO = {
  MemTotal: 4000,
  MemFree: 2000,
  AnonPages: 500,
  Cached: 600,
  Shmem: 200,
  'Inactive(file)': 300,
  Slab: 400,
  PageTables: 20,
  Hugetlb: 400,
};

function machine(version, [pods, pod, container]) {
  const whole = { anon: 500, cache: 100, inactive: 300, shmem: 200 };
  const ofPod = { anon: 300, cache: 25, inactive: 50, shmem: 100, slab: 30, tables: 10 };
  return {
    '/proc/meminfo': lines(MEMINFO, ([name, amount]) => `${name}: ${amount * 1024} kB`),
    '/proc/net/sockstat': `TCP: inuse 1 orphan 0 tw 0 alloc 5 mem ${256 * 64}\n`,
    '/proc/slabinfo': `dentry 1 1 192 21 1 : tunables 0 0 0 : slabdata 1 ${256 * 330} 0\n`,
    ...cgroup(version, '', { ...whole, pids: '9\n' }),
    ...(version === 1 && {
      '/sys/fs/cgroup/memory/release_agent': '',
      '/sys/fs/cgroup/memory/memory.usage_in_bytes': `${1100 * M}`,
    }),
    ...cgroup(version, pods, { ...ofPod, cache: 65, shmem: 160 }),
    ...cgroup(version, pod.replace(/\/[^/]+$/, ''), ofPod),
    ...cgroup(version, pod, ofPod),
    [`/sys/fs/cgroup${version === 1 ? `/hugetlb${pod}/hugetlb.2MB.usage_in_bytes` : `${pod}/hugetlb.2MB.current`}`]: `${100 * M}`,
    [`/sys/fs/cgroup${version === 1 ? `/hugetlb${pod}/hugetlb.2MB.rsvd.usage_in_bytes` : `${pod}/hugetlb.2MB.rsvd.current`}`]: `${100 * M}`,
    ...cgroup(version, `${pod}/${container}`, { anon: 300, cache: 20, inactive: 50, shmem: 30 }),
    ...cgroup(version, '/system.slice', { anon: 190, cache: 30, shmem: 40 }),
    ...cgroup(version, '/system.slice/db.service', { anon: 190, cache: 30, shmem: 40 }),
    ...cgroup(version, '/system.slice/db.service/inner', { anon: 190 }),
  };
}

const TASKS = [
  task(9, { anonBytes: 10 * M }),
  task(10, { podUid: UID, containerId: APP, anonBytes: 300 * M, pageTableBytes: 10 * M }),
  task(11, { podUid: UID, containerId: APP, anonBytes: 100 * M }),
  task(20, { unit: 'db.service', anonBytes: 190 * M, sharedBytes: 40 * M }),
];

async function read(
  files,
  { tasks = TASKS, tmpfs = [], segments = [], memfds = [], known = { runtime }, ledgers } = {},
) {
  const root = tree(files);
  const context = countContext({
    tasks,
    ledgers,
    readText: (path) => readText(root + path),
    surveyMemory: (query) => surveyMemory({ ...query, root: `${root}/sys/fs/cgroup`, proc: `${root}/proc` }),
    measureTmpfs: () => tmpfs,
    listSegments: () => [{ pid: 1, segments }],
    measureMemfds: (pids) => pids.map((pid) => memfds.filter((memfd) => memfd.pid === pid)),
  });
  const [ledger] = await readMemoryLedgers(context, known);
  const inMiB = Object.entries(amountsOf(ledger)).map(([name, amount]) => [name, amount / M]);
  return { ledger, amounts: Object.fromEntries(inMiB) };
}

const SYSTEMD = ['/kubepods.slice', SLICE, `cri-containerd-${APP}.scope`];
const CGROUPFS = ['/kubepods', `/kubepods/burstable/pod${UID}`, APP];
const totalOf = (items) => items.reduce((sum, { amount }) => sum + amount, 0);

describe.runIf(IS_ROOT)('the ledger of memory', () => {
  it.each([
    [1, 'systemd', SYSTEMD],
    [1, 'cgroupfs', CGROUPFS],
    [2, 'systemd', SYSTEMD],
    [2, 'cgroupfs', CGROUPFS],
  ])('counts each page once on cgroup v%i with the %s driver', async (version, _, layout) => {
    const { ledger, amounts } = await read(machine(version, layout), {
      tmpfs: [
        { path: VOLUME, amount: 64 * M },
        { path: `/run/containerd/sandboxes/${SANDBOX}/shm`, amount: 6 * M },
        { path: '/dev/shm', amount: 50 * M },
      ],
      segments: [{ id: '7', pids: [99, 99], amount: 10 * M }],
      memfds: [10, 11].map((pid) => ({ pid, inode: 5, amount: 20 * M })),
    });
    expect(amounts).toEqual({
      'cart processes app': 300,
      'cart page-cache app': 20,
      'cart dead-cgroups': 5,
      'cart memory-volume cache': 64,
      'cart shared-memory /dev/shm': 6,
      'cart shared-memory memfd': 20,
      'cart shared-memory': 10,
      [`cart kernel ${version === 1 ? 'unsorted' : 'slab'}`]: 30,
      'cart kernel page-tables': 10,
      'cart kernel huge-pages': 100,
      'db.service processes': 190,
      'db.service page-cache': 30,
      'db.service shared-memory': 40,
      '9 processes': 10,
      '/dev/shm shared-memory tmpfs': 50,
      'sysv-segments shared-memory sysv': 10,
      'dead-cgroups dead-cgroups': 40,
      'page-cache page-cache': 5,
      'slab kernel': 370,
      'page-tables kernel': 10,
      'huge-pages kernel': 300,
      'sockets kernel': 64,
    });
    // The kubelet counts 800, and 16 are a driver's.
    expect(ledger).toMatchObject({ used: 1700 * M, limit: 4000 * M, beyondKubelet: 900 * M });
    expect(ledger.used - totalOf(ledger.entries)).toBe(16 * M);
    const partsOf = (wanted) => ledger.entries.find(({ owner, name }) => [owner.name, name].join() === wanted).parts;
    expect(partsOf('cart,app')).toMatchObject([
      { pid: 10, amount: 225 * M },
      { pid: 11, amount: 75 * M },
    ]);
    expect(partsOf('slab,')).toEqual([{ kind: 'Cache', name: 'dentry', amount: 300 * M }]);
  });

  it('has UIDs and ids for names while the runtime is down', async () => {
    const { amounts } = await read(machine(2, SYSTEMD), { known: {}, tmpfs: [{ path: VOLUME, amount: 64 * M }] });
    expect(amounts).toMatchObject({
      [`${UID} processes ${APP.slice(0, 12)}`]: 300,
      [`${UID} memory-volume cache`]: 64,
    });
  });

  it("does not take what dead cgroups hold out of sight for a unit's files in /run", async () => {
    const tasks = [task(20, { unit: 'db.service' })];
    const { amounts } = await read(machine(2, SYSTEMD), { tasks, tmpfs: [{ path: '/run', amount: 40 * M }] });
    expect([amounts['db.service shared-memory'], amounts['dead-cgroups dead-cgroups']]).toEqual([undefined, 100]);
  });

  it("keeps what a class's last pod left with the dead, and a nested cluster's pods with its container", async () => {
    const nested = `/docker/${SANDBOX}`;
    const { ledger } = await read({
      ...machine(1, CGROUPFS),
      ...cgroup(1, '/kubepods/besteffort', { cache: 40 }),
      ...cgroup(1, '/docker', { anon: 9 }),
      ...cgroup(1, nested, { anon: 9 }),
      ...cgroup(1, `${nested}/pod${'e'.repeat(32)}`, { anon: 9 }),
    });
    expect(ledger.entries).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ use: 'dead-cgroups', path: '/kubepods/besteffort', amount: 40 * M }),
        expect.objectContaining({ owner: { kind: 'Path', path: `/sys/fs/cgroup${nested}` }, amount: 9 * M }),
      ]),
    );
  });

  it('counts no more of a tmpfs than is in memory', async () => {
    const { ledger, amounts } = await read(machine(2, SYSTEMD), { tmpfs: [{ path: '/tmp', amount: 900 * M }] });
    expect([amounts['/tmp shared-memory tmpfs'], ledger.used]).toEqual([200, 1700 * M]);
  });

  it("keeps to a node's own cgroup where that node is a container, and adds its files that are charged outside", async () => {
    const own = { anon: 190, cache: 30, inactive: 70, slab: 10 };
    const { ledger, amounts } = await read(
      {
        ...machine(2, SYSTEMD),
        ...Object.fromEntries(
          Object.keys(machine(2, SYSTEMD))
            .filter((path) => path.includes('kubepods'))
            .map((path) => [path, '']),
        ),
        ...cgroup(2, '', own),
        ...cgroup(2, '/system.slice', own),
        ...cgroup(2, '/system.slice/db.service', own),
        '/sys/fs/cgroup/memory.current': `${300 * M}`,
      },
      { tmpfs: [{ path: '/dev/shm', amount: 8 * M }] },
    );
    expect(amounts).toEqual({
      'db.service processes': 190,
      'db.service page-cache': 30,
      'db.service kernel slab': 10,
      '/dev/shm shared-memory tmpfs': 8,
    });
    expect(ledger).toMatchObject({ used: 238 * M, beyondKubelet: 8 * M, basis: expect.stringContaining('container') });
  });

  it('gives the same total with no entries', async () => {
    const { ledger } = await read(machine(1, CGROUPFS), { ledgers: { totalsOnly: true } });
    expect(ledger).toMatchObject({ used: 1700 * M, entries: [] });
  });
});

it.each([
  [0, 900],
  [40, 940],
  [101, undefined],
])('with %i that the kubelet does not count, says that it evicts at %s', (beyondKubelet, level) => {
  const parts = {
    signals: [{ signal: 'memory.available', available: 500, capacity: 1000 }],
    'eviction-thresholds': { hard: { 'memory.available': { quantity: 100 } }, soft: {} },
  };
  expect(evictionLevel({ resource: 'memory', name: 'node', limit: 1000, beyondKubelet }, parts)).toBe(level);
});
