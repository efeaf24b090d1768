import type { Finding } from '../model/finding.ts';
import type { Intent } from '../model/outcome.ts';
import type { Plan } from './plan.ts';

/** One round: every step of every remedy, or just those that were reviewed. Whatever remains after it is reported. */
export function reclaimPlan(reviewed?: Intent[]): Plan {
  return ({ findings }, outcomes) => (outcomes.length > 0 ? [] : (reviewed ?? findings.flatMap(intentsOf)));
}

function intentsOf({ id, rule, subject, remedy }: Finding): Intent[] {
  return remedy.steps.map(({ action, risk, target, identity, detail }) => ({
    finding: id,
    rule,
    namespace: subject.namespace,
    action,
    risk,
    target,
    identity,
    detail,
  }));
}
