import type { Limit, Risk, Severity, Subject } from './finding.ts';
import type { Held } from './held.ts';
import type { Outcome } from './outcome.ts';
import type { Scope, SourceStatus } from './snapshot.ts';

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

export interface ReportedFinding {
  id: string;
  rule: string;
  severity: Severity;
  node?: string;
  subject: Subject;
  summary: string;
  cause: string;
  evidence: string[];
  held: Held;
  outlook?: string;
  remedy: ReportedRemedy;
  prevention: string;
  /** The ids of the findings that explain this one. They stand before it. */
  causedBy?: string[];
  /** The ids of those that this one explains. */
  causes?: string[];
  /** In a report object: the subject's labels, for `-l`. */
  labels?: Record<string, string>;
  /** It comes from a node's report that nothing has vouched for since this time. */
  staleSince?: string;
}

export interface ReportedAction extends Omit<Outcome, 'rule' | 'namespace' | 'identity' | 'left'> {
  /** For an agent's or the controller's action: when it was taken, in RFC 3339. */
  at?: string;
  /** For an agent's action: where. */
  node?: string;
}

export interface RuleCoverage {
  id: string;
  /** `blind`: a source that it needs failed. `idle`: one is absent, so there is nothing for it to find. */
  status: 'ran' | 'blind' | 'idle';
  /** The sources that it went without. */
  lacks?: string[];
  /** The nodes whose agents say that it was blind. */
  blindOn?: string[];
}

/** A node for which no current report stands. */
export interface Unreported {
  node: string;
  status: 'stale' | 'missing';
  /** When a stale report was last vouched for, in RFC 3339. */
  since?: string;
}

/** What was looked at. Nothing outside it has an all-clear. */
export interface Coverage {
  scopes: Scope[];
  context?: string;
  server?: string;
  namespace?: string;
  selector?: string;
  /** The machine that was inspected. */
  node?: string;
  /** `total` is unset when Nodes could not be listed. */
  nodes: { inspected: number; total?: number };
  /** Where agents are installed: the nodes for which no current report stands. */
  unreported?: Unreported[];
  /** In a report object: findings that it had no room for. */
  omitted?: number;
  rules: RuleCoverage[];
  /** For `lint`: how many files and workloads were checked. */
  linted?: { files: number; workloads: number };
  /** Findings that the config's exclusions hid. */
  excluded?: number;
}

export interface Report {
  schemaVersion: 1;
  command: string;
  /** When the evidence was read, in RFC 3339. */
  observedAt: string;
  /** Set when the evidence is a recording: says of what. */
  recording?: string;
  coverage: Coverage;
  findings: ReportedFinding[];
  limits: Limit[];
  sources: SourceStatus[];
  actions: ReportedAction[];
  /** The sum over `actions`. */
  freed?: Held;
  /** Where the actions were recorded. */
  journal?: string;
  /** What else the reader must know: the plan was cut short, the run was interrupted. */
  notes: string[];
}
