import { describe, expect, it } from 'vitest';
import { parseTarget, STOCK_THRESHOLDS } from '../../../../src/evidence/pressure/threshold.ts';
import { nodePressure } from '../../../../src/leaks/node-pressure/index.ts';
import { pressureLeaks } from '../../../../src/leaks/node-pressure/judge.ts';
import { limitLines } from '../../../../src/report/table.ts';
import { assessParts, holder, MiB, nodeParts, nodePod, UID } from '../../../builders/node.ts';

const GiB = 1024 * MiB;
const ROLES = ['nodefs', 'imagefs', 'containerfs'];

/** Of 100 GiB and 100,000 inodes, with these percentages free. */
function disk(bytes, inodes, roles = ROLES, filesystem = '8:1') {
  return roles.flatMap((role) => [
    { signal: `${role}.available`, available: bytes * GiB, capacity: 100 * GiB, filesystem },
    ...(inodes === undefined
      ? []
      : [{ signal: `${role}.inodesFree`, available: inodes * 1000, capacity: 100_000, filesystem }]),
  ]);
}
const memory = (available, capacity = 8 * GiB) => [{ signal: 'memory.available', available, capacity }];
const thresholds = (more = {}) => ({
  'eviction-thresholds': { hard: STOCK_THRESHOLDS, soft: {}, minimumReclaim: {}, ...more },
});
const scan = (signals, more = {}) => assessParts(nodePressure, nodeParts({ signals, ...thresholds(), ...more }));
const k3s = thresholds({
  hard: { 'nodefs.available': { percent: 5 }, 'imagefs.available': { percent: 5 } },
  minimumReclaim: { 'nodefs.available': { percent: 10 }, 'imagefs.available': { percent: 10 } },
});
const unusedImage = { images: [{ id: 'sha256:1', names: ['localhost/old:1'], diskBytes: 20 * GiB }] };

it("counts the node's own pod slots before any leak, unless some pods were not seen", () => {
  const pods = ['Running', 'Pending', 'Succeeded'].map((phase) => nodePod(phase));
  const limits = (more) => scan([], { 'node-pods': { node: 'node-1', pods, ...more } }).limits;
  expect(limits({ podSlots: 110 })).toMatchObject([{ name: 'node-pod-slots', node: 'node-1', used: 2, limit: 110 }]);
  expect([limits({}), limits({ podSlots: 110, onlyNamespace: 'default' })]).toEqual([[], []]);
});

it.each([
  [false, 'the largest share is in 1 unused image'],
  [true, 'not known, since not all that pods hold could be measured'],
])('blames images only if the pods cannot hold more (measured in part: %s)', (isPartial, cause) => {
  const images = [{ id: 'sha256:1', names: ['localhost/old:1'], diskBytes: 40 * GiB }];
  const pods = [{ podUid: UID, resource: 'diskBytes', filesystem: '8:1', amount: 30 * GiB, isPartial }];
  expect(scan(disk(0, 50), { images, usage: { pods } }).findings).toMatchObject([{ cause }]);
});

describe('is not pressure', () => {
  it.each([
    ['a healthy node', [...disk(50, 50), ...memory(GiB)], {}],
    ['btrfs, which has no inode limit', disk(50, undefined), {}],
    ['a disk where image collection leaves it', disk(20, 50), {}],
    ['a large node with 1% of its memory free', memory(10 * GiB, 1024 * GiB), {}],
    ["a disk within k3s's minimum reclaim", disk(12, 50), k3s],
    [
      'a disk under a stock threshold that the node has replaced',
      disk(14, 50),
      thresholds({ hard: { 'nodefs.available': { percent: 10 } } }),
    ],
  ])('%s', (_, signals, more) => {
    expect(scan(signals, more).findings).toEqual([]);
  });
});

describe('is pressure', () => {
  it.each([
    ['near the threshold', disk(17, 50), {}, 'warning', 'nodefs.available'],
    ['at it', disk(15, 50), {}, 'warning', 'nodefs.available'],
    ["past imagefs's, on one disk", disk(14, 50), {}, 'critical', 'nodefs.available'],
    [
      'past a soft one',
      memory(GiB),
      thresholds({ soft: { 'memory.available': { percent: 20 } } }),
      'critical',
      'memory.available',
    ],
    ['few inodes on k3s', disk(50, 4), k3s, 'warning', 'nodefs.inodesFree'],
    ['none on k3s', disk(50, 0), k3s, 'critical', 'nodefs.inodesFree'],
    ['few PIDs', [{ signal: 'pid.available', available: 2000, capacity: 32768 }], {}, 'warning', 'pid.available'],
  ])('%s', (_, signals, more, severity, name) => {
    expect(scan(signals, more).findings).toMatchObject([
      { severity, subject: { name }, remedy: { steps: [], commands: ['bilge relieve'] } },
    ]);
  });

  it('once for each resource of each filesystem, with images only on theirs', () => {
    const { findings } = scan([...disk(5, 1, ['nodefs']), ...disk(5, 50, ROLES.slice(1), '8:2')], unusedImage);
    expect(findings.map(({ subject, evidence }) => [subject.name, evidence.length])).toEqual([
      ['imagefs.available', 2],
      ['nodefs.available', 1],
      ['nodefs.inodesFree', 1],
    ]);
    expect(new Set(findings.map(({ id }) => id)).size).toBe(3);
  });
});

