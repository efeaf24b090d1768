import { describe, expect, it } from 'vitest';
import { pinnedMount } from '../../../../src/leaks/mount-copies/index.ts';
import { outlineOf } from '../../../../src/leaks/mount-copies/read.ts';
import { copyFinder } from '../../../../src/leaks/mount-copies/worker.ts';
import {
  assessParts,
  holder,
  MiB,
  mount,
  nodeParts,
  nodePod,
  NOW,
  ROOT,
  sandbox,
  UID,
  volumePath,
} from '../../../builders/node.ts';

const CACHE = volumePath('empty-dir', 'cache');
const STAGED = `${ROOT}/plugins/kubernetes.io/csi/disk.example/abc/globalmount`;

describe("another namespace's table", () => {
  const host = [
    mount('/', { device: '8:1', type: 'ext4' }),
    mount('/srv', { device: '8:2', root: '/srv', type: 'ext4' }),
    mount('/var', { device: '8:2', type: 'ext4' }),
    mount('/run', { device: '0:20' }),
  ];
  const SEES_HOST = '2 1 8:2 / /host/var rw - ext4 /dev/sda2 rw';
  const copies = (...lines) => copyFinder(outlineOf(host, ROOT), ROOT)(lines.join('\n'));
  const volume = (path, device = '0:90') => `3 2 ${device} / ${path} rw,relatime - tmpfs tmpfs rw,size=9k,noswap`;

  it("gives copies on the kubelet's mount points, under any prefix", () => {
    expect(copies(SEES_HOST, volume(`/host${CACHE}`), `4 2 8:16 / /host${STAGED} rw - xfs /dev/sdb rw`)).toMatchObject([
      { hostPath: CACHE, measurable: true },
      { hostPath: STAGED, measurable: false },
    ]);
    const pods = '2 1 8:2 /lib/kubelet/pods /p rw - ext4 /dev/sda2 rw';
    expect(copies(pods, volume(CACHE.replace(`${ROOT}/pods`, '/p')))).toMatchObject([{ hostPath: CACHE }]);
  });

  it('gives a memory volume that was bound elsewhere, and does not reach for it through FUSE', () => {
    expect(copies(SEES_HOST, volume('/mnt'))).toMatchObject([{ hostPath: undefined, measurable: true }]);
    const fuse = '5 1 0:70 / /mnt rw - fuse.sshfs x rw';
    expect(copies(SEES_HOST, fuse, volume('/mnt/in'))).toMatchObject([{ measurable: false }, { measurable: false }]);
  });

  it.each([
    '8:16 / /data rw - xfs /dev/sdb rw',
    '0:70 / /data rw - nfs4 127.0.0.1:/ rw',
    '0:71 / /data rw - btrfs /dev/sdb rw',
  ])('gives a volume that was bound elsewhere: %s', (line) => {
    expect(copies(SEES_HOST, `3 1 ${line}`)).toMatchObject([{ hostPath: undefined, measurable: false }]);
  });

  it.each([
    ['what the host has too', SEES_HOST, volume(`/host${CACHE}`, '0:20')],
    ["a kind node's pod", '2 1 8:2 /lib/docker/volumes/v/_data /var rw - ext4 /dev/sda2 rw', volume(CACHE)],
    ['/dev', SEES_HOST, '3 1 0:90 / /dev rw,nosuid - tmpfs tmpfs rw,size=65536k,mode=755'],
    ['/dev/shm', SEES_HOST, '3 1 0:90 / /dev/shm rw,nosuid,nodev,noexec,relatime - tmpfs shm rw,size=65536k'],
    ['a masked path', SEES_HOST, '3 1 0:90 / /sys/firmware ro,relatime - tmpfs tmpfs ro'],
    ["Docker's --tmpfs", SEES_HOST, '3 1 0:90 / /tmp rw,nosuid,nodev,noexec,relatime - tmpfs tmpfs rw'],
    ["a service's tmpfs", SEES_HOST, '3 1 0:90 / /mnt rw,nodev shared:9 - tmpfs tmpfs rw,mode=755'],
    ["the disk of a pod that cannot see the kubelet's folders", '3 1 8:16 / /data rw - xfs /dev/sdb rw'],
    ["a container's root on a device", SEES_HOST, '1 0 253:4 /rootfs / rw - xfs /dev/mapper/thin rw'],
    ["a service's image", SEES_HOST, '3 1 7:1 / /opt/app ro - squashfs /dev/loop1 ro'],
    ["one of the kernel's own", SEES_HOST, '3 1 0:91 / /proc/sys/fs/binfmt_misc rw - binfmt_misc none rw'],
  ])('leaves out %s', (_, ...lines) => {
    expect(copies(...lines)).toEqual([]);
  });
});

