import type { Held } from './held.ts';
import type { Step } from './step.ts';

export const SEVERITIES = ['info', 'warning', 'critical'] as const;
export type Severity = (typeof SEVERITIES)[number];

export const RISKS = ['safe', 'disruptive', 'manual'] as const;
export type Risk = (typeof RISKS)[number];

export interface Subject {
  kind: string;
  namespace?: string;
  /** The UID stands in when the name has gone with the object. */
  name: string;
  uid?: string;
  path?: string;
  /** Where a linted spec is. Lines and columns count from 1. */
  file?: string;
  line?: number;
  column?: number;
}

export interface Remedy {
  /** What the steps of the lowest risk do, or with no steps what a person should do: "deletes 211 Jobs". */
  summary: string;
  /** In order. A failed one stops those after it. */
  steps: Step[];
  /** What the disruptive steps do besides, when there are safe ones too. */
  further?: string;
  /** For a person to type. Build them with `shellCommand`, so that names from the cluster stay text. */
  commands?: string[];
  /** YAML to add to the spec, indented as it should stand in the file. */
  lines?: string[];
}

/** Something that suffers from a leak. */
export interface Victim {
  subject: Subject;
  /** How, in bilge's own words: "waiting for volume pv-1". */
  what: string;
  /** How many times, such as the runs that were missed. */
  count?: number;
}

/** What a rule reports. One cause is one leak. */
export interface Leak {
  severity: Severity;
  node?: string;
  subject: Subject;
  /** The subject's labels, for `-l`. */
  labels?: Record<string, string>;
  /** The paths of the mounts that it accounts for. See a rule's `yieldsTo`. */
  mounts?: string[];
  drives?: Condition[];
  suffers?: Condition[];
  /** It says nothing new, and is dropped, when other rules' findings drive all of these. */
  echoes?: Condition[];
  /** What is wrong and what it costs. */
  summary: string;
  cause: string;
  evidence: string[];
  /** The worst off first. */
  victims?: Victim[];
  held: Held;
  /** Which limit it runs into, and when: "pod slots run out in about 1h 50m". */
  outlook?: string;
  /** A schedule still adds to it, which is where its limits' dates come from. */
  growsBySchedule?: boolean;
  remedy: Remedy;
  prevention: string;
}

export interface Finding extends Leak {
  /** The same leak has the same id in every run: it comes from the rule, the node and the subject. */
  id: string;
  rule: string;
  /** The ids of the findings that explain this one. They stand before it. */
  causedBy?: string[];
  /** The ids of those that this one explains. */
  causes?: string[];
}

export interface Limit {
  name: string;
  node?: string;
  namespace?: string;
  used: number;
  limit: number;
  /** RFC 3339. */
  exhaustedAt?: string;
  /** A related figure, in words. */
  detail?: string;
  /** The fit that `exhaustedAt` comes from. */
  trend?: Trend;
  /** The id of the finding that drives the growth. */
  drivenBy?: string;
  /** Who holds the most of it, or adds the most, in words: "Deployment shop/cart". */
  topHolder?: string;
  /** A few dozen past readings, oldest first: seconds since the epoch, and what was used. */
  history?: [number, number][];
}

export interface Trend {
  shape: 'linear' | 'multiplying';
  /** What is added in an hour, or for `multiplying` the factor by which it grows in an hour. */
  perHour: number;
}

/** Something that a rule looked at and left alone. A saved plan that names it is skipped with this reason. */
export interface Spared {
  identity: string;
  reason: string;
}

export function riskOf({ steps }: Remedy): Risk {
  if (steps.length === 0) return 'manual';
  return steps.some((step) => step.risk === 'safe') ? 'safe' : 'disruptive';
}

export function isAtLeast(severity: Severity, floor: Severity): boolean {
  return SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(floor);
}

/**
 * Something that one leak can cause and another can show. A finding that `suffers` a condition is linked to those
 * that `drive` it.
 */
export type Condition =
  /** A pod, by UID, whose volumes cannot be released. */
  | `volumes of ${string}`
  /** An object that does not go: "PersistentVolume pv-1". */
  | `deletion of ${string}`
  /** A CronJob, by UID, whose runs do not happen. */
  | `schedule of ${string}`
  /** A node whose kubelet does not move. */
  | `kubelet on ${string}`
  /** A node that is short of something, by its name in `Held`. */
  | `${'addresses' | 'memoryBytes' | 'diskBytes' | 'inodes' | 'pids'} on ${string}`
  /** Too many API objects of a resource, as the API server's metrics name it: `pods`, `jobs.batch`. */
  | `count of ${string}`;
