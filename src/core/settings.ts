import type { Severity } from './finding.ts';

/** Matches a finding's subject. Each field is a pattern in which `*` stands for any text; all that are given must match. */
export interface Exclusion {
  kind?: string;
  namespace?: string;
  name?: string;
  node?: string;
}

export interface RuleSettings {
  enabled?: boolean;
  minAgeMs?: number;
  /** In bytes and milliseconds, where they have a unit. */
  thresholds?: Record<string, number>;
  exclude?: Exclusion[];
}

/** The config file and the flags, merged. */
export interface Settings {
  minAgeMs: number;
  failOn: Severity;
  /** Unset: the command's own default. */
  maxActions?: number;
  /** Unset: the usual pace, which `reclaim` raises for bulk deletes where the cap is above the default. */
  actionsPerSecond?: number;
  /** Unset: the usual places. */
  journalFolder?: string;
  exclude: Exclusion[];
  rules: Record<string, RuleSettings>;
}

export const DEFAULT_MAX_ACTIONS = 500;
export const DEFAULT_ACTIONS_PER_SECOND = 20;

export const DEFAULT_SETTINGS: Settings = {
  minAgeMs: 10 * 60_000,
  failOn: 'warning',
  exclude: [],
  rules: {},
};

/** None of these rules judges anything younger. */
export function shortestMinAge({ rules, minAgeMs }: Settings, among: readonly { id: string }[]): number {
  return Math.min(...among.map(({ id }) => rules[id]?.minAgeMs ?? minAgeMs));
}
