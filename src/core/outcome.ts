import type { Held } from './held.ts';
import type { Stamp, Touched } from './past.ts';
import type { Signal } from './signal.ts';
import type { Step } from './step.ts';

/** A step as it was reviewed. It is only a name: what runs is what the rule proposes when it is asked again. */
export interface Intent extends Omit<Step, 'keep' | 'graceMs'> {
  finding: string;
  rule: string;
  /** The subject's, which is all that has to be read again. */
  namespace?: string;
}

export interface Outcome extends Intent {
  outcome: 'planned' | 'done' | 'skipped' | 'failed';
  /** Why it was skipped or failed. */
  reason?: string;
  /** The reason, where a plan goes by it. No report or journal has it: such a step was never begun. */
  code?: 'needs-allow';
  /** From a second reading. */
  freed?: Held;
  /** What the second reading found still held, and by whom. */
  remains?: string;
  /** How much that is, where it can be told. */
  left?: Held;
  /** What is available of the signal that the step was to relieve. */
  reading?: { signal: Signal; before: number; after: number };
  /** Set once it has passed its checks, and so is in the journal. */
  stamp?: Stamp;
  touched?: Touched[];
}

/** Of a disruptive step that the operator has not allowed. */
export function unpermitted(intent: Intent): Outcome {
  return { ...intent, outcome: 'skipped', code: 'needs-allow', reason: `disruptive: needs --allow ${intent.action}` };
}
