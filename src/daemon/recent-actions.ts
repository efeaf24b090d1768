// Which of a daemon's actions its report object still lists.
import { withWhys } from '../commands/fleet/actions.ts';
import { groupBy } from '../core/collections.ts';
import type { ReportedAction } from '../core/report.ts';

export const MOST_ACTIONS = { agent: 20, controller: 200 };

/** A step that is skipped again and again is listed once, so that it does not push out what was done. */
export function recentActions(actions: ReportedAction[], most: number): ReportedAction[] {
  const keyed = new Map<unknown, ReportedAction>();
  for (const each of withWhys(actions)) {
    const key = each.outcome === 'skipped' ? `${each.finding} ${each.reason ?? ''}` : each;
    if (!keyed.has(key)) keyed.set(key, each);
  }
  const kept = [...keyed.values()];
  while (kept.length > most) dropOne(kept, most);
  return kept;
}

/** As many as fit. */
export function actionsWithin(actions: ReportedAction[], mostBytes: number, most: number): ReportedAction[] {
  const kept = withWhys(actions);
  while (Buffer.byteLength(JSON.stringify(withWhysOnce(kept))) > mostBytes) dropOne(kept, most);
  return withWhysOnce(kept);
}

/** On the first of a batch, so that a later action changes none that is stored. */
function withWhysOnce(actions: ReportedAction[]): ReportedAction[] {
  const whys = new Map<string, string>();
  return actions.map((each) => {
    if (each.why === undefined || whys.get(each.finding) === each.why) return { ...each, why: undefined };
    whys.set(each.finding, each.why);
    return each;
  });
}

/** One large clean-up must not push out all else, so it loses its own oldest first, down to a tenth of the list. */
function dropOne(actions: ReportedAction[], most: number): void {
  const groups = [...groupBy(actions, ({ finding, action }) => `${finding} ${action}`).values()];
  const [oldest] = groups
    .reduce((largest, each) => (each.length > largest.length ? each : largest), [])
    .slice(0, -most / 10);
  actions.splice(oldest ? actions.indexOf(oldest) : 0, 1);
}
