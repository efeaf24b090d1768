import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { flowsByProc } from '../../../../../src/platform/linux/conntrack.ts';
import { readConntrackLedgers } from '../../../../../src/evidence/ledgers/kernel/conntrack/read.ts';
import { portKey, tallyFlows } from '../../../../../src/evidence/ledgers/kernel/conntrack/tally.ts';
import { Counter } from '../../../../../src/evidence/ledgers/kernel/counter.ts';
import { readFileLedgers } from '../../../../../src/evidence/ledgers/kernel/files/read.ts';
import { readInotifyLedgers } from '../../../../../src/evidence/ledgers/kernel/inotify/read.ts';
import { distinctInstances } from '../../../../../src/evidence/ledgers/kernel/inotify/worker.ts';
import { entriesOfNode } from '../../../../../src/evidence/ledgers/kernel/mounts/read.ts';
import { Owners } from '../../../../../src/evidence/ledgers/kernel/owners.ts';
import { readPidLedgers } from '../../../../../src/evidence/ledgers/kernel/pids/read.ts';
import { findPidLimits } from '../../../../../src/evidence/ledgers/kernel/pids/worker.ts';
import { taskIn } from '../../../../../src/evidence/ledgers/kernel/tasks.ts';
import { Absent } from '../../../../../src/evidence/source.ts';
import { UID } from '../../../../builders/node.ts';
import { SLICE, start, tree } from '../../../leaks/stand-ins.ts';
import { amountsOf, countContext, IS_ROOT, task } from './stand-ins.ts';

const ID = 'c'.repeat(64);
const runtime = {
  sandboxes: [{ id: 'd'.repeat(64), podUid: UID, namespace: 'shop', name: 'cart' }],
  containers: [{ id: ID, podUid: UID, name: 'app' }],
};
const STATUS =
  'Name:\tweb server\nState:\tS\nPPid:\t1\nUid:\t7\t8\t8\t8\nVmSize:\t 9 kB\nRssAnon:\t 2 kB\nThreads:\t3\n';

it.each([
  ["a pod's", `0::${SLICE}/cri-containerd-${ID}.scope`, { podUid: UID, containerId: ID }],
  ["a pod's on v1", `4:pids:/kubepods/pod${UID}/${ID}\n0::/system.slice/containerd.service`, { podUid: UID }],
  ["a unit's", '0::/system.slice/a.service/inner', { unit: 'a.service' }],
  ["a nested cluster's", `0::/system.slice/docker-${ID}.scope${SLICE}/x`, { unit: `docker-${ID}.scope` }],
])('knows a process that is %s', (_, cgroups, home) => {
  const found = taskIn(5, STATUS, cgroups);
  expect(found).toMatchObject({ command: 'web server', realUid: 7, threads: 3, anonBytes: 2048, ...home });
  expect([found.podUid, found.unit].filter(Boolean)).toHaveLength(1);
});

describe.runIf(IS_ROOT)('a count', () => {
  const pids = Array.from({ length: 1200 }, (_, index) => index + 1);

  it('passes over a process that does not answer, and says that it is partial', async () => {
    const describeTasks = (some) => {
      if (some.includes(600)) throw new Error('describeTasks did not answer within 15s');
      return some.map((pid) => task(pid));
    };
    const context = countContext({ describeTasks });
    const counter = new Counter(context);
    expect((await counter.tasks(pids)).map(({ pid }) => pid)).toEqual(pids.filter((pid) => pid !== 600));
    expect([counter.isPartial, context.notes]).toEqual([true, ['describeTasks did not answer within 15s']]);
  });

  it('keeps what it has when it is stopped', async () => {
    const stop = new AbortController();
    const describeTasks = (some) => (stop.abort(), some.slice(0, 10).map((pid) => task(pid)));
    const counter = new Counter(countContext({ describeTasks, signal: stop.signal }));
    expect([(await counter.tasks(pids)).length, counter.isPartial]).toEqual([10, true]);
  });

  it('still gives the totals when it has no time', async () => {
    const ledgers = await readPidLedgers(countContext({ tasks: [task(1)], ledgers: { budgetMs: 0 } }), {});
    expect(ledgers).toMatchObject([{ name: 'node', entries: [], isPartial: true }]);
  });
});

