import { expect, test } from 'vitest';
import { fileOfBlob, foldersOfSnapshots } from '../../../../src/evidence/containerd/folders.ts';
import { nameOfStored, ownersIn } from '../../../../src/evidence/containerd/owners.ts';
import { blob, expiring, GC, layer, lease, storeWith } from '../../../builders/containerd.ts';
import { NOW } from '../../../builders/node.ts';

const owners = (more?) =>
  Object.fromEntries(
    [...ownersIn(storeWith(more), NOW)].map(([thing, all]) => [
      nameOfStored(thing),
      all.map(({ kind, name, hasExpired }) => `${hasExpired ? 'expired ' : ''}${kind} ${name}`),
    ]),
  );
const IMAGE = 'image localhost/app:1';

test('an image owns its blobs and layers once, under its tag, and a container all that it stands on', () => {
  expect(owners()).toEqual({
    base: [IMAGE, 'container c1'],
    top: [IMAGE, 'container c1'],
    c1: ['container c1'],
    manifest: [IMAGE],
    config: [IMAGE],
    packed: [IMAGE],
  });
});

test('a container keeps the layers of an image that was removed, and nothing keeps its blobs', () => {
  expect(owners({ images: [] })).toMatchObject({ base: ['container c1'], manifest: [], packed: [] });
});

test('a lease owns what it names and what that refers to, and a flat one only the layers below', () => {
  const leases = [
    lease('deep', ['content manifest', 'ingests half']),
    lease('flat', ['content manifest', 'snapshots/overlayfs top'], { [`${GC}.flat`]: '' }),
  ];
  const ingests = [{ ref: 'half', diskBytes: 1, writtenAt: NOW }];
  expect(owners({ images: [], containers: [], leases, ingests })).toMatchObject({
    manifest: ['lease deep', 'lease flat'],
    packed: ['lease deep'],
    base: ['lease deep', 'lease flat'],
    half: ['lease deep'],
  });
});

test.each([
  [expiring(NOW - 1), 'expired lease l'],
  [expiring(NOW + 1), 'lease l'],
  [{ [`${GC}.expire`]: '2001' }, 'lease l'],
])('a lease with %j', (labels, owner) => {
  expect(owners({ blobs: [blob('b')], leases: [lease('l', ['content b'], labels)] }).b).toEqual([owner]);
});

test('pins, back references and conditions keep things, and a like key of another snapshotter does not', () => {
  const snapshots = [
    layer('under'),
    layer('pinned', { parent: 'under', labels: { [`${GC}.root`]: 'x' } }),
    layer('attached', { labels: { [`${GC}.bref.container`]: 'c1' } }),
    layer('warm'),
    layer('top', { snapshotter: 'native' }),
  ];
  const blobs = [
    blob('b', { [`${GC}.bref.image`]: 'sha256:config', [`${GC}.cond.snapshot.overlayfs`]: 'usedat<1h|warm' }),
  ];
  expect(owners({ snapshots, blobs })).toMatchObject({
    under: ['pin pinned'],
    attached: ['container c1'],
    warm: [IMAGE],
    top: [],
  });
});

test('mounts tell the folders of a snapshot and of the layers below it, and no others', () => {
  const more = [layer('view', { kind: 'view', parent: 'lone' }), layer('lone'), layer('unused')];
  const { snapshots } = storeWith({ snapshots: more });
  const options = ['workdir=/s/3/work', 'upperdir=/s/3/fs', 'lowerdir=/s/2/fs:/s/1/fs'];
  const mounts = new Map([
    [snapshots[2]!, [{ type: 'overlay', source: 'overlay', options }]],
    [snapshots[3]!, [{ type: 'bind', source: '/s/5/fs', options: ['ro'] }]],
  ]);
  const folders = [...foldersOfSnapshots(snapshots, mounts)].map(([{ key }, folder]) => [key, folder]);
  expect(Object.fromEntries(folders)).toEqual({ c1: '/s/3', top: '/s/2', base: '/s/1', lone: '/s/5' });
  expect(fileOfBlob({ snapshotters: [], contentFolder: '/c' }, blob('sha256:ab'))).toBe('/c/blobs/sha256/ab');
});
