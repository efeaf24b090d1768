// Says what the shared memory that cgroups are charged is in. Each named thing takes its size out of those charges.
import { groupBy } from '../../../../core/collections.ts';
import type { Entry, LedgerOwner } from '../../ledger.ts';
import { containerIdIn } from '../cgroup-owner.ts';
import { keyOf, largest, processParts, sharesOf, sumOf, type Owners } from '../owners.ts';
import type { Task } from '../tasks.ts';
import { DEAD_CGROUPS, type SharedCharge } from './charges.ts';
import { NODE_SHM, POD_VOLUME, type Segment, type Tmpfs } from './worker.ts';

export interface SharedThings {
  filesystems: Tmpfs[];
  /** By a process in each IPC namespace. PID 1's is the node's. */
  namespaces: { pid: number; segments: Segment[] }[];
  memfds: { pid: number; inode: number; amount: number }[];
}

export function nameThings({ filesystems, namespaces, memfds }: SharedThings, tasks: Task[], owners: Owners): Entry[] {
  const byPid = new Map(tasks.map((task) => [task.pid, task]));
  const segments = namespaces.flatMap(({ pid, segments }) =>
    segments.map((segment) => {
      const task = (pid === 1 ? segment.pids : [pid]).map((each) => byPid.get(each)).find(Boolean);
      return { ...segment, owner: task ? owners.of(task) : ({ kind: 'Kernel', name: 'sysv-segments' } as const) };
    }),
  );
  const ofSegments = [...groupBy(segments, ({ owner }) => keyOf(owner)).values()].flatMap((own): Entry | [] => {
    const parts = largest(own.map(({ id, amount }) => ({ kind: 'Segment', name: id, amount })));
    return own[0] ? { owner: own[0].owner, use: 'shared-memory', name: 'sysv', amount: sumOf(own), parts } : [];
  });
  const distinct = new Map(memfds.toReversed().map((memfd) => [memfd.inode, memfd]));
  const held = [...groupBy(distinct.values(), ({ pid }) => pid)].map(([pid, own]) => ({ pid, amount: sumOf(own) }));
  const ofMemfds = owners.entries(sharesOf(tasks, held), 'shared-memory').map((entry) => ({ ...entry, name: 'memfd' }));
  return [...filesystems.map((tmpfs) => entryOfTmpfs(tmpfs, owners)), ...ofSegments, ...ofMemfds];
}

function entryOfTmpfs({ path, amount, parts }: Tmpfs, owners: Owners): Entry {
  const [, uid, plugin, name] = POD_VOLUME.exec(path) ?? [];
  if (uid !== undefined)
    return { owner: owners.pod(uid), use: plugin === 'empty-dir' ? 'memory-volume' : 'volume', name, path, amount };
  // The runtime mounts a pod's /dev/shm in a folder that is named for its sandbox.
  const pod = path.endsWith('/shm') ? owners.podOf(containerIdIn(path)) : undefined;
  if (pod) return { owner: pod, use: 'shared-memory', name: NODE_SHM, path, amount };
  return { owner: { kind: 'Path', path }, use: 'shared-memory', name: 'tmpfs', path, amount, parts };
}

/**
 * A page is charged to whoever touched it first, which need not be the thing's owner. So a thing draws on its owner's
 * charge, and then on the others' that no process has mapped. What is left over is in swap, or with `keepsUncharged` is
 * charged beyond the top cgroup, and is then counted as `uncharged`.
 */
export function settleShared(
  charges: SharedCharge[],
  things: Entry[],
  keepsUncharged: boolean,
): { entries: Entry[]; uncharged: number } {
  const pools = charges
    .filter(({ amount }) => amount > 0)
    .map((charge) => ({ ...charge, mapped: charge.tasks.reduce((most, task) => Math.max(most, task.sharedBytes), 0) }))
    .sort((a, b) => b.amount - a.amount);
  const byOwner = groupBy(pools, ({ owner }) => keyOf(owner));
  const claims = things
    .map((thing) => ({ thing, lacks: thing.amount }))
    .sort((a, b) => Number(isNodes(a.thing)) - Number(isNodes(b.thing)));
  const inOrder = (...kinds: LedgerOwner['kind'][]): typeof pools =>
    kinds.flatMap((kind) => pools.filter(({ owner }) => owner.kind === kind));
  // Units write in the node's tmpfs. Any other thing that its owner is not charged for has mostly outlived its writer.
  const unitsFirst = inOrder('Unit', 'Process', 'Kernel', 'Path', 'Pod');
  const ownerlessFirst = inOrder('Kernel', 'Path', 'Unit', 'Process', 'Pod');
  const others = (thing: Entry): typeof pools => (isNodes(thing) ? unitsFirst : ownerlessFirst);

  function draw(from: (thing: Entry) => typeof pools, sparesMapped: boolean): void {
    for (const claim of claims) {
      for (const pool of claim.lacks > 0 ? from(claim.thing) : []) {
        const taken = Math.max(0, Math.min(claim.lacks, pool.amount - (sparesMapped ? pool.mapped : 0)));
        pool.amount -= taken;
        claim.lacks -= taken;
      }
    }
  }
  draw(({ owner }) => byOwner.get(keyOf(owner)) ?? [], false);
  draw(others, true);
  draw(others, false);

  const named = claims.map(({ thing, lacks }) =>
    lacks === 0 || keepsUncharged ? thing : { ...thing, amount: thing.amount - lacks, parts: undefined },
  );
  const unnamed = pools.map(({ owner, amount, tasks, path }): Entry => {
    if (owner === DEAD_CGROUPS) return { owner, use: 'dead-cgroups', path, amount };
    const shares = owner.kind === 'Process' ? [] : tasks.map((task) => ({ task, amount: task.sharedBytes }));
    return { owner, use: 'shared-memory', amount, parts: processParts(shares, amount) };
  });
  const uncharged = keepsUncharged ? claims.reduce((sum, { lacks }) => sum + lacks, 0) : 0;
  return { entries: [...named, ...unnamed], uncharged };
}

function isNodes({ owner }: Entry): boolean {
  return owner.kind === 'Path';
}