describe.runIf(IS_ROOT)('the ledgers of PIDs', () => {
  const scope = `${SLICE}/cri-containerd-${ID}.scope`;
  const limits = {
    [SLICE]: [45, 50],
    [scope]: [45, 9000],
    '/system.slice/tight.service': [1, 1],
    '/system.slice/db.service': [20, 'max'],
  };
  const read = (ledgers) => {
    const files = Object.entries(limits).flatMap(([path, [used, max]]) => [
      [`${path}/pids.current`, `${used}\n`],
      [`${path}/pids.max`, `${max}\n`],
    ]);
    const root = tree(Object.fromEntries(files));
    const context = countContext({
      ledgers,
      tasks: [
        task(2, { isKernel: true }),
        task(10, { podUid: UID, containerId: ID, pidCgroup: scope, threads: 42 }),
        ...[11, 12, 13].map((pid) => task(pid, { isZombie: true, parentPid: 10 })),
        task(20, { unit: 'db.service', realUid: 70, threads: 20 }),
      ],
      files: {
        '/proc/loadavg': '0 0 0 1/66 9',
        '/proc/sys/kernel/pid_max': '1000',
        '/etc/passwd': 'postgres:x:70:70::/:/bin/sh\n',
      },
      findPidLimits: () => findPidLimits({ root }),
      processLimitsOf: (pids) => pids.map((pid) => ({ pid, limit: 100 })),
    });
    return readPidLedgers(context, { runtime });
  };

  it("count threads and zombies, against the node's limit and those that are nearer", async () => {
    const ledgers = await read();
    const ofPod = { 'cart processes app': 42, 'cart zombies app': 3 };
    expect(ledgers.map((ledger) => [ledger.name, ledger.used, ledger.limit, amountsOf(ledger)])).toEqual([
      ['node', 66, 1000, { ...ofPod, 'threads processes': 1, 'db.service processes': 20 }],
      ['pod/shop/cart', 45, 50, ofPod],
      ['postgres', 20, 100, { 'db.service processes': 20 }],
    ]);
  });

  it('are only those that were asked for', async () => {
    expect(await read({ only: ({ name }) => name === 'postgres' })).toMatchObject([{ name: 'postgres' }]);
  });
});

describe.runIf(IS_ROOT)('real descriptors', () => {
  it("count once when a fork shares them, and against each process's own limit", async () => {
    const script = `open $f[$_], '<', '/dev/null' for 1..100; $| = 1;
      if ($child = fork) { <STDIN>; kill 9, $child } else { print "$$\\n"; sleep }`;
    const parent = spawn('sh', ['-c', 'ulimit -n 128; exec perl -e "$0"', script]);
    onTestFinished(() => void parent.stdin.end());
    const child = Number((await once(parent.stdout, 'data'))[0]);
    const tasks = [
      task(parent.pid, { unit: 'a.service', parentPid: 0 }),
      task(child, { unit: 'a.service', parentPid: parent.pid }),
    ];
    const [node, own] = await readFileLedgers(countContext({ tasks }), {});
    const used = readdirSync(`/proc/${child}/fd`).length;
    expect(amountsOf(node)).toEqual({ 'a.service processes': used });
    expect(own).toMatchObject({ name: `process/${parent.pid}`, used, limit: 128 });
    expect(own.entries[0].parts[0].parts[0]).toEqual({ kind: 'Path', path: '/dev', amount: 100 });
  });

  it('give the watches of an inotify instance, however long their list', async () => {
    const root = tree(Object.fromEntries(Array.from({ length: 700 }, (_, index) => [`/${index}`, ''])));
    const script =
      "for (const name of fs.readdirSync('.')) fs.watch(name).unref(); console.log(); process.stdin.resume()";
    const pid = await start(process.execPath, ['-e', script], root);
    const ledgers = await readInotifyLedgers(countContext({ tasks: [task(pid)] }), {});
    expect(Object.fromEntries(ledgers.map(({ name, unit, used }) => [`${name} ${unit}`, used]))).toEqual({
      'root instances': 1,
      'root watches': 700,
    });
  });
});

it.each([
  ['by the order of their files', (a, b) => a.file - b.file, [1, 3, 4]],
  ["by their parents' numbers, where the kernel will not compare", () => undefined, [1, 3, 4, 5]],
])('tells shared inotify instances %s', (_, compare, pids) => {
  const instances = [
    { pid: 1, fd: 3, file: 20 },
    { pid: 2, fd: 3, file: 20, parentPid: 1 },
    { pid: 3, fd: 4, file: 10, parentPid: 1 },
    { pid: 4, fd: 3, file: 30 },
    { pid: 5, fd: 9, file: 10 },
  ];
  expect(distinctInstances(instances, compare).map(({ pid }) => pid)).toEqual(pids);
});

