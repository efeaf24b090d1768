import { expect, it } from 'vitest';
import { nameOfStored } from '../../../../../src/evidence/containerd/owners.ts';
import { whoseIn } from '../../../../../src/evidence/ledgers/disk/containerd-claims.ts';
import { blob, GC, layer, lease, storeWith } from '../../../../builders/containerd.ts';
import { NOW } from '../../../../builders/node.ts';

const labels = {
  'io.cri-containerd.kind': 'container',
  'io.kubernetes.pod.uid': 'u',
  'io.kubernetes.container.name': 'app',
};

/** The tag that the container was made from has moved on to a new image, which shares the base layer. */
const STORE = storeWith({
  snapshots: [layer('newer', { parent: 'base' }), layer('leased')],
  blobs: [blob('next', { [`${GC}.ref.snapshot.overlayfs`]: 'newer' })],
  leases: [lease('pull', ['snapshots/overlayfs leased'])],
  images: [
    { name: 'sha256:config', target: 'manifest', labels: {} },
    { name: 'localhost/app:1', target: 'next', labels: {} },
  ],
  containers: [{ id: 'c1', image: 'localhost/app:1', snapshotter: 'overlayfs', snapshotKey: 'c1', labels }],
});

const whose = (store = STORE) =>
  Object.fromEntries(
    [...whoseIn(store, new Set(['sha256:config']), NOW)].map(([thing, one]) => [nameOfStored(thing), one]),
  );

it('gives a shared layer to the image in use, whatever its tag is now, and what is only leased to nobody', () => {
  const used = { owner: { kind: 'Image', image: 'sha256:config' }, use: 'image' };
  const unused = { owner: { kind: 'Image', image: 'localhost/app:1' }, use: 'unused-image' };
  expect(whose()).toEqual({
    ...{ base: used, top: used, manifest: used, config: used, packed: used, newer: unused, next: unused },
    c1: { owner: { kind: 'Pod', uid: 'u' }, use: 'layer', name: 'app' },
  });
});

it("calls nothing of Docker's unused or unowned", () => {
  const all = Object.values(whose({ ...STORE, namespace: 'moby' }));
  expect(all).toEqual(Array(9).fill({ owner: { kind: 'Runtime', name: 'containerd/moby' }, use: 'folder' }));
});
