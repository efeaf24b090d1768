import { expect, it } from 'vitest';
import { zombies } from '../../../../src/leaks/zombies/index.ts';
import { findZombies, ownPidUsage } from '../../../../src/leaks/zombies/worker.ts';
import { UID } from '../../../builders/node.ts';
import { contextOf, inTurn, SLICE, start, tree } from '../stand-ins.ts';

const POD = `/kubepods/pod${UID}`;
const SCOPE = `${SLICE}/cri-containerd-${'c'.repeat(64)}.scope`;

it.each([
  ["a pod's on v1", `4:pids:${POD}/c\n0::/\n`, { '/kubepods': 9, [POD]: 64, [`${POD}/c`]: 'max' }, 64],
  ["a pod's below its container's", `0::${SCOPE}\n`, { [SLICE]: 64, [SCOPE]: 150 }, 64],
  ["systemd's for a container", `0::${SCOPE}/init.scope\n`, { [SLICE]: 400, [SCOPE]: 150 }, 150],
  ["a service's", '0::/system.slice/a.service\n', { '/system.slice': 9, '/system.slice/a.service': 4915 }, 4915],
  ['none that others share', '0::/custom\n', { '/custom': 9 }, undefined],
])('takes as the limit of PIDs %s', (_, cgroups, limits, limit) => {
  const files = Object.entries(limits).flatMap(([path, max]) => [
    [`${path}/pids.max`, `${max}\n`],
    [`${path}/pids.current`, '2\n'],
  ]);
  expect(ownPidUsage([tree(Object.fromEntries(files))], 7, cgroups)).toEqual(limit && { used: 2, limit });
});

it.runIf(process.platform === 'linux')('finds a zombie by its parent', async () => {
  const parent = await start('perl', ['-e', '$0 = "a) Z (b"; fork or exit; $| = 1; print "\n"; <STDIN>; wait']);
  await expect
    .poll(() => findZombies().filter(({ parentPid }) => parentPid === parent), { timeout: 20_000 })
    .toHaveLength(1);
  expect(findZombies().map(({ pid }) => pid)).not.toContain(parent);
});

it('does not count zombies that are reaped by the second reading', async () => {
  const batch = (from) => Array.from({ length: 20 }, (_, index) => ({ pid: from + index, parentPid: 1, startedAt: 0 }));
  const context = contextOf({
    findZombies: inTurn(batch(100), batch(117)),
    describeProcess: () => ({ pid: 1, command: 'sh' }),
    readText: inTurn('32768', '99999', '0 0 0 1/500 9'),
  });
  expect(await zombies.read(context, { mounts: [] })).toMatchObject({
    groups: [{ count: 3 }],
    nodePids: { used: 500, limit: 32_768 },
  });
});
