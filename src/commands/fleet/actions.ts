// The actions that a node or the controller says it took. It may speak only for itself, and gives no command.
import { ACTION_ID, BY_AGENT, BY_CONTROLLER } from '../../core/past.ts';
import type { PastAction, Report, ReportedAction } from '../../core/report.ts';
import { rules } from '../../leaks/index.ts';
import { derivedId } from '../history/entry.ts';

/** `node` is the report's author, and unset for the controller. */
export function pastActionsOf({ actions, findings, observedAt }: Report, node: string | undefined): PastAction[] {
  const by = node === undefined ? BY_CONTROLLER : BY_AGENT;
  return withWhys(actions).map((each) => {
    const { finding, at = observedAt, action, target, outcome, reason } = each;
    const found = findings.find(({ id }) => id === finding);
    const filled = {
      ...each,
      rule: each.rule ?? found?.rule ?? ruleOf(each),
      namespace: each.namespace ?? found?.subject.namespace ?? /^[A-Z]\w* ([a-z0-9-]+)\//.exec(target)?.[1],
      undoes: undefined,
    };
    const id = ownIdOf(each) ?? derivedId(node, at, finding, action, target, outcome, reason);
    return asHearsay(filled, { id, at, by, node });
  });
}

/** A report object gives a batch's reason once, on the first of it. This gives it to each that was begun. */
export function withWhys(actions: ReportedAction[]): ReportedAction[] {
  const whys = new Map<string, string>();
  return actions.map((each) => {
    if (each.why !== undefined) whys.set(each.finding, each.why);
    return each.id === undefined ? each : { ...each, why: whys.get(each.finding) };
  });
}

export function ownIdOf({ id }: ReportedAction): string | undefined {
  return id !== undefined && ACTION_ID.test(id) ? id : undefined;
}

/** With only the fields that its teller may fill, and nothing in them that would be shown as code. */
export function asHearsay(told: ReportedAction, known: Pick<PastAction, 'id' | 'at' | 'by' | 'node'>): PastAction {
  const { finding, rule, namespace, action, risk, target, outcome, freed, reading, undoes } = told;
  const [detail, reason, remains, about, why] = [told.detail, told.reason, told.remains, told.about, told.why].map(
    (text) => text?.replaceAll('`', ''),
  );
  const words = { target: target.replaceAll('`', "'"), detail, reason, remains, about, why };
  return { ...known, finding, rule, namespace, action, risk, outcome, freed, reading, undoes, ...words };
}

/** For a report that names none. A plan's own steps have its name in place of a finding's id. */
function ruleOf({ finding, action }: ReportedAction): string | undefined {
  if (finding === 'relieve') return finding;
  const takers = rules.filter(({ actions }) => actions.some(({ name }) => name === action));
  return takers.length === 1 ? takers[0]?.id : undefined;
}
