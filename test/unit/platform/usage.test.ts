import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { tallyTrees } from '../../../src/evidence/pressure/tally.ts';
import { measurePodCgroups } from '../../../src/platform/linux/cgroups.ts';
import { mount, UID } from '../../builders/node.ts';
import { scratchFolder } from '../scratch-folder.ts';

function write(path: string, text = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

it('shares the time, so that large trees hide neither each other nor a small one', () => {
  const base = scratchFolder();
  const sizes = { first: 1500, second: 1500, small: 3 };
  for (const [name, size] of Object.entries(sizes)) for (let n = 0; n < size; n++) write(`${base}/${name}/${n}`);
  let turns = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => turns++);
  onTestFinished(() => clock.mockRestore());
  const trees = Object.keys(sizes).map((name) => ({ base, names: [name] }));
  const [first, second, small] = tallyTrees(trees, new Set(), 8);
  expect(first!.inodes).toBeGreaterThan(500);
  expect([first, second, small]).toMatchObject([
    { isPartial: true },
    { inodes: first!.inodes, isPartial: true },
    { inodes: 4, isPartial: false },
  ]);
});

it.each([
  `kubepods/pod${UID}`,
  `kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${UID.replaceAll('-', '_')}.slice`,
  `kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod${UID.replaceAll('-', '_')}.slice`,
])('reads cgroup v2 at %s', (pod) => {
  const root = `${scratchFolder()}/fs/cgroup`;
  write(`${root}/${pod}/memory.current`, '1000\n');
  write(
    `${root}/${pod}/memory.stat`,
    'anon 200\nfile 350\nkernel 450\nfile_mapped 9\nactive_file 50\ninactive_file 300\n',
  );
  write(`${root}/${pod}/pids.current`, '7\n');
  write(`${root}/system.slice/podman.service/pids.current`, '2\n');
  const mounts = [mount(root, { type: 'cgroup2' })];
  expect([...measurePodCgroups('allocatableMemory.available', mounts)]).toEqual([[UID, 700]]);
  expect([...measurePodCgroups('memory.available', mounts)]).toEqual([[UID, 250]]);
  expect([...measurePodCgroups('pid.available', mounts)]).toEqual([[UID, 7]]);
});
