import type { Given } from '../../../snapshot.ts';
import type { Entry, Ledger } from '../../ledger.ts';
import { Counter, LOWEST_LIMIT, type CountContext, type Draft } from '../counter.ts';
import { Owners, sharesOf } from '../owners.ts';
import type { Task } from '../tasks.ts';

const FILES = { resource: 'files', unit: 'files' } as const;

export async function readFileLedgers(context: CountContext, { runtime }: Given<never, 'runtime'>): Promise<Ledger[]> {
  const counter = new Counter(context);
  const owners = new Owners(runtime);
  const { pids, seesAll } = await counter.read('listTasks');
  const [used, max] = [await counter.setting('fs/file-nr'), await counter.setting('fs/file-max')];
  const basis = [
    // systemd sets it to 2^63 - 1.
    max > Number.MAX_SAFE_INTEGER ? 'fs.file-max is too high to be reached' : 'the limit is fs.file-max',
    `files that are only mapped${seesAll ? '' : ", and those of the rest of this node's machine,"} are not accounted for`,
  ].join('; ');

  async function ofNode(): Promise<Entry[]> {
    const tasks = (await counter.tasks(pids)).filter(({ isKernel, isZombie }) => !isKernel && !isZombie);
    return owners.entries(sharesOf(tasks, await counter.each('countOpenFiles', withKin(tasks))));
  }

  const ofProcesses = (await counter.each('descriptorUsage', pids))
    .filter(({ limit }) => limit >= LOWEST_LIMIT)
    .map(({ pid, ...usage }): Draft => ({
      totals: { ...FILES, name: `process/${pid}`, ...usage, basis: "the limit is the process's RLIMIT_NOFILE" },
      entries: async () =>
        owners.entries(sharesOf(await counter.tasks([pid]), await counter.each('describeDescriptors', [pid]))),
    }));
  const limit = Math.min(max, Number.MAX_SAFE_INTEGER);
  return counter.ledgers([{ totals: { ...FILES, name: 'node', used, limit, basis }, entries: ofNode }], ofProcesses);
}

/** Whom each may share descriptors with: its parent, and the first of its siblings in the same container or unit. */
function withKin(tasks: Task[]): { pid: number; kin: number[] }[] {
  const eldest = new Map<string, number>();
  return tasks.map(({ pid, parentPid, containerId, unit }) => {
    const family = [parentPid, containerId, unit].join();
    const sibling = eldest.get(family);
    if (sibling === undefined) eldest.set(family, pid);
    return { pid, kin: [parentPid, sibling ?? 0].filter((other) => other > 0) };
  });
}
