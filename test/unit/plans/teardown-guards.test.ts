import { expect, it, vi } from 'vitest';
import { prepare } from '../../../src/executor/actions/index.ts';
import { release } from '../../../src/executor/mounts/release.ts';
import { podCgroupIn } from '../../../src/model/pod-cgroup.ts';
import { readMounts } from '../../../src/platform/linux/mount-table.ts';
import { mount, nodeParts, ROOT, UID, volumePath } from '../../builders/node.ts';

vi.mock('../../../src/platform/linux/mount-table.ts', () => ({ readMounts: vi.fn() }));

/** It has no workers, so nothing here can change anything. */
function contextOf(parts, answers = {}) {
  const runtime = { listSandboxes: async () => [], listContainers: async () => [] };
  return {
    snapshot: { parts: nodeParts({ kubelet: { runtimeEndpoint: 'none' }, ...parts }) },
    signal: new AbortController().signal,
    host: { runtime: async () => runtime, reader: () => async (name) => answers[name]?.() },
  };
}

it.each([
  'stop-scope',
  'stop-container',
  'remove-sandbox',
  'detach-loop',
  'release-mount',
  'remove-files',
  'empty-root',
])('refuses %s once the kubelet has come back', async (action) => {
  const programs = [];
  const context = contextOf({}, { findPrograms: () => programs, readText: () => '7 (kubelet) S 1 1 1 0 0 0' });
  expect(await prepare({ action: 'remove-files' }, context)).toHaveProperty('perform');
  programs.push({ pid: 7, name: 'kubelet', argv: [] });
  expect(await prepare({ action }, context)).toEqual({ refused: 'the kubelet is running, as PID 7' });
});

vi.mock('../../../src/sources/node/volume-uses.ts', async (original) => ({
  ...(await original()),
  readClaimedUses: async () => [],
}));

function stackedOn(path, type) {
  const peers = [path, '/srv/disk'].map((each) => mount(each, { device: '8:1', shared: 5 }));
  const mounts = [...peers, ...peers.map((peer) => mount(peer.path, { device: '0:9', parentId: peer.id, type }))];
  readMounts.mockResolvedValue(mounts);
  return mounts;
}
const SPREADS = 'unmounting it would also unmount /srv/disk';

it.each([
  ['unmount', 'tmpfs'],
  ['empty-and-detach', 'tmpfs'],
  ['detach-mount', 'tmpfs'],
  ['detach-mount', 'fuse'],
  ['force-unmount', 'fuse'],
])("refuses %s of a %s that would take another's mount along", async (action, type) => {
  const volume = { podUid: UID, path: volumePath('empty-dir', 'v'), device: '0:9' };
  const context = contextOf({ mounts: stackedOn(volume.path, type) });
  expect(await prepare({ action, volume }, context)).toEqual({ refused: SPREADS });
});

it('refuses that of a staging mount, and again at the call itself', async () => {
  const path = `${ROOT}/plugins/kubernetes.io/csi/d.example/${'c'.repeat(64)}/globalmount`;
  const mounts = stackedOn(path, 'ext4');
  const step = { action: 'unmount-staging', volume: { path, device: '0:9' } };
  expect(await prepare(step, contextOf({ mounts }))).toEqual({ refused: SPREADS });
  await expect(release(mounts[2], ['plain'], contextOf({ mounts }))).rejects.toThrow(SPREADS);
});

const ID = 'a'.repeat(64);
const NODE = 'b'.repeat(64);
it.each([
  [`/kubepods/besteffort/pod${UID}/${ID}`, ID],
  [`/kubepods.slice/kubepods-pod1.slice/cri-containerd-${ID}.scope`, ID],
  [`/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:${ID}`, ID],
  [`/custom/deep/kubepods/pod${UID}/${ID}`, ID],
  [`/custom.slice/custom-kubepods.slice/custom-kubepods-pod1.slice/crio-${ID}.scope`, ID],
  [`/kubepods/pod${UID}/${ID}/kubelet/kubepods/pod1/${NODE}`, ID],
  [`/docker/${NODE}/kubelet/kubepods/pod${UID}/${ID}`, undefined],
  [`/system.slice/docker-${NODE}.scope/kubelet.slice/kubelet-kubepods.slice/cri-containerd-${ID}.scope`, undefined],
  [`/lxc.payload.node/kubepods/pod${UID}/${ID}`, undefined],
  [`/system.slice/docker-${ID}.scope`, undefined],
])('finds the pod container of %s', (path, id) => {
  expect(podCgroupIn(`1:cpu:/\n0::${path}\n`)?.containerId).toBe(id);
});
