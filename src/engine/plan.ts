import type { Finding } from '../core/finding.ts';
import { unpermitted, type Intent, type Outcome } from '../core/outcome.ts';
import type { Signal } from '../core/signal.ts';
import type { Step } from '../core/step.ts';
import type { Assessment } from './assess.ts';

export type Round = {
  /** Read this signal before and after each step. */
  watch?: Signal;
} &
  /** Remedies, by name. They run in order, and only if their rule proposes them again. */
  (
    | { intents: Intent[] }
    /**
     * The plan's own steps, from the latest reading. None depends on another, so they run side by side. `undoes` is the
     * id of the action that they reverse.
     */
    | { steps: Step[]; purpose: string; undoes?: string }
  );

/** What to do next, given the latest reading and all that was tried. Undefined means done. */
export type Plan = (assessment: Assessment, outcomes: readonly Outcome[]) => Round | undefined;

type Origin = Pick<Intent, 'finding' | 'rule' | 'namespace'>;

export function intentOf(
  { action, risk, target, identity, detail }: Omit<Intent, keyof Origin>,
  origin: Origin,
): Intent {
  return { ...origin, action, risk, target, identity, detail };
}

/**
 * Every step of every remedy, once. Releasing a pod's volumes can uncover its folder as a leak, so a finding that is
 * new in the next reading gets its turn too. A reviewed plan gets no such additions.
 */
export function reclaimPlan(reviewed?: Intent[]): Plan {
  return ({ findings }, outcomes) => {
    const tried = new Set(outcomes.map(({ finding }) => finding));
    const proposed = reviewed ?? intentsOf(findings);
    const intents = proposed.filter(({ finding }) => !tried.has(finding));
    return intents.length > 0 ? { intents } : undefined;
  };
}

export function intentsOf(findings: Finding[]): Intent[] {
  return findings.flatMap(({ id, rule, subject, remedy }) =>
    remedy.steps.map((step) => intentOf(step, { finding: id, rule, namespace: subject.namespace })),
  );
}

/** What `reclaim` would do, as far as evidence alone can say: no action's own check is run. */
export function outline(
  { findings }: Assessment,
  { allow, maxActions }: { allow: readonly string[]; maxActions: number },
): { outcomes: Outcome[]; cut: number } {
  let permitted = 0;
  const outcomes = intentsOf(findings).flatMap((intent): Outcome[] => {
    if (intent.risk !== 'safe' && !allow.includes('disruptive') && !allow.includes(intent.action))
      return [unpermitted(intent)];
    return ++permitted > maxActions ? [] : [{ ...intent, outcome: 'planned' }];
  });
  return { outcomes, cut: Math.max(0, permitted - maxActions) };
}
