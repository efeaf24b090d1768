import { describe, expect, test } from 'vitest';
import { leakedLoopDevices } from '../../../../src/leaks/block-loops/index.ts';
import { readBlockLoops, readLeakedLoops } from '../../../../src/leaks/block-loops/read.ts';
import { prepareReleaseLoop } from '../../../../src/leaks/block-loops/release-loop.action.ts';
import { deviceNumberOf } from '../../../../src/platform/linux/loops.ts';
import { actionContext, attempt } from '../../../builders/host.ts';
import { assessParts, HOUR, mount, nodePod, NOW, ROOT, sandbox, UID } from '../../../builders/node.ts';

const FILE = `${ROOT}/plugins/kubernetes.io/csi/volumeDevices/pv-1/dev/${UID}`;
const DISK = { device: '0:5', inode: '77' };
const ROOT_DISK = { device: '8:1', inode: '2' };

function nodeWith({
  file = FILE,
  numbers = ['7:3'],
  backing = DISK,
  here = DISK,
  reads = {},
  mounts = [],
  ...parts
} = {}) {
  return {
    parts,
    sandboxes: parts.sandboxes,
    mounts: [mount('/dev', { device: '0:5' }), ...mounts],
    api: { list: async () => [] },
    reads: {
      findLoopDevices: [{ device: '/dev/loop3', file, numbers }],
      readLoopBacking: backing && { ...backing, name: FILE.slice(0, 63) },
      identifyFile: (path) => (path === ROOT ? ROOT_DISK : here),
      findLoopOpeners: {},
      fileStatus: (path) => (path.startsWith(ROOT) ? { changedAt: NOW - HOUR } : undefined),
      ...reads,
    },
  };
}

async function judge(options?) {
  const { context } = actionContext(nodeWith(options));
  const parts = { ...context.snapshot.parts, 'block-loops': await readBlockLoops(context, context.snapshot.parts) };
  return assessParts(leakedLoopDevices, { ...parts, 'leaked-loops': await readLeakedLoops(context, parts) });
}

const TERMINATING = nodePod('Running', { deletedAt: NOW - HOUR });

test.each([
  ['a vanished pod', {}, 'warning'],
  ['a finished pod', { pods: [nodePod('Succeeded')] }, 'warning'],
  ['a pod whose disk was disconnected', { file: `${FILE} (deleted)`, pods: [TERMINATING] }, 'critical'],
  ['a local volume', { file: `${ROOT}/plugins/kubernetes.io~local-volume/volumeDevices/pv-1/${UID}` }, 'warning'],
  ['a file that was removed', { file: `${FILE} (deleted)`, here: null, backing: ROOT_DISK }, 'warning'],
])('finds the loop device of %s', async (_, options, severity) => {
  expect((await judge(options)).findings).toMatchObject([
    {
      severity,
      subject: { uid: UID },
      summary: expect.stringContaining('/dev/loop3 still holds its block volume pv-1'),
      drives: [`volumes of ${UID}`],
      remedy: { steps: [{ action: 'release-loop', risk: 'safe' }] },
    },
  ]);
});

test.each([
  ["a running pod's", { pods: [nodePod('Running')] }],
  ["a starting pod's", { pods: [nodePod('Pending')] }],
  ["a deleted pod's that still runs", { pods: [TERMINATING], sandboxes: [sandbox()] }],
  ["a pod's that is in its grace period", { pods: [nodePod('Running', { deletedAt: NOW + 1 })] }],
  ["a pod's that has just ended", { pods: [nodePod('Failed', { endedAt: NOW })] }],
  ['one that may be of another namespace', { nodePods: { onlyNamespace: 'other' } }],
  ["a CSI driver's own", { file: `${ROOT}/plugins/hostpath/volumes/${UID}` }],
  ["another root's", { file: `/other${FILE}` }],
  ["another node's, whose path is not here", { here: null }],
  ["another node's, whose path is", { here: { ...DISK, inode: '78' } }],
  ["another node's deleted file", { file: `${FILE} (deleted)`, here: null }],
  ["another node's pathless one", { file: '/', backing: { device: '0:99', inode: '1' } }],
  ["a stranger's pathless one", { file: '/', reads: { readLoopBacking: { ...DISK, name: '/srv/disk' } } }],
  ['one that cannot be asked', { backing: null }],
])('%s is no leak', async (_, options) => {
  expect((await judge(options)).findings).toEqual([]);
});

const IN_USE = [
  ['is mounted at /mnt', { mounts: [mount('/mnt', { device: '7:3' })] }],
  ['is built on it', { numbers: ['7:3', '253:0'] }],
  ['process 9 has it open', { reads: { findLoopOpeners: { '/dev/loop3': { pid: 9 } } } }],
] as const;

test.each([...IN_USE, ['was attached to /var/lib/kubelet/', { file: '/ (deleted)' }]])(
  'leaves it to a person, and says that it %s',
  async (words, options) => {
    expect((await judge(options)).findings).toMatchObject([
      { evidence: [expect.stringContaining(words)], remedy: { steps: [] } },
    ]);
  },
);

test('reads device numbers beyond a byte', () => {
  expect([0x703n, 0x11032cn].map(deviceNumberOf)).toEqual(['7:3', '259:300']);
});

describe('release-loop', () => {
  const step = { identity: `/dev/loop3@0:5/77 ${FILE}` };
  const run = (options, detachUnusedLoop: unknown = 'detached') =>
    attempt(prepareReleaseLoop, step, { ...nodeWith(options), writes: { detachUnusedLoop } });

  test.each([
    ['has been detached', { reads: { findLoopDevices: [] } }],
    ['has been detached', { backing: ROOT_DISK, here: ROOT_DISK }],
    ['its pod may run', { sandboxes: [sandbox()] }],
    ...IN_USE,
  ])('refuses one that %s', async (reason, options) => {
    expect(await run(options)).toEqual({ refused: expect.stringContaining(reason), changes: [] });
  });

  test.each(['busy', 'changed'])('is refused when the kernel finds it %s', async (result) => {
    expect(await run({}, result)).toHaveProperty('refused');
  });

  test('has the kernel check the file again, and counts the device once it has gone', async () => {
    const loops = [{ device: '/dev/loop3', file: FILE, numbers: ['7:3'] }];
    const { changes, measure } = await run(
      { reads: { findLoopDevices: () => [...loops] } },
      () => loops.pop() && 'detached',
    );
    expect([changes, await measure()]).toEqual([
      [['detachUnusedLoop', '/dev/loop3', '7:3', DISK]],
      { freed: { loopDevices: 1 } },
    ]);
  });
});
