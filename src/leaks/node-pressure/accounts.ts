// The top holders of what is short, as its cause.
import type { Account, Holding } from '../../core/account.ts';
import type { Leak, Limit } from '../../core/finding.ts';
import { isoTime } from '../../core/time.ts';
import { accountOf } from '../../evidence/accounts/account.ts';
import {
  coreOf,
  describeHolder,
  describePart,
  folded,
  formatIn,
  nameHolder,
  topHolderOf,
} from '../../evidence/accounts/blame.ts';
import { podFinder } from '../../evidence/accounts/workloads.ts';
import type { Counted, Reading } from '../../evidence/pressure/pressure.ts';
import { nodeOf, type PressureEvidence } from './limits.ts';

const MOST_NAMED = 5;

/** An agent has one count, with its own pods, for many readings. Its holders can then change only with the sandboxes. */
const known = new WeakMap<Counted, { sandboxes: string; holders: Holding[] }>();

export function accountsOf(parts: PressureEvidence): Account[] {
  return (parts.usage?.counts ?? []).map((counted) => {
    const { latest, earlier, pods = parts['node-pods'] } = counted;
    const sandboxes = (parts.runtime?.sandboxes ?? [])
      .map(({ id, ready }) => `${id} ${String(ready)}`)
      .sort()
      .join();
    const kept = known.get(counted);
    const books = { node: nodeOf(parts), parts, find: podFinder({ ...parts, 'node-pods': pods }) };
    const account = accountOf(latest, earlier, books, kept?.sandboxes === sandboxes ? kept.holders : undefined);
    if (counted.pods) known.set(counted, { sandboxes, holders: account.holders });
    return { ...account, countedAt: isoTime(latest.at) };
  });
}

/** What is held outside pods takes nothing of the pods' own share of memory. */
function accountFor(signal: string, accounts: Account[]): Account | undefined {
  const account = accounts.find(({ signals }) => signals?.includes(signal));
  if (!account || signal !== 'allocatableMemory.available') return account;
  return { ...account, holders: account.holders.filter(({ subject }) => subject.namespace), unaccounted: 0 };
}

export function withTopHolders(limits: Limit[], accounts: Account[]): Limit[] {
  return limits.map((limit) => {
    const account = accountFor(limit.name, accounts);
    const top = account && topHolderOf(account);
    return top && isTelling(account, top) ? { ...limit, topHolder: nameHolder(top.holder) } : limit;
  });
}

/** Where more was missed than the top holder has, the real one may be among what was missed. */
function isTelling({ unaccounted }: Account, { holder, isGrowing }: { holder: Holding; isGrowing: boolean }): boolean {
  return isGrowing || holder.amount >= unaccounted;
}

/** Undefined where the holders were not counted, or the count was cut short too soon and `isKnownOtherwise`. */
export function explainShortage(
  { signal }: Reading,
  accounts: Account[],
  isKnownOtherwise: boolean,
): Pick<Leak, 'cause' | 'evidence'> | undefined {
  const account = accountFor(signal, accounts);
  const top = account && topHolderOf(account);
  if (!account || !top) return undefined;
  const { holders, unaccounted, partial, resource } = account;
  if (partial && isKnownOtherwise && !isTelling(account, top)) return undefined;
  const name = nameHolder(top.holder);
  const known = top.isGrowing ? `the fastest growing share is that of ${name}` : `the largest share is that of ${name}`;
  const unknown = `not known, since more is unaccounted for than any holder has${partial ? `; bilge why ${resource} counts it all` : ''}`;
  const line = (holder: Holding): string => {
    const [part] = holder.parts ?? [];
    const core = coreOf(holder);
    const within = part && core ? [...new Set([part, core])] : [];
    const where = within.map((each) => describePart(each, holder)).join(', ');
    return `${partial ? 'at least ' : ''}${formatIn(account, holder.amount)} in ${describeHolder(holder)}${where && `: mostly ${where}`}`;
  };
  return {
    cause: isTelling(account, top) ? known : unknown,
    evidence: [
      ...folded(holders, MOST_NAMED).map(line),
      ...(unaccounted > 0 ? [`${formatIn(account, unaccounted)} not accounted for`] : []),
    ],
  };
}