describe('connections', () => {
  const V6 = 'fd00:0000:0000:0000:0000:0000:0000:000';
  const line = (protocol, [src, sport, dst, dport], [from, port] = [dst, dport]) =>
    `ipv4     2 ${protocol} 30 src=${src} dst=${dst} sport=${sport} dport=${dport} [UNREPLIED] src=${from} dst=${src} sport=${port} dport=${sport} mark=0 use=2\n`;
  const places = {
    own: new Set(['192.0.2.1']),
    pods: new Map([
      ['10.1.0.2', 'client'],
      ['10.1.0.3', 'server'],
      [`${V6}2`, 'client'],
    ]),
    ports: new Map([[portKey(6, 443), 77]]),
  };
  const flows = (text) => flowsByProc(`${tree({ '/table': text })}/table`);

  it('go to the pod that opened them, else to the pod or process behind DNAT', () => {
    const table = [
      line('udp      17', ['10.1.0.2', 4000, '10.96.0.10', 53], ['10.1.0.3', 5353]).repeat(600),
      line('tcp      6', [`${V6}2`, 4000, `${V6}9`, 80]),
      line('tcp      6', ['198.51.100.7', 4000, '192.0.2.1', 30080], ['10.1.0.3', 8080]),
      line('tcp      6', ['198.51.100.7', 4001, '192.0.2.1', 443]),
      line('tcp      6', ['192.0.2.1', 4002, '198.51.100.7', 443]),
      line('tcp      6', ['198.51.100.7', 4003, '192.0.2.1', 30081], ['10.2.0.9', 443]),
      'ipv4     2 icmp     1 29 src=10.1.0.3 dst=10.1.0.2 type=8 code=0 id=5 src=10.1.0.2 dst=10.1.0.3 type=0 code=0 id=5\n',
    ];
    const { ends } = tallyFlows(flows(table.join('')), places, Infinity);
    expect(ends.map(({ end, parts }) => [end, ...parts.map(({ name, amount }) => `${amount} ${name}`)])).toEqual([
      ['pod client', '600 udp/10.96.0.10:53', '1 tcp/[fd00::9]:80'],
      ['pod server', '1 tcp/8080', '1 icmp/10.1.0.2'],
      [77, '1 tcp/443'],
      ['closed', '1 tcp/198.51.100.7:443'],
      ['forwarded', '1 tcp/192.0.2.1:30081'],
    ]);
  });

  it('keep their commonest peer through a port scan, and stop when the time is up', () => {
    const scan = Array.from({ length: 6000 }, (_, port) =>
      line('tcp      6', ['10.1.0.2', 9, '10.9.9.9', port % 10 ? port : 80]),
    );
    const { ends, isPartial } = tallyFlows(flows(scan.join('')), places, 0);
    expect([isPartial, ends[0].amount, ends[0].parts[0]]).toEqual([
      true,
      4096,
      { kind: 'Peer', name: 'tcp/10.9.9.9:80', amount: 410 },
    ]);
  });

  it.runIf(IS_ROOT)('are absent where conntrack is not loaded', async () => {
    await expect(readConntrackLedgers(countContext({ conntrackTotals: () => undefined }), {})).rejects.toThrow(Absent);
  });
});

it("puts mounts down to pods by the kubelet's folders and the runtime's, and the rest to where they pile up", () => {
  const entries = entriesOfNode(
    [
      '/',
      `/data/kubelet/pods/${UID}/volumes/kubernetes.io~secret/key`,
      `/run/containerd/tasks/${ID}/rootfs`,
      '/mnt/backup/other',
      ...Array(40).fill('/mnt/backup/daily/stack'),
    ],
    new Owners(runtime),
  );
  expect(amountsOf({ entries })).toEqual({ '/ mounts': 1, 'cart mounts': 2, '/mnt/backup mounts': 41 });
  expect(entries[2].parts).toEqual([
    { kind: 'Path', path: '/mnt/backup/daily/stack', amount: 40 },
    { kind: 'Path', path: '/mnt/backup/other', amount: 1 },
  ]);
});
