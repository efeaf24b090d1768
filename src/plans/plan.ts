import type { Intent, Outcome } from '../model/outcome.ts';
import type { Assessment } from '../rules/assess.ts';

/** What to do next, given the latest reading and all that was tried. Nothing means done. */
export type Plan = (assessment: Assessment, outcomes: readonly Outcome[]) => Intent[];
