import { groupBy } from '../../model/collections.ts';
import { sumHeld } from '../../model/held.ts';
import { formatCount } from '../../model/prose.ts';
import type { Report, ReportedAction } from '../../model/report.ts';
import { formatAmount } from '../../model/threshold.ts';
import { describeHeld } from './amounts.ts';
import type { Layout, Style } from './layout.ts';

const OUTCOME_STYLES: Record<ReportedAction['outcome'], Style> = {
  planned: 'cyan',
  done: 'green',
  skipped: 'yellow',
  failed: 'red',
};

const MOST_IN_FULL = 6;
const MOST_KINDS_OF_REASON = 6;
/** Steps are alike only if their details are, but for a time: an NFS volume must not hide among a thousand tmpfs. */
const TIME = /\d{4}-\d\d-\d\d[T ][\d:.]+/g;

export function actionLines({ actions }: Report, layout: Layout): string[] {
  if (actions.length === 0) return [];
  const body = layout.indented();
  const groups = groupBy(actions, ({ finding, action, risk, outcome, detail = '' }) =>
    [finding, action, risk, outcome, detail.replace(TIME, '')].join(),
  );
  return [layout.whole('ACTIONS', 'bold'), ...[...groups.values()].flatMap((group) => groupLines(group, body))];
}

export function totalLines({ actions, freed, journal }: Report, layout: Layout): string[] {
  const counts = Object.keys(OUTCOME_STYLES).flatMap((outcome) => {
    const count = actions.filter((action) => action.outcome === outcome).length;
    return count > 0 ? `${formatCount(count)} ${outcome}` : [];
  });
  const isMeasured = freed !== undefined && actions.some(({ outcome }) => outcome === 'done' || outcome === 'failed');
  return [
    ...(counts.length > 0 ? layout.field('Actions', counts.join(', ')) : []),
    ...(isMeasured ? layout.field('Freed', describeHeld(freed), 'green') : []),
    ...(journal === undefined ? [] : layout.command('Journal', journal)),
  ];
}

/** Collapsing must not hide the one action in thousands that went another way, so each kind of reason is shown. */
function groupLines(group: ReportedAction[], layout: Layout): string[] {
  const kinds = [...groupBy(group, kindOfReason).values()];
  return [
    ...kinds.slice(0, MOST_KINDS_OF_REASON).flatMap((alike) => alikeLines(alike, layout)),
    ...hiddenLines(kinds.slice(MOST_KINDS_OF_REASON).flat(), 'for other reasons', layout),
  ];
}

/** Reasons that differ only in a name or a figure are of one kind. */
function kindOfReason({ reason = '', remains = '' }: ReportedAction): string {
  return `${reason}\n${remains}`
    .split(' ')
    .filter((word) => !/[\d/]/.test(word))
    .join(' ');
}

/** Of many, the first and the last, which for scheduled runs give the span of time. */
function alikeLines(alike: ReportedAction[], layout: Layout): string[] {
  const inFull = (actions: ReportedAction[]): string[] => actions.flatMap((action) => oneAction(action, layout));
  if (alike.length <= MOST_IN_FULL) return inFull(alike);
  return [
    ...inFull(alike.slice(0, 2)),
    ...hiddenLines(alike.slice(2, -1), 'like these', layout),
    ...inFull(alike.slice(-1)),
  ];
}

function hiddenLines(hidden: ReportedAction[], likeness: string, layout: Layout): string[] {
  const [first] = hidden;
  if (!first) return [];
  const freed = first.freed ? `, which freed ${describeHeld(sumHeld(hidden.map((action) => action.freed)))}` : '';
  const text = `... ${formatCount(hidden.length)} more ${likeness}${freed}; -o json has all`;
  return layout.field(first.outcome, text, OUTCOME_STYLES[first.outcome]);
}

function oneAction(step: ReportedAction, layout: Layout): string[] {
  const { outcome, action, target, risk, detail, reason, freed, remains, reading } = step;
  const remarks = [risk === 'safe' ? undefined : risk, detail].filter((remark) => remark !== undefined);
  const title = `${action} ${target}${remarks.length > 0 ? `  (${remarks.join('; ')})` : ''}`;
  return [
    ...layout.field(outcome, title, OUTCOME_STYLES[outcome]),
    ...(reason === undefined ? [] : layout.field('', `reason: ${reason}`)),
    ...(reading
      ? layout.field(
          '',
          `${reading.signal}: ${formatAmount(reading.signal, reading.before)} -> ${formatAmount(reading.signal, reading.after)}`,
        )
      : []),
    ...(freed === undefined ? [] : layout.field('', `freed ${describeHeld(freed)}`)),
    ...(remains === undefined ? [] : layout.field('', `remains: ${remains}`)),
  ];
}
