import type { Risk, Severity } from '../core/finding.ts';
import type { Threshold } from '../leaks/define.ts';
import type { FieldPath } from './fields.ts';
import type { Workload } from './workload.ts';

/** The field to set. */
export interface Fix {
  field: FieldPath;
  value: string | number;
  /**
   * `safe`: it is the one right answer, and `--fix` writes it. `disruptive`: the value is a choice that could harm the
   * workload, so that takes `--allow`. `manual`: something else must change with it.
   */
  risk: Risk;
  /** What to weigh before taking it. */
  caveat?: string;
}

export interface Flaw {
  severity: Severity;
  /** Tells apart the flaws that one check finds in one workload, by names and not by positions. */
  part?: string[];
  /** The field to point at. Where it is not written, the nearest that would hold it stands in. */
  at: FieldPath;
  summary: string;
  cause: string;
  evidence?: string[];
  outlook?: string;
  fix: Fix;
  prevention: string;
}

/** A pure function from a spec to its flaws. It reads no file, and has no client and no clock. */
export interface Check<Thresholds extends string = string> {
  /** Also names its source file and its page. */
  id: string;
  title: string;
  thresholds: Record<Thresholds, Threshold>;
  find(workload: Workload, thresholds: Record<Thresholds, number>): Flaw[];
}

export function defineCheck<Thresholds extends string = never>(check: Check<Thresholds>): Check {
  return check;
}