it('names what holds a disk, and counts logs once', () => {
  const here = { resource: 'diskBytes', filesystem: '8:1' };
  const { findings } = scan(disk(10, 50), {
    ...unusedImage,
    pods: [nodePod('Running')],
    usage: {
      pods: [
        { ...here, podUid: UID, amount: 50 * GiB, isPartial: true },
        { ...here, podUid: 'elsewhere', filesystem: '8:2', amount: GiB },
      ],
      logs: [{ ...here, amount: 4 * GiB }],
    },
    'deleted-files': [{ filesystem: '8:1', path: '/var/log/big', bytes: 5 * GiB, holders: [holder()] }],
  });
  expect(findings[0].evidence).toEqual([
    'at least 50 GiB in 1 pod: default/web (50 GiB)',
    '20 GiB in 1 unused image: localhost/old:1 (20 GiB)',
    '5 GiB in deleted files that are still open: /var/log/big (5 GiB)',
    '4 GiB of what pods hold is their logs',
    '15 GiB not accounted for',
  ]);
});

it("names terminated pods' memory volumes", () => {
  const leftover = { podUid: UID, namespace: 'batch', name: 'done', mounts: [{ usedBytes: 6 * GiB }] };
  const { findings } = scan(memory(200 * MiB), { 'leftover-mounts': [leftover] });
  expect(findings[0].evidence[0]).toBe("6 GiB in terminated pods' memory volumes: batch/done (6 GiB)");
});

it("warns of an operator's unmet target, and repeats it in the command", () => {
  const targets = ['imagefs.inodesFree>60%', 'nodefs.available>50%'].map(parseTarget);
  expect(pressureLeaks(nodeParts({ signals: disk(50, 50) }), targets)).toMatchObject([
    { severity: 'warning', remedy: { commands: ["bilge relieve --target 'imagefs.inodesFree>60%'"] } },
  ]);
});

it('gives a limit for each signal, and the table a line for each resource', () => {
  const { limits } = scan(disk(50, 75));
  expect(limits).toHaveLength(6);
  const layout = { whole: (text) => text, indented: () => ({ hanging: (name, text) => [name + text] }) };
  expect(limitLines({ limits, observedAt: '2030-01-01T00:00:00Z' }, layout).slice(1)).toEqual([
    'nodefs.available on node-1   50 GiB of 100 GiB (50% used); evicts at nodefs.available<10% or imagefs.available<15%; also imagefs and containerfs',
    'nodefs.inodesFree on node-1  25,000 of 100,000 (25% used); evicts at nodefs.inodesFree<5% or imagefs.inodesFree<5%; also imagefs and containerfs',
  ]);
});

describe("the pods' share of memory", () => {
  const pods = (available) => [{ signal: 'allocatableMemory.available', available, capacity: 4 * GiB }];
  const guarded = thresholds({
    hard: { 'memory.available': { quantity: 100 * MiB }, 'allocatableMemory.available': { quantity: 100 * MiB } },
  });

  it('runs short while the node has plenty', () => {
    expect(scan([...memory(3 * GiB), ...pods(50 * MiB)], guarded).findings).toMatchObject([
      { severity: 'critical', subject: { name: 'allocatableMemory.available' } },
    ]);
  });

  it("is not short because the node's is", () => {
    expect(scan([...memory(50 * MiB), ...pods(GiB)], guarded).findings).toMatchObject([
      { subject: { name: 'memory.available' } },
    ]);
  });
});

describe('pressure that the kubelet reports', () => {
  const reporting = (...pressures) => ({ nodePods: { pressures } });

  it('is a finding when bilge sees none', () => {
    expect(scan([...disk(50, 50), ...memory(GiB)], reporting('MemoryPressure')).findings).toMatchObject([
      {
        severity: 'warning',
        summary: expect.stringMatching(/MemoryPressure.*cannot tell why/),
        evidence: ['memory.available is 1 GiB; evicts at memory.available<100Mi'],
      },
    ]);
  });

  it('is explained only by a shortage of its own resource', () => {
    const { findings } = scan([...disk(50, 1), ...memory(GiB)], reporting('DiskPressure', 'PIDPressure'));
    expect(findings.map(({ subject }) => subject.name)).toEqual(['nodefs.inodesFree', 'PIDPressure']);
  });
});

it('does not claim to know a threshold that it could not read', () => {
  const [finding] = scan(disk(5, 50), thresholds({ hard: {}, isUnknown: true })).findings;
  expect(finding.outlook).toBe("the kubelet's eviction threshold is not known");
});
