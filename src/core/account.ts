import type { Subject } from './finding.ts';

export const ACCOUNTED = [
  'disk',
  'inodes',
  'memory',
  'pids',
  'files',
  'inotify',
  'conntrack',
  'mounts',
  'database',
] as const;
export type Accounted = (typeof ACCOUNTED)[number];

/** The subject of a holder that stands for several small ones. */
export const REST: Subject = { kind: 'Rest', name: 'rest' };

/** Whoever holds a share of a resource. */
export interface Holding {
  subject: Subject;
  /** In words, beside the subject: "3 pods", "writable layer". */
  what: string;
  amount: number;
  /** What it added in an hour, between two readings. */
  perHour?: number;
  /** The bilge command that reclaims it. */
  command?: string;
  /** The setting that would bound it. */
  bound?: string;
  /** The largest first. They add up to `amount`. */
  parts?: Holding[];
}

/** All that is used of one finite thing, put down to its holders. */
export interface Account {
  resource: Accounted;
  node?: string;
  /** The mount point, or for a limit that is per user, the user. */
  name: string;
  /** What is counted, in the plural: "bytes", "watches". */
  unit: string;
  used: number;
  limit: number;
  /** `used`, less the holders' amounts: exactly, so it may be negative. */
  unaccounted: number;
  /** The largest first, or between two readings the fastest growing. */
  holders: Holding[];
  /** The kubelet's signals that measure it. */
  signals?: string[];
  /** The kubelet evicts when this much is used. */
  evictsAt?: number;
  perHour?: number;
  /** When `evictsAt`, or else the limit, is reached at that rate, in RFC 3339. */
  exhaustedAt?: string;
  /** Which limit this is, or how it was counted. */
  detail?: string;
  /** The count was cut short, so each holder has at least its amount. */
  partial?: boolean;
  /** In a node's report: when it was counted, in RFC 3339. */
  countedAt?: string;
}
