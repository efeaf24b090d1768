// Makes an account of a ledger: who holds what, how near the limit is, and what grows.
import type { Account, Holding } from '../../core/account.ts';
import type { Signal } from '../../core/signal.ts';
import { isoTime } from '../../core/time.ts';
import type { Count, Ledger } from '../ledgers/ledger.ts';
import { resourceOf, type PressureParts, type Reading } from '../pressure/pressure.ts';
import { evictionPoint } from '../pressure/threshold.ts';
import { branchesOf, holdingsOf, totalOf, type Lead } from './holders.ts';
import type { PodFinder } from './workloads.ts';

interface Books {
  node?: string;
  parts: Partial<PressureParts>;
  find: PodFinder;
  lead?: Lead;
}

type Totals = Omit<Ledger, 'entries'>;

const HOUR_MS = 3_600_000;
const FURTHEST_MS = 90 * 24 * HOUR_MS;
/** The ledger of memory, or of PIDs, that is of the whole machine. */
const WHOLE_NODE = 'node';

function hoursBetween(earlier: Count | undefined, { at }: Count): number | undefined {
  return earlier && at > earlier.at ? (at - earlier.at) / HOUR_MS : undefined;
}

function holdersOf(latest: Count, earlier: Count | undefined, { find, lead }: Books): Holding[] {
  const hours = hoursBetween(earlier, latest);
  // What one count missed and the other did not would look like growth.
  const isComparable = earlier && hours !== undefined && !latest.ledger.isPartial && !earlier.ledger.isPartial;
  const before = isComparable ? { branches: branchesOf(earlier.ledger, find), amount: 0, hours } : undefined;
  return holdingsOf(branchesOf(latest.ledger, find, lead), 0, before);
}

/** `holders` are those of an earlier account of the same counts and pods, for a caller that has one. */
export function accountOf(
  latest: Count,
  earlier: Count | undefined,
  books: Books,
  holders = holdersOf(latest, earlier, books),
): Account {
  const { at, ledger } = latest;
  const { resource, name, unit, used, limit, basis, isPartial } = ledger;
  const { parts } = books;
  const hours = hoursBetween(earlier, latest);
  const signals = (parts.signals ?? []).filter((reading) => measures(reading, ledger)).map(({ signal }) => signal);
  const evictsAt = evictionLevel(ledger, parts);
  const perHour = earlier && hours !== undefined ? Math.round((used - earlier.ledger.used) / hours) : undefined;
  const leftMs = perHour !== undefined && perHour > 0 ? (((evictsAt ?? limit) - used) / perHour) * HOUR_MS : NaN;
  return {
    resource,
    node: resource === 'database' ? undefined : (ledger.node ?? books.node),
    name,
    unit,
    used,
    limit,
    unaccounted: used - totalOf(holders),
    holders,
    signals: signals.length > 0 ? signals : undefined,
    evictsAt,
    perHour,
    exhaustedAt: leftMs > 0 && leftMs <= FURTHEST_MS ? isoTime(at + leftMs) : undefined,
    detail: basis,
    partial: isPartial === true ? true : undefined,
  };
}

export function accountedBy(signal: Signal): 'disk' | 'inodes' | 'memory' | 'pids' {
  return ({ diskBytes: 'disk', inodes: 'inodes', memoryBytes: 'memory', pids: 'pids' } as const)[resourceOf(signal)];
}

/** Whether one of the kubelet's signals is of this ledger. */
export function measures({ signal, filesystem }: Reading, ledger: Totals): boolean {
  if (ledger.resource !== accountedBy(signal)) return false;
  return filesystem === undefined ? ledger.name === WHOLE_NODE : ledger.filesystem === filesystem;
}

/** How much of the ledger's limit may be used before the kubelet evicts. */
export function evictionLevel(ledger: Totals, parts: Partial<PressureParts>): number | undefined {
  const reading = parts.signals?.find((one) => measures(one, ledger) && one.signal !== 'allocatableMemory.available');
  const reserve = reading && evictionPoint(parts, reading);
  const room = reserve === undefined ? undefined : reserve - (ledger.beyondKubelet ?? 0);
  // Where the kernel itself has more than the kubelet keeps free, the limit comes first.
  return room === undefined || room < 0 ? undefined : Math.max(0, ledger.limit - room);
}

/** It is the same in every reading. */
export function ledgerKey({ node, resource, name, unit }: Totals): string {
  return JSON.stringify([node, resource, name, unit]);
}
