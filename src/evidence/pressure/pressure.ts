import type { Signal } from '../../core/signal.ts';
import type { Count } from '../ledgers/ledger.ts';
import type { NodePods } from '../node/node.ts';

/** What a signal measures, by its name in `Held`. */
export type Scarce = 'memoryBytes' | 'diskBytes' | 'inodes' | 'pids';

/** One signal, as the kubelet computes it. A signal with no limit, such as btrfs's inodes, has no reading. */
export interface Reading {
  signal: Signal;
  available: number;
  capacity: number;
  /** Signals of one filesystem share this. Unset for memory and PIDs. */
  filesystem?: string;
  /** What bilge itself takes does not count against it. */
  excludesBilge?: boolean;
}

export type Amount = { quantity: number } | { percent: number };

/** It is met when at least this much is available. */
export interface Target {
  signal: Signal;
  amount: Amount;
  /** It stands in for a threshold that the kubelet has, and that could not be read. */
  isGuess?: boolean;
}

export type EvictionThresholds = Record<'hard' | 'soft' | 'minimumReclaim', Partial<Record<Signal, Amount>>>;

/** With `isUnknown` there are none: the kubelet's files no longer say what it runs with. */
export type RunningThresholds = EvictionThresholds & { isUnknown?: boolean };

/** What a pod holds of one reading's resource, and would give back by going. */
export interface PodUsage {
  podUid: string;
  resource: Scarce;
  filesystem?: string;
  amount: number;
  /** The walk ran out of time, so it holds at least this. */
  isPartial?: boolean;
}

/** The latest count of a ledger, and the one before it. */
export interface Counted {
  latest: Count;
  earlier?: Count;
  /** The pods of that time, for a count that is kept. */
  pods?: NodePods;
}

/** An agent's stand-in for counting the `short` signals' ledgers at every reading. It calls `count` when some are due. */
export type KeepCounts = (
  readings: { all: Reading[]; short: Reading[]; pods?: NodePods },
  count: (readings: Reading[]) => Promise<Count[]>,
) => Promise<Counted[]>;

export interface PressureParts {
  signals: Reading[];
  'eviction-thresholds': RunningThresholds;
  usage: {
    pods: PodUsage[];
    logs?: Omit<PodUsage, 'podUid'>[];
    /** Of the resources that are short, and in an agent those that it keeps. */
    counts?: Counted[];
  };
}

export interface PidUsage {
  used: number;
  limit: number;
}

export function resourceOf(signal: Signal): Scarce {
  if (signal === 'memory.available' || signal === 'allocatableMemory.available') return 'memoryBytes';
  if (signal === 'pid.available') return 'pids';
  return signal.endsWith('.inodesFree') ? 'inodes' : 'diskBytes';
}

/** What a reading measures. Signals of one filesystem share it; the node's memory and its pods' share do not. */
export function poolOf({ signal, filesystem }: Reading): string {
  return filesystem === undefined ? signal : `${resourceOf(signal)} ${filesystem}`;
}

export function amountOf(amount: Amount, { capacity }: Reading): number {
  return 'quantity' in amount ? amount.quantity : Math.floor((capacity * amount.percent) / 100);
}

export function missesTarget(reading: Reading, targets: Target[]): boolean {
  return targets.some(
    ({ signal, amount }) => signal === reading.signal && reading.available < amountOf(amount, reading),
  );
}

/** The entries that are of this reading's resource, on its filesystem. */
export function usageOf<Usage extends Omit<PodUsage, 'podUid'>>(reading: Reading, all: Usage[] = []): Usage[] {
  return all.filter(
    ({ resource, filesystem }) => resource === resourceOf(reading.signal) && filesystem === reading.filesystem,
  );
}
