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
}

export type ReportedAction = Omit<Outcome, 'rule' | 'namespace' | 'identity' | 'left'>;

export interface RuleCoverage {
  id: string;
  /** `blind`: a source that it needs failed. `idle`: one is absent, so there is nothing for it to find. */
  status: 'ran' | 'blind' | 'idle';
  /** The sources that it went without. */
  lacks?: string[];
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
