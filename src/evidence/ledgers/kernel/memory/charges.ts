// Divides the top cgroup's charges among owners. Each cgroup keeps what its children do not have.
import { groupBy } from '../../../../core/collections.ts';
import type { Entry, LedgerOwner } from '../../ledger.ts';
import { containerIdIn, ownerOfCgroup } from '../cgroup-owner.ts';
import { keyOf, processParts, sumOf, type Owners, type Share } from '../owners.ts';
import type { Task } from '../tasks.ts';
import type { ChargedCgroup, Charges } from './cgroups.ts';

/** The shared memory that is charged to one owner, before it is known what it is in. */
export interface SharedCharge {
  owner: LedgerOwner;
  amount: number;
  tasks: Task[];
  /** Set for cgroups that are gone: the one that they were in. */
  path?: string;
}

export const DEAD_CGROUPS = { kind: 'Kernel', name: 'dead-cgroups' } as const;
/** What is charged to a cgroup that several owners share, or to the machine's. */
const COMMON = { kind: 'Kernel', name: 'page-cache' } as const;

export function divideCharges(
  top: ChargedCgroup,
  tasks: Task[],
  owners: Owners,
): { entries: Entry[]; shared: SharedCharge[] } {
  const living = tasks.filter(({ isKernel, isZombie }) => !isKernel && !isZombie);
  const byPid = new Map(living.map((task) => [task.pid, task]));
  const byOwner = groupBy(living, (task) => keyOf(owners.of(task)));
  const entries: Entry[] = [];
  const shared: SharedCharge[] = [];

  function addPages(owner: LedgerOwner, { anon, cache }: Charges, members: Task[], name?: string): void {
    entries.push(
      { owner, use: 'processes', name, amount: anon, parts: processParts(anonShares(members), anon) },
      { owner, use: 'page-cache', name, amount: cache },
    );
  }

  function addRest(owner: LedgerOwner, { shared: amount, kernel }: Charges, members: Task[]): void {
    shared.push({ owner, amount, tasks: members });
    for (const [name, amount] of Object.entries(sorted(kernel, members)))
      entries.push({ owner, use: 'kernel', name, amount });
  }

  function addPod(uid: string, { name, charges, children }: ChargedCgroup): void {
    const owner = owners.pod(uid);
    const ownId = containerIdIn(name);
    const members = (byOwner.get(keyOf(owner)) ?? []).filter(
      (task) => ownId === undefined || task.containerId === ownId,
    );
    const inside = (id?: string): Task[] => members.filter(({ containerId }) => containerId === id);
    for (const child of children) {
      const id = containerIdIn(child.name);
      if (child.name.startsWith('crio-conmon-')) addPages(owner, child.charges, [], 'conmon');
      else addPages(owner, child.charges, inside(id), owners.container(id));
    }
    const rest = without(charges, children);
    // A sandbox with a kernel of its own runs in the pod's cgroup itself.
    const direct = ownId === undefined ? inside(uid) : members;
    if (direct.length > 0) addPages(owner, rest, direct, owners.container(ownId));
    else entries.push({ owner, use: 'dead-cgroups', amount: rest.anon + rest.cache });
    addRest(owner, charges, members);
  }

  function addOther(path: string, { pids = [], children }: ChargedCgroup, own: Charges): void {
    const members = pids.flatMap((pid) => byPid.get(pid) ?? []);
    const [first] = members;
    if (!first && path !== '' && (children.length > 0 || path.includes('kubepods'))) {
      entries.push({ owner: DEAD_CGROUPS, use: 'dead-cgroups', path, amount: own.anon + own.cache });
      entries.push(
        ...Object.entries(own.kernel).map(([name, amount]): Entry => ({
          owner: DEAD_CGROUPS,
          use: 'kernel',
          name,
          amount,
        })),
      );
      shared.push({ owner: DEAD_CGROUPS, amount: own.shared, tasks: [], path });
      return;
    }
    if (path !== '' && members.every((task) => first && keyOf(owners.of(task)) === keyOf(owners.of(first)))) {
      const owner: LedgerOwner = first ? owners.of(first) : { kind: 'Path', path: `/sys/fs/cgroup${path}` };
      addPages(owner, own, owner.kind === 'Process' ? [] : members);
      addRest(owner, own, members);
      return;
    }
    // Without MemoryAccounting, units share their slice's cgroup, and only their processes tell them apart.
    const shares = anonShares(members);
    const scale = Math.min(1, own.anon / Math.max(1, sumOf(shares)));
    const ofProcesses = owners.entries(
      shares.map(({ task, amount }) => ({ task, amount: Math.floor(amount * scale) })),
    );
    entries.push(...ofProcesses, { owner: COMMON, use: 'page-cache', amount: own.cache });
    addRest(COMMON, own, []);
  }

  function visit(cgroup: ChargedCgroup, path: string): void {
    const owner = ownerOfCgroup(cgroup.name);
    if (owner?.kind === 'Pod') {
      addPod(owner.uid, cgroup);
      return;
    }
    for (const child of cgroup.children) visit(child, `${path}/${child.name}`);
    const own = without(cgroup.charges, cgroup.children);
    if (owner) {
      const members = byOwner.get(keyOf(owner)) ?? [];
      addPages(owner, own, members);
      addRest(owner, own, members);
    } else addOther(path, cgroup, own);
  }

  visit(top, '');
  return { entries, shared };
}

function anonShares(tasks: Task[]): Share[] {
  return tasks.map((task) => ({ task, amount: task.anonBytes }));
}

/** The counters are read one after another while they move, so a difference can fall below zero. */
function without(whole: Charges, children: ChargedCgroup[]): Charges {
  const less = (amountIn: (charges: Charges) => number): number =>
    Math.max(
      0,
      children.reduce((left, { charges }) => left - amountIn(charges), amountIn(whole)),
    );
  return {
    anon: less(({ anon }) => anon),
    cache: less(({ cache }) => cache),
    shared: less(({ shared }) => shared),
    kernel: Object.fromEntries(
      Object.keys(whole.kernel).map((name) => [name, less(({ kernel }) => kernel[name] ?? 0)]),
    ),
  };
}

/** cgroup v1 has one figure for the kernel's memory. Processes tell of their page tables, and the rest is mostly slab. */
function sorted({ unsorted, ...kinds }: Record<string, number>, tasks: Task[]): Record<string, number> {
  if (unsorted === undefined) return kinds;
  const tables = Math.min(
    unsorted,
    tasks.reduce((sum, task) => sum + task.pageTableBytes, 0),
  );
  return { ...kinds, 'page-tables': tables, unsorted: unsorted - tables };
}
