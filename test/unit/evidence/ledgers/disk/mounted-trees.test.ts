import { describe, expect, it } from 'vitest';
import { parseMountinfo } from '../../../../../src/core/node/mountinfo.ts';
import { pathOfFolder } from '../../../../../src/evidence/ledgers/disk/filesystem.ts';
import { containerMountsIn, hiddenTrees, volumeTrees } from '../../../../../src/evidence/ledgers/disk/mounted-trees.ts';

const ROOT = '/var/lib/kubelet';
const line = (id: number, parent: number, device: string, root: string, path: string, access = 'rw') =>
  `${id} ${parent} ${device} ${root} ${path} ${access},relatime - ext4 /dev/x rw\n`;
const NODE = line(1, 0, '8:1', '/', '/') + line(2, 1, '8:2', '/', '/mnt/fast');
const DISKS = [
  { device: '8:1', binds: [{ id: 1, root: '/', path: '/' }] },
  { device: '8:2', binds: [{ id: 2, root: '/', path: '/mnt/fast' }] },
];
const NOT_VOLUMES = { at: new Set(['8:1 /', '8:1 /var', '8:1 /var/log']), inside: [{ device: '8:1', folder: ROOT }] };

/** Each of `tables` is one pod's container, without its root. */
function volumes(tables: string[], node = NODE) {
  const mounts = parseMountinfo(node);
  const containers = tables.map((_, pid) => ({ podUid: `pod-${pid}`, pid }));
  const mounted = containerMountsIn(mounts, containers, (pid) => line(100, 99, '0:50', '/', '/') + tables[pid]);
  return volumeTrees(mounts, DISKS, ROOT, mounted, NOT_VOLUMES);
}

describe('a folder of the node', () => {
  it('is put down to the pods that can write to it', () => {
    const [writer, reader] = ['rw', 'ro'].map((access) => line(101, 100, '8:2', '/cache', '/cache', access));
    expect(volumes([writer!, reader!])).toMatchObject([
      { owner: { kind: 'Pod', uid: 'pod-0' }, use: 'host-path', path: '/mnt/fast/cache', folder: '/cache' },
    ]);
    expect(volumes([writer!, writer!])).toMatchObject([{ owner: { pods: [{ uid: 'pod-0' }, { uid: 'pod-1' }] } }]);
  });

  it.each([
    ['/var/log, though writable', line(101, 100, '8:1', '/var/log', '/var/log')],
    [
      'a disk that came along with /',
      line(101, 100, '8:1', '/', '/host', 'ro') + line(102, 101, '8:2', '/', '/host/mnt/fast'),
    ],
    ["the kubelet's plugins", line(101, 100, '8:1', `${ROOT}/plugins/csi`, '/csi')],
    ["the runtime's resolv.conf", line(101, 100, '8:1', '/run/sandboxes/1/resolv.conf', '/etc/resolv.conf')],
  ])('is not, if it is %s', (_, table) => {
    expect(volumes([table])).toEqual([]);
  });

  it('is a volume of the pod that the kubelet mounted it for, subPaths and all', () => {
    const node = NODE + line(3, 1, '8:2', '/pv', `${ROOT}/pods/u/volumes/kubernetes.io~local-volume/pv-1`);
    expect(volumes([line(101, 100, '8:2', '/pv/sub', '/data')], node)).toMatchObject([
      { owner: { kind: 'Pod', uid: 'u' }, use: 'volume', name: 'pv-1', path: '/mnt/fast/pv' },
    ]);
  });
});

it('calls hidden what a mount covers, but not a folder that is bound on itself or shown elsewhere', () => {
  const volume = `${ROOT}/pods/u/volumes/kubernetes.io~csi/pv/mount`;
  const mounts = [
    line(3, 1, '8:1', ROOT, ROOT),
    line(4, 3, '0:60', '/', volume),
    line(5, 3, '0:60', '/sub', `${ROOT}/pods/u/volume-subpaths/pv/app/0`),
    line(6, 1, '8:1', '/srv', '/a/long/way/round'),
    line(7, 6, '0:61', '/', '/a/long/way/round/seen'),
  ];
  expect(hiddenTrees(parseMountinfo(NODE + mounts.join('')), DISKS, ROOT)).toMatchObject([
    { owner: { kind: 'Path', path: '/mnt/fast' }, device: '8:1', folder: '/mnt/fast' },
    { owner: { kind: 'Pod', uid: 'u' }, path: volume },
    { path: '/a/long/way/round' },
  ]);
});

it('names a folder as people know it', () => {
  const binds = [
    ['/', '/local'],
    ['/var', '/var'],
    ['/data', '/x'],
  ].map(([root, path], id) => ({ id, root: root!, path: path! }));
  const paths = ['/var/log', '/data/db', '/'].map((folder) => pathOfFolder({ binds }, folder));
  expect(paths).toEqual(['/var/log', '/local/data/db', '/local']);
});
