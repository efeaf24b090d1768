import type { Account } from './account.ts';
import type { Finding, Limit, Risk, Severity } from './finding.ts';
import type { Held } from './held.ts';
import type { NodeType } from './node-type.ts';
import type { Outcome } from './outcome.ts';

export interface ReportedRemedy {
  risk: Risk;
  summary: string;
  /** The bilge command that carries it out, unless it is manual. */
  command?: string;
  /** The disruptive rest of a safe remedy. */
  further?: { summary: string; command: string };
  /** For a person to type. */
  commands?: string[];
  /** YAML to add to the spec. */
  lines?: string[];
}

export interface ReportedFinding extends Omit<
  Finding,
  'remedy' | 'mounts' | 'drives' | 'suffers' | 'echoes' | 'growsBySchedule'
> {
  remedy: ReportedRemedy;
  /** How many more there are than `victims` lists. */
  moreVictims?: number;
  /** In a report object: the subject's labels, for `-l`. */
  labels?: Record<string, string>;
  /** It comes from a node's report that nothing has vouched for since this time. */
  staleSince?: string;
}

export interface ReportedAction extends Omit<Outcome, 'rule' | 'identity' | 'left' | 'code' | 'stamp' | 'touched'> {
  /** What `bilge undo` takes. Every past action has one, and of this run's each that was begun. */
  id?: string;
  /** For a past action: when it was taken, in RFC 3339. */
  at?: string;
  /** The API's name for the user, `bilge-agent`, `bilge-controller` or `unknown`. */
  by?: string;
  /** The finding's rule, or the command whose own step it was: `relieve`, `teardown` or `undo`. */
  rule?: string;
  /** For an action on a node: which. */
  node?: string;
  /** In `history`, for one that was taken in another cluster: the context that led there. */
  context?: string;
  /** Whose leak it was, in words: "CronJob billing/invoice". */
  about?: string;
  /** What was wrong, in the finding's words. */
  why?: string;
  /** In `history`: the command that plans its reverse. Never taken from a report object. */
  undo?: string;
  /** In `history`, where there is no such command: why. */
  whyNoUndo?: string;
  /** The id of the action that it reverses. */
  undoes?: string;
  /** The id of the action that has reversed it. */
  undoneBy?: string;
}

export type PastAction = ReportedAction & { id: string; at: string; by: string };

/** All that the daemons have done, of which `actions` lists only the latest. */
export interface ActionTotals {
  /** When the count began, in RFC 3339. */
  since: string;
  done: number;
  failed: number;
  freed: Held;
}

export const RULE_STATUSES = ['ran', 'blind', 'skipped', 'idle'] as const;

export interface RuleCoverage {
  id: string;
  /**
   * `blind`: a source that it needs failed. `skipped`: one is out of reach, as it is for many roles. `idle`: one is
   * absent, so there is nothing for it to find.
   */
  status: (typeof RULE_STATUSES)[number];
  /** The sources that it went without. */
  lacks?: string[];
  /** It ran, but these sources failed, wholly or in part, when they should have answered: it may have missed leaks. */
  faults?: string[];
  /** The nodes whose agents say that it was blind. */
  blindOn?: string[];
}

export const UNREPORTED_STATUSES = ['stale', 'missing', 'joining', 'untargeted'] as const;

/** A node for which no current report stands. */
export interface Unreported {
  node: string;
  /** `joining`: the Node is only minutes old. `untargeted`: the agents' DaemonSet does not run there. */
  status: (typeof UNREPORTED_STATUSES)[number];
  /** Why no agent can run there. */
  nodeType?: NodeType;
  /** When a stale report was last vouched for, in RFC 3339. */
  since?: string;
}

/** What was looked at. Nothing outside it has an all-clear. */
export interface Coverage {
  scopes: Scope[];
  context?: string;
  server?: string;
  /** The user and the groups that `--as` and `--as-group` named. */
  as?: string;
  asGroups?: string[];
  /** Several are joined by commas. */
  namespace?: string;
  selector?: string;
  /** The machine that was inspected. */
  node?: string;
  /** `total` is unset when Nodes could not be listed. */
  nodes: { inspected: number; total?: number };
  /** Where agents are installed: the nodes for which no current report stands. */
  unreported?: Unreported[];
  /** The cluster's rules are from the controller's report, which was read at this time. */
  controllerAt?: string;
  /** In a report object: findings that it had no room for. */
  omitted?: number;
  rules: RuleCoverage[];
  /** For `lint`: how many files and workloads were checked. */
  linted?: {
    files: number;
    workloads: number;
    /** Templates, patches and placeholders. */
    skipped?: number;
    /** Findings that annotations hid. */
    ignored?: number;
    /** Findings and faults that the baseline has too. */
    known?: number;
    /** With `--allow-empty`, no workload at all is no doubt. */
    mayBeEmpty?: boolean;
  };
  /** Findings that the config's exclusions hid. */
  excluded?: number;
  /** What would be findings with no minimum age. Some may be pods that are just starting or ending. */
  young?: number;
  /** Findings that `--finding`, `-l` or `-n` hid, or in `history` the actions that its flags did. */
  filtered?: number;
  /** The ids given to `--finding`. */
  onlyFindings?: string[];
  /** The ids given to `--rule`. */
  onlyRules?: string[];
  /** Those that `--skip-rule` or the config turned off. */
  rulesOff?: string[];
}

export const VERDICTS = ['clean', 'found', 'unknown'] as const;

export interface ReportedVerdict {
  /** Exit status 0, 1 and 2. */
  status: (typeof VERDICTS)[number];
  /** The least severity that counts as found. */
  failOn: Severity;
  /** The Result line. */
  summary: string;
}

export interface Report {
  schemaVersion: 1;
  command: string;
  /** When the evidence was read, in RFC 3339. */
  observedAt: string;
  /** Set when the evidence is a recording: says of what. */
  recording?: string;
  /** Set as it is printed. To judge a report, call `verdictOf`. */
  verdict?: ReportedVerdict;
  /** The run ended before its plan did. */
  stopped?: boolean;
  coverage: Coverage;
  findings: ReportedFinding[];
  limits: Limit[];
  /** Who holds what: from `why`, and the top holders that agents keep. */
  accounts?: Account[];
  sources: SourceStatus[];
  actions: ReportedAction[];
  actionTotals?: ActionTotals;
  /** The sum over `actions`. */
  freed?: Held;
  /** Where the actions were recorded. */
  journal?: string;
  /** What else the reader must know: the plan was cut short, the run was interrupted. */
  notes: string[];
}

export type Scope = 'cluster' | 'node';

export interface SourceStatus {
  name: string;
  /** `absent`: known not to be there. `failed`: unknown. */
  status: 'ok' | 'absent' | 'failed';
  detail?: string;
  /**
   * Why it failed, or with `ok` why a part is missing. `forbidden`: the right is lacking. `unavailable`: this kind of
   * evidence does not hold it. `error`: it should have answered.
   */
  code?: 'forbidden' | 'unavailable' | 'error';
  /** Where the fault is, if `name` is a file's. */
  line?: number;
  column?: number;
}
