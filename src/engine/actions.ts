import type { Action, Reverse } from '../actions/action.ts';
import type { Step } from '../core/step.ts';
import { rules } from '../leaks/index.ts';
import { relieveActions } from '../relieve/index.ts';
import { teardownActions } from '../teardown/index.ts';

const ofRemedies = new Set([...rules.flatMap(({ actions }) => actions), ...relieveActions]);
const reverses = [...ofRemedies].flatMap(({ reverse }) => reverse?.action ?? []);
const byName = new Map([...ofRemedies, ...reverses, ...teardownActions].map((action) => [action.name, action]));

/** Those that `--allow` and saved plans can name. */
export const ACTION_NAMES: readonly string[] = [...ofRemedies].map(({ name }) => name);

export function actionOf({ action: name }: Pick<Step, 'action'>): Action {
  const action = byName.get(name);
  if (!action) throw new Error(`no rule declares the action ${name}`);
  return action;
}

/** Undefined too for an action of another version's, which this one does not know. */
export function reverseOf({ action, rule }: { action: string; rule?: string }): Reverse | undefined {
  const reverse = byName.get(action)?.reverse;
  return (reverse?.onlyFor ?? rule) === rule ? reverse : undefined;
}

export function changesOnlyNode({ action }: Pick<Step, 'action'>): boolean {
  return byName.get(action)?.changes === 'node';
}

export function runsInBulk(step: Pick<Step, 'action'>): boolean {
  const action = actionOf(step);
  return action.changes === 'cluster' && action.runs === 'in-bulk';
}

export function isThrottled(step: Pick<Step, 'action'>): boolean {
  const action = actionOf(step);
  return action.changes === 'cluster' && action.runs !== 'once';
}