function pinned(hostPath, { by = {}, ...more } = {}) {
  const copy = { holder: holder({ by: 'mount namespace', ...by }), mount: mount(hostPath ?? '/mnt'), hostPath };
  return { device: copy.mount.device, type: 'tmpfs', usedBytes: 48 * MiB, copies: [copy], ...more };
}

const findingsOf = (filesystems, more) =>
  assessParts(pinnedMount, nodeParts({ 'pinned-mounts': filesystems, ...more })).findings;

it('gives one finding a holder, with its memory and devices', () => {
  const disk = pinned(STAGED, { device: '8:16', type: 'xfs', usedBytes: undefined });
  expect(findingsOf([pinned(CACHE), disk], { pods: [nodePod('Succeeded')] })).toMatchObject([
    {
      severity: 'warning',
      subject: { kind: 'Unit', name: 'shipper.service' },
      summary: expect.stringContaining('48 MiB of memory and xfs device 8:16'),
      evidence: [expect.stringContaining('volume cache of finished pod default/web'), expect.any(String)],
      held: { mounts: 2, memoryBytes: 48 * MiB },
      remedy: {
        steps: [],
        commands: [CACHE, STAGED].map((path) => `umount --namespace 412 --no-canonicalize ${path}`),
      },
    },
  ]);
});

it('names a holder that is a pod', () => {
  const filesystem = pinned(CACHE, { usedBytes: 2048 * MiB, by: { podUid: 'agent' } });
  expect(findingsOf([filesystem], { sandboxes: [sandbox({ podUid: 'agent', name: 'logs' })] })).toMatchObject([
    { severity: 'critical', subject: { kind: 'Pod', name: 'logs' } },
  ]);
});

it("keeps a tmpfs without a pod's name at info, and offers nothing that destroys it", () => {
  expect(findingsOf([pinned(undefined, { usedBytes: 2048 * MiB })])).toMatchObject([
    { severity: 'info', remedy: { commands: ['ls -la /proc/412/root/mnt'] } },
  ]);
});

it.each([
  ["a running pod's volume", pinned(CACHE), { pods: [nodePod('Running')] }],
  ["a force-deleted pod's volume", pinned(CACHE), { sandboxes: [sandbox({ podUid: UID })] }],
  ['a pod that may be in another namespace', pinned(CACHE), { nodePods: { onlyNamespace: 'team' } }],
  ['a pod that has just ended', pinned(CACHE), { pods: [nodePod('Failed', { endedAt: NOW })] }],
  ['a nameless tmpfs that is small', pinned(undefined, { usedBytes: 4096 }), {}],
  ['a nameless tmpfs that has just changed', pinned(undefined, { changedAt: NOW }), {}],
])('passes over %s', (_, filesystem, more) => {
  expect(findingsOf([filesystem], more)).toEqual([]);
});

it("reports a disk without a pod's name, and offers nothing that could hang on it", () => {
  const disk = pinned(undefined, { type: 'xfs', usedBytes: undefined });
  Object.assign(disk.copies[0].mount, { type: 'xfs', device: '8:16' });
  expect(findingsOf([disk])).toMatchObject([
    { severity: 'info', remedy: { commands: ["grep -F ' 8:16 ' /proc/412/mountinfo"] } },
  ]);
});
