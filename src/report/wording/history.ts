// The wording of `history` and `undo`, whose reports are about actions and judge no leak.
import { describeHeld, sumHeld } from '../../core/held.ts';
import { describeNamespaces } from '../../core/namespaces.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import type { Report, ReportedAction, ReportedVerdict } from '../../core/report.ts';
import { actionRows, type ActionRow } from './actions.ts';
import { describeTime, JSON_HAS_ALL } from './findings.ts';

/** What one party did about one finding, at one time. */
export interface HistoryBatch {
  heading: string;
  why?: string;
  rows: (ActionRow & { undo?: string })[];
}

const LONGEST_PAUSE_MS = 10 * 60_000;
const MOST_BATCHES = 50;

export function isAboutActions({ command }: Report): boolean {
  return command === 'history' || command === 'undo';
}

/** The latest, oldest first, and a line for those before them. */
export function historyBatches(
  { actions }: Report,
  most = MOST_BATCHES,
): { batches: HistoryBatch[]; earlier?: string } {
  const all: ReportedAction[][] = [];
  const open = new Map<string, ReportedAction[]>();
  for (const each of actions) {
    const key = JSON.stringify([each.by, each.node, each.context, each.finding, each.undoes]);
    const batch = open.get(key);
    if (batch && Date.parse(each.at ?? '') - Date.parse(batch.at(-1)?.at ?? '') < LONGEST_PAUSE_MS) batch.push(each);
    else {
      const begun = [each];
      all.push(begun);
      open.set(key, begun);
    }
  }
  const hidden = all.slice(0, -most).reduce((sum, { length }) => sum + length, 0);
  return {
    batches: all.slice(-most).map(batchOf),
    earlier: hidden > 0 ? `${counted(hidden, 'earlier action')} not shown${JSON_HAS_ALL}` : undefined,
  };
}

function batchOf(actions: ReportedAction[]): HistoryBatch {
  const [{ at = '', by = 'unknown', node, context, rule, undoes }] = actions as [ReportedAction];
  const where = [node && `on ${node}`, context && `in ${context}`].filter(Boolean).join(' ');
  const rows = actionRows(actions).map(({ step, ...row }) => {
    if (!step) return row;
    const undone = step.undoneBy === undefined ? [] : [`undone by ${step.undoneBy}`];
    return { ...row, title: `${step.id ?? ''}  ${row.title}`, details: [...row.details, ...undone], undo: step.undo };
  });
  return {
    heading: [describeTime(at), `by ${by}`, rule, where].filter(Boolean).join('  '),
    why: undoes === undefined ? actions.findLast(({ why }) => why !== undefined)?.why : `to undo action ${undoes}`,
    rows,
  };
}

type Judgement = Pick<ReportedVerdict, 'status' | 'summary'> & { doubts: string[] };

export function judgeActions(report: Report): Judgement {
  return report.command === 'undo' ? judgeUndo(report) : judgeHistory(report);
}

/** A past failure is no failure of this command. */
function judgeHistory({ actions, sources, coverage: { filtered = 0, namespace } }: Report): Judgement {
  const names = (wanted: (source: Report['sources'][number]) => boolean): string =>
    listed([...new Set(sources.filter(wanted).map(({ name }) => name))]);
  const unread = names(({ status, code }) => status === 'failed' && code !== 'forbidden');
  const forbidden = names(({ code }) => code === 'forbidden');
  const partial = names(({ status, detail }) => status === 'ok' && detail !== undefined);
  const counts = (['done', 'failed', 'skipped'] as const).flatMap((wanted) => {
    const { length } = actions.filter(({ outcome }) => outcome === wanted);
    return length > 0 ? `${formatCount(length)} ${wanted}` : [];
  });
  const freed = sumHeld(actions.map((action) => action.freed));
  const doubts = unread === '' ? [] : [`${unread} could not be read`];
  const parts = [
    actions.length > 0 ? `${counted(actions.length, 'action')}: ${counts.join(', ')}` : 'no action in what was read',
    Object.values(freed).some((amount) => amount > 0) && `freed ${describeHeld(freed)}`,
    doubts.length > 0 && `there may be more: ${listed(doubts)}`,
    filtered > 0 && `${formatCount(filtered)} more not shown (leave out --since, -n, --rule and --node)`,
    namespace !== undefined && `${describeNamespaces(namespace)} only`,
    forbidden !== '' && `not allowed to read all of ${forbidden}`,
    partial !== '' && `${partial} listed in part`,
  ];
  return { status: doubts.length > 0 ? 'unknown' : 'clean', summary: parts.filter(Boolean).join('; '), doubts };
}

function judgeUndo({ actions: [step], stopped }: Report): Judgement {
  if (step?.outcome === 'done') return { status: 'clean', summary: 'undone', doubts: [] };
  if (step?.outcome === 'planned')
    return { status: 'clean', summary: 'it can be undone; nothing has changed yet, so add --yes', doubts: [] };
  if (!step || stopped)
    return { status: 'unknown', summary: 'the run was stopped early', doubts: ['the run was stopped early'] };
  const lead = step.outcome === 'failed' ? 'the undo failed' : 'it cannot be undone';
  return { status: 'found', summary: `${lead}: ${step.reason ?? ''}`, doubts: [] };
}

export function describeRecords({ command, coverage: { context, server }, sources }: Report): string {
  const cluster =
    server === undefined ? 'no cluster' : `${context === undefined ? 'no context' : `context ${context}`} (${server})`;
  if (command === 'undo') return cluster;
  const words = {
    journal: "this machine's journal",
    'node-reports': "the agents' reports",
    'cluster-report': "the controller's report",
  };
  const read = Object.entries(words).filter(([name]) =>
    sources.some((each) => each.name === name && each.status === 'ok'),
  );
  return read.length > 0 ? `${cluster}; ${listed(read.map(([, what]) => what))}` : cluster;
}
