// Arranges a ledger's entries as a tree of holders, whose every level adds up to the one above.
import { REST, type Holding } from '../../core/account.ts';
import { groupBy } from '../../core/collections.ts';
import type { Subject } from '../../core/finding.ts';
import { describeObject } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import type { Detail, Entry, Ledger } from '../ledgers/ledger.ts';
import { wordsFor } from './uses.ts';
import type { KnownPod, PodFinder } from './workloads.ts';

export interface Branch extends Omit<Holding, 'parts' | 'perHour'> {
  /** The same among its siblings in every reading, which its words are not. */
  key: string;
  branches: Branch[];
}

/** The command that reclaims an entry, if there is one. `all` are its holder's entries. */
export type Lead = (entry: Entry, pod: KnownPod | undefined, all: Entry[]) => string | undefined;

interface Placed {
  entry: Entry;
  /** The holder that it belongs to, and what it is within that. */
  holder: Subject;
  member: Subject;
  pods: KnownPod[];
}

export function branchesOf({ entries, resource }: Ledger, find: PodFinder, lead?: Lead): Branch[] {
  const placed = entries.filter(({ amount }) => amount > 0).map((entry) => place(entry, find));
  const noun = resource === 'database' ? 'object' : resource === 'disk' || resource === 'inodes' ? 'file' : undefined;

  return [...groupBy(placed, ({ holder }) => JSON.stringify(holder))].flatMap(([key, own]) => {
    const all = own.map(({ entry }) => entry);
    const branches = own
      .toSorted((a, b) => b.entry.amount - a.entry.amount)
      .map(({ entry, member, pods }): Branch => {
        const { use, name, path, amount, parts = [] } = entry;
        return {
          key: JSON.stringify([member, use, name, path]),
          subject: member,
          ...wordsFor(entry, resource),
          amount,
          command: lead?.(entry, pods.length === 1 ? pods[0] : undefined, all),
          branches: parts.map((part) => detailed(part, noun)),
        };
      });
    const [first, largest] = [own[0], branches[0]];
    if (!first || !largest) return [];
    const summary = summaryOf(first.holder, own);
    if (summary === undefined && branches.length === 1)
      return { ...largest, key, what: ['processes', 'mounts'].includes(first.entry.use) ? '' : largest.what };
    const amount = all.reduce((sum, entry) => sum + entry.amount, 0);
    const { command, bound } = largest;
    return { key, subject: first.holder, what: summary ?? '', amount, command, bound, branches };
  });
}

function place(entry: Entry, find: PodFinder): Placed {
  const { owner, use } = entry;
  const alone = (subject: Subject, pods: KnownPod[] = []): Placed => ({
    entry,
    holder: subject,
    member: subject,
    pods,
  });
  switch (owner.kind) {
    case 'Pod': {
      const known = find(owner);
      return { entry, holder: known.workload, member: known.pod, pods: [known] };
    }
    case 'Pods': {
      const pods = owner.pods.map(find);
      const folder = pathSubject(entry.path ?? entry.name ?? '');
      const [only, other] = groupBy(pods, ({ workload }) => describeObject(workload)).values();
      return only?.[0] && !other ? { entry, holder: only[0].workload, member: folder, pods } : alone(folder, pods);
    }
    case 'Image': {
      const holder = { kind: 'Images', name: use === 'unused-image' ? 'unused' : 'in use' };
      return { entry, holder, member: { kind: 'Image', name: owner.image }, pods: [] };
    }
    case 'Process':
      return alone({ kind: 'Process', name: `${owner.command}[${owner.pid}]` });
    case 'Path':
      return alone(pathSubject(owner.path));
    default:
      return alone({ kind: owner.kind, name: owner.name });
  }
}

/** Undefined for a holder that is all that there is to say of its entries. */
function summaryOf({ kind, name }: Subject, own: Placed[]): string | undefined {
  if (kind === 'Images') {
    const count = new Set(own.map(({ member }) => member.name)).size;
    return name === 'unused' ? counted(count, 'unused image') : `${counted(count, 'image')} in use`;
  }
  const pods = own.flatMap((each) => each.pods);
  if (pods.length === 0) return undefined;
  if (kind === 'Path')
    return `mounted by ${listed([...new Set(pods.map(({ workload }) => describeObject(workload)))])}`;
  if (kind !== 'Pod') return counted(new Set(pods.map(({ pod }) => pod.uid)).size, 'pod');
  return { ended: 'which has ended', gone: 'which is gone', live: '', unknown: '' }[pods[0]?.state ?? 'unknown'];
}

function detailed(detail: Detail, noun: string | undefined): Branch {
  const { kind, path, namespace, pid, command = '', amount, count, parts = [] } = detail;
  const name = pid === undefined ? (detail.name ?? path ?? command) : `${command}[${pid}]`;
  const subject = { kind, namespace, name, path };
  const what = count === undefined || noun === undefined ? '' : counted(count, noun);
  return { key: JSON.stringify(subject), subject, what, amount, branches: parts.map((part) => detailed(part, noun)) };
}

function pathSubject(path: string): Subject {
  return { kind: 'Path', name: path, path };
}

/** One level of an earlier reading, and how long ago that was. */
export interface Before {
  branches: Branch[];
  amount: number;
  hours: number;
}

/** The largest first, or with `before` the fastest growing. `whole` is their parent's amount. */
export function holdingsOf(branches: Branch[], whole: number, before?: Before): Holding[] {
  const earlier = new Map(before?.branches.map((branch) => [branch.key, branch]));
  const unlisted = Math.max(0, (before?.amount ?? 0) - totalOf(before?.branches ?? []));
  const holdings = branches
    .map(({ key, branches: inner, ...holding }): Holding => {
      // One that was not among the largest few may have been anywhere in the rest.
      const was = earlier.get(key) ?? { amount: Math.min(holding.amount, unlisted), branches: [] };
      return {
        ...holding,
        perHour: before && Math.round((holding.amount - was.amount) / before.hours),
        parts: inner.length > 0 ? holdingsOf(inner, holding.amount, before && { ...before, ...was }) : undefined,
      };
    })
    .sort((a, b) => Math.max(0, b.perHour ?? 0) - Math.max(0, a.perHour ?? 0) || b.amount - a.amount);
  const rest = whole - totalOf(branches);
  return rest > 0 ? [...holdings, { subject: REST, what: 'the rest', amount: rest }] : holdings;
}

export function totalOf(holders: readonly { amount: number }[]): number {
  return holders.reduce((sum, { amount }) => sum + amount, 0);
}
