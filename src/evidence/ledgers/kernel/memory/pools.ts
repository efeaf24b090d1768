// The kernel's own memory, less what it has charged to someone.
import type { Entry } from '../../ledger.ts';
import { largest, sumOf } from '../owners.ts';
import { hugePageBytes, type MemorySurvey } from './cgroups.ts';

/** `charged` are the entries so far, and `used` is all that the machine has in use. */
export function kernelPools({ machine, socketBytes, slabs }: MemorySurvey, charged: Entry[], used: number): Entry[] {
  const {
    Slab = 0,
    PageTables = 0,
    SecPageTables = 0,
    KernelStack = 0,
    Percpu = 0,
    VmallocUsed = 0,
    Zswap = 0,
  } = machine;
  const chargedAs = (...names: string[]): number =>
    sumOf(charged.filter(({ use, name = '' }) => use === 'kernel' && names.includes(name)));
  const pool = (name: string, amount: number): Entry => ({
    owner: { kind: 'Kernel', name },
    use: 'kernel',
    amount: Math.max(0, amount),
  });

  const chargedSlab = chargedAs('slab', 'unsorted');
  // Which caches the charged part is in is not told, so each is given what it must at least have besides.
  const caches = largest(slabs.map(({ name, amount }) => ({ kind: 'Cache', name, amount: amount - chargedSlab })));
  const slab = pool('slab', Slab - chargedSlab);
  const entries = [
    { ...slab, parts: sumOf(caches) <= slab.amount ? caches : undefined },
    pool('page-tables', PageTables + SecPageTables - chargedAs('page-tables')),
    pool('stacks', KernelStack - chargedAs('stacks')),
    pool('per-cpu', Percpu - chargedAs('per-cpu')),
    // Stacks are made with vmalloc.
    pool('vmalloc', VmallocUsed - KernelStack - chargedAs('vmalloc')),
    pool('huge-pages', hugePageBytes(machine) - chargedAs('huge-pages')),
    pool('zswap', Zswap - chargedAs('other')),
  ];
  // Small packets are in slab, which has been counted.
  return [
    ...entries,
    pool('sockets', Math.min(socketBytes - chargedAs('sockets'), used - sumOf([...charged, ...entries]))),
  ];
}
