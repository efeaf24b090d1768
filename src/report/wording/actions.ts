import { groupBy } from '../../core/collections.ts';
import { describeHeld, sumHeld } from '../../core/held.ts';
import { formatCount } from '../../core/prose.ts';
import type { Report, ReportedAction } from '../../core/report.ts';
import { formatAmount } from '../../evidence/pressure/threshold.ts';
import { describeTime, type Remark } from './findings.ts';

const OUTCOMES = ['planned', 'done', 'skipped', 'failed'] as const;
const MOST_IN_FULL = 6;
const MOST_KINDS_OF_REASON = 6;
/** Steps are alike only if their details are, but for a time: an NFS volume must not hide among a thousand tmpfs. */
const TIME = /\d{4}-\d\d-\d\d[T ][\d:.]+/g;

/** One action, or a count that stands for the `folded` ones. */
export interface ActionRow {
  outcome: ReportedAction['outcome'];
  title: string;
  details: string[];
  folded?: ReportedAction[];
  /** Unset for a count. */
  step?: ReportedAction;
}

export function actionRows(actions: ReportedAction[]): ActionRow[] {
  const groups = groupBy(actions, ({ finding, action, risk, outcome, detail = '' }) =>
    [finding, action, risk, outcome, detail.replace(TIME, '')].join(),
  );
  return [...groups.values()].flatMap(groupRows);
}

export function actionRow(step: ReportedAction): ActionRow {
  const { outcome, action, target, risk, detail, reason, freed, remains, reading } = step;
  const remarks = [risk === 'safe' ? undefined : risk, detail].filter((remark) => remark !== undefined);
  return {
    outcome,
    step,
    title: `${action} ${target}${remarks.length > 0 ? `  (${remarks.join('; ')})` : ''}`,
    details: [
      ...(reason === undefined ? [] : [`reason: ${reason}`]),
      ...(reading ? [describeReading(reading)] : []),
      ...(freed === undefined ? [] : [`freed ${describeHeld(freed)}`]),
      ...(remains === undefined ? [] : [`remains: ${remains}`]),
    ],
  };
}

/** Those of this run, without the past ones of the agents and the controller. */
export function ownActions({ actions }: Report): ReportedAction[] {
  return actions.filter(({ at }) => at === undefined);
}

export function totalRemarks(report: Report): Remark[] {
  const { freed, journal } = report;
  const actions = ownActions(report);
  const counts = OUTCOMES.flatMap((outcome) => {
    const count = actions.filter((action) => action.outcome === outcome).length;
    return count > 0 ? `${formatCount(count)} ${outcome}` : [];
  });
  const isMeasured = freed !== undefined && actions.some(({ outcome }) => outcome === 'done' || outcome === 'failed');
  return [
    ...(counts.length > 0 ? [{ label: 'Actions', text: counts.join(', ') }] : []),
    ...(isMeasured ? [{ label: 'Freed', text: describeHeld(freed), tone: 'good' as const }] : []),
    ...(journal === undefined ? [] : [{ label: 'Journal', text: journal }]),
  ];
}

/** All that the agents and the controller have done, and how much of it their reports still list. */
export function describeTotals({ actions, actionTotals }: Report): string | undefined {
  if (!actionTotals) return undefined;
  const { since, done, failed, freed } = actionTotals;
  const shown = actions.filter(({ at, outcome }) => at !== undefined && ['done', 'failed'].includes(outcome)).length;
  const counts = `${formatCount(done)} done${failed > 0 ? `, ${formatCount(failed)} failed` : ''}`;
  const rest = done + failed - shown;
  const cut =
    rest > 0
      ? ` The latest ${formatCount(shown)} are listed, and the journals have the other ${formatCount(rest)}.`
      : '';
  return `Since ${describeTime(since)}: ${counts}; freed ${describeHeld(freed)}.${cut}`;
}

/** For a format with room for only so many rows. Those that failed or were skipped are the last to be left out. */
export function splitRows(rows: ActionRow[], most: number): { shown: ActionRow[]; rest: ActionRow[] } {
  const byConcern = rows.toSorted((a, b) => OUTCOMES.indexOf(b.outcome) - OUTCOMES.indexOf(a.outcome));
  const kept = new Set(byConcern.slice(0, most));
  return { shown: rows.filter((row) => kept.has(row)), rest: rows.filter((row) => !kept.has(row)) };
}

export function describeRest(rest: ActionRow[]): string {
  return `and ${formatCount(rest.reduce((sum, { folded }) => sum + (folded?.length ?? 1), 0))} more`;
}

/** Collapsing must not hide the one action in thousands that went another way, so each kind of reason is shown. */
function groupRows(group: ReportedAction[]): ActionRow[] {
  const kinds = [...groupBy(group, kindOfReason).values()];
  return [
    ...kinds.slice(0, MOST_KINDS_OF_REASON).flatMap(alikeRows),
    ...fold(kinds.slice(MOST_KINDS_OF_REASON).flat(), 'for other reasons'),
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
function alikeRows(alike: ReportedAction[]): ActionRow[] {
  if (alike.length <= MOST_IN_FULL) return alike.map(actionRow);
  return [
    ...alike.slice(0, 2).map(actionRow),
    ...fold(alike.slice(2, -1), 'like these'),
    ...alike.slice(-1).map(actionRow),
  ];
}

function fold(folded: ReportedAction[], likeness: string): ActionRow[] {
  const [first] = folded;
  if (!first) return [];
  const freed = first.freed ? `, which freed ${describeHeld(sumHeld(folded.map((action) => action.freed)))}` : '';
  return [
    {
      outcome: first.outcome,
      title: `... ${formatCount(folded.length)} more ${likeness}${freed}`,
      details: [],
      folded,
    },
  ];
}

function describeReading({ signal, before, after }: NonNullable<ReportedAction['reading']>): string {
  return `${signal}: ${formatAmount(signal, before)} -> ${formatAmount(signal, after)}`;
}
