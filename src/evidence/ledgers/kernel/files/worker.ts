import { statSync } from 'node:fs';
import { posix } from 'node:path';
import { compareFiles } from '../../../../platform/linux/descriptors.ts';
import { ifSeen, procLink, procList } from '../../../../platform/linux/processes.ts';
import type { Detail } from '../../ledger.ts';
import { largest } from '../owners.ts';
import { softLimitOf } from '../tasks.ts';

/** From Linux 6.2 the size of the folder is the count. */
export function descriptorUsage(pid: number): { pid: number; used: number; limit: number } | undefined {
  const size = ifSeen(() => statSync(`/proc/${pid}/fd`).size) ?? 0;
  const used = size > 0 ? size : procList(pid, 'fd').length;
  const limit = used > 0 ? softLimitOf(pid, 'Max open files') : undefined;
  return limit === undefined ? undefined : { pid, used, limit };
}

/** Leaves out a descriptor whose file is also that of the one before it, or of the same number in one of `kin`. */
export function countOpenFiles({ pid, kin }: { pid: number; kin: number[] }): { pid: number; amount: number } {
  const descriptors = procList(pid, 'fd').map(Number);
  // A comparison that fails costs many times one that does not.
  const others = kin.map((other) => ({ other, open: new Set(procList(other, 'fd').map(Number)) }));
  const own = descriptors.filter((fd, place) => {
    const before = descriptors[place - 1];
    if (before !== undefined && compareFiles({ pid, fd }, { pid, fd: before }) === 0) return false;
    return !others.some(({ other, open }) => open.has(fd) && compareFiles({ pid, fd }, { pid: other, fd }) === 0);
  });
  return { pid, amount: own.length };
}

/** Files by their folder, and the rest by their kind: `socket`, `pipe`, `eventfd`. */
export function describeDescriptors(pid: number): { pid: number; amount: number; parts: Detail[] } {
  const counts = new Map<string, number>();
  let amount = 0;
  for (const fd of procList(pid, 'fd')) {
    const target = procLink(pid, `fd/${fd}`);
    if (target === undefined) continue;
    const [, kind] = /^(?:anon_inode:\[?|\/(?=memfd:))?([\w-]+)/.exec(target) ?? [];
    const key = kind ?? posix.dirname(target);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    amount += 1;
  }
  const parts = [...counts].map(([key, amount]) =>
    key.startsWith('/') ? { kind: 'Path', path: key, amount } : { kind: 'Descriptors', name: key, amount },
  );
  return { pid, amount, parts: largest(parts) };
}
