import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readDeletedFiles } from '../../../../src/evidence/deleted-files/read.ts';
import { inotifyUse } from '../../../../src/leaks/inotify/index.ts';
import { countContext, IS_ROOT, task } from '../../evidence/ledgers/kernel/stand-ins.ts';

const MINUTE = 60_000;
const heldBy = (pid) => ({ filesystem: '8:1', inode: String(pid), path: '/var/log/a', holders: [{ pid }] });

function node(more) {
  const clock = vi.spyOn(performance, 'now');
  onTestFinished(() => clock.mockRestore());
  let holders = [];
  const findDeletedFiles = (_, among = holders) => ({
    files: holders.filter((pid) => among.includes(pid)).map(heldBy),
    inotify: [],
  });
  const context = { ...countContext({ findDeletedFiles }), ...more };
  /** The holders that a reading at that minute finds, of those that there are. */
  const read = async (minute, ...present) => {
    clock.mockReturnValue(minute * MINUTE);
    holders = present;
    return (await readDeletedFiles(context, {})).map(({ inode }) => Number(inode));
  };
  return Object.assign(read, { context });
}

it.each([
  ['half of --min-age', 4, 2],
  ['5 minutes at most', 60, 5],
])('an agent finds a new holder after %s', async (_, minAge, due) => {
  const read = node({ watch: {}, youngestMs: minAge * MINUTE });
  expect(await read(0, 7)).toEqual([7]);
  expect(await read(due - 1, 7, 8)).toEqual([7]);
  expect(await read(due, 7, 8)).toEqual([7, 8]);
});

it('an agent sees at once that a holder has let go, and looks for who else has the file', async () => {
  const read = node({ watch: {}, youngestMs: 10 * MINUTE });
  await read(0, 7);
  expect(await read(1, 8)).toEqual([8]);
  expect(await read(2)).toEqual([]);
});

it('an agent goes on reporting a holder that it saw while it acted', async () => {
  const read = node({ watch: {}, youngestMs: 10 * MINUTE });
  await read(0);
  read.context.watch = undefined;
  await read(1, 8);
  read.context.watch = {};
  expect(await read(2, 8)).toEqual([8]);
});

it.each([
  ['a command', { youngestMs: 10 * MINUTE }],
  ['an agent with no --min-age', { watch: {}, youngestMs: 0 }],
])('%s looks at every process each time', async (_, more) => {
  const read = node(more);
  await read(0);
  expect(await read(0, 8)).toEqual([8]);
});

describe.runIf(IS_ROOT)('inotify instances are looked for', () => {
  it.each([
    [
      "where this reading's walk saw them",
      () => ({ files: [], inotify: [{ pid: 7, fd: 3 }] }),
      [{ pid: 7, among: [3] }],
    ],
    ['everywhere if that walk fails', () => Promise.reject(new Error('stuck')), [{ pid: 7 }, { pid: 8 }]],
  ])('%s', async (_, findDeletedFiles, places) => {
    const findInstances = vi.fn((all) => all.map(() => undefined));
    const context = countContext({ tasks: [task(7), task(8)], findDeletedFiles, findInstances });
    const parts = { kubelet: {} };
    await Promise.all([inotifyUse.read(context, parts), readDeletedFiles(context, parts).catch(() => undefined)]);
    expect(findInstances.mock.calls.map(([asked]) => asked)).toEqual([places]);
  });

  it('again soon near the limit, however long that walk has stalled', async () => {
    const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
    onTestFinished(() => clock.mockRestore());
    const findInstances = vi.fn(() => [Array(64).fill({ pid: 7, uid: 0 })]);
    const answers = {
      tasks: [task(7)],
      files: { '/proc/sys/fs/inotify/max_user_instances': '128' },
      async findDeletedFiles() {
        await setImmediate();
        clock.mockReturnValue(30_000);
        throw new Error('stuck');
      },
      findInstances,
      distinctInstances: (all) => all,
      countWatches: (all) => all.map((one) => ({ ...one, watches: 1 })),
      findInotifyRefusals: () => [],
    };
    const [context, parts] = [{ ...countContext(answers), watch: {}, now: Date.now }, { kubelet: {} }];
    await Promise.allSettled([readDeletedFiles(context, parts), inotifyUse.read(context, parts)]);
    await inotifyUse.read(context, { kubelet: {} });
    expect(findInstances).toHaveBeenCalledTimes(2);
  });
});
