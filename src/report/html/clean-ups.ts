// Past actions, as a person thinks of them: one row for one clean-up, which opens to its steps.
import { h, type ComponentChildren } from 'preact';
import { groupBy } from '../../core/collections.ts';
import { describeHeld, sumHeld } from '../../core/held.ts';
import { counted, formatCount } from '../../core/prose.ts';
import type { Report, ReportedAction } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { actionRow, describeTotals } from '../wording/actions.ts';
import { describeTime } from '../wording/findings.ts';
import { isSearching, matching, sectionOf, type Section } from './lists.ts';
import { Code, NodeName } from './parts.ts';
import { clockTime } from './standing.ts';
import { addressOf, type View } from './view.ts';

/** The oldest first. */
export type CleanUp = [ReportedAction, ...ReportedAction[]];

const LONGEST_PAUSE_MS = 10 * 60_000;
const MOST_STEPS = 200;
const BY_CONCERN = ['failed', 'skipped', 'planned', 'done'] as const;
/** "Job billing/invoice-29000000" */
const OBJECT = /^([A-Z]\w*) (\S+)$/;
const NOUNS: [action: RegExp, one: string, many?: string][] = [
  [/unmount|detach/, 'mount'],
  [/address/, 'address', 'addresses'],
  [/image/, 'image'],
  [/cgroup/, 'cgroup'],
  [/container/, 'container'],
  [/pod-dir/, 'pod folder'],
  [/reset-failed/, 'failed unit'],
];

/** The latest first. Each is what one party did in one way about one finding, with no long pause. */
export function cleanUpsOf({ actions }: Report): CleanUp[] {
  const timeOf = (action?: ReportedAction): number => Date.parse(action?.at ?? '');
  const past = actions.filter(({ at }) => at !== undefined).sort((a, b) => timeOf(a) - timeOf(b));
  const alike = groupBy(past, ({ by, node, context, finding, action }) => [by, node, context, finding, action].join());
  const all: CleanUp[] = [];
  for (const steps of alike.values()) {
    for (const [index, step] of steps.entries()) {
      if (timeOf(step) - timeOf(steps[index - 1]) < LONGEST_PAUSE_MS) all.at(-1)?.push(step);
      else all.push([step]);
    }
  }
  return all.sort((a, b) => timeOf(b.at(-1)) - timeOf(a.at(-1)));
}

export function cleanUpsSection(all: CleanUp[], report: Report, view?: View): Section | undefined {
  const totals = !isSearching(view) && describeTotals(report);
  const isWhole = report.command === 'history';
  const more = view && h('a', { href: addressOf({ tab: 'history', node: view.node }) }, 'All history');
  return sectionOf(
    {
      list: 'actions',
      all,
      view,
      draw: (steps, place) => h(CleanUpRow, { steps, view, isShown: place !== undefined }),
      namesOf: (steps) => steps.flatMap(({ id, target, about }) => [id, ...[target, about].flatMap(namesIn)]),
    },
    (rows, footer) => [
      !isWhole && h('h2', null, 'Recent clean-ups ', more),
      totals && h('p', { class: 'quiet totals' }, totals),
      h('div', { class: 'clean-ups' }, rows),
      footer,
    ],
  );
}

function namesIn(object = ''): (string | undefined)[] {
  const name = OBJECT.exec(object)?.[2];
  return [object, name, name?.split('/')[1]];
}

/** "60 Jobs of billing/invoice" */
function titleOf(steps: CleanUp): string {
  const [{ action, target, about }] = steps;
  const kind = OBJECT.exec(target)?.[1];
  const count = new Set(steps.map((step) => step.target)).size;
  const [, one = 'step', many] = kind ? [undefined, kind] : (NOUNS.find(([pattern]) => pattern.test(action)) ?? []);
  if (count === 1 && (kind !== undefined || about === undefined || one === 'step')) return target;
  const owner = kind === undefined ? about : (OBJECT.exec(about ?? '')?.[2] ?? about);
  const place = steps[0].namespace && ` in ${steps[0].namespace}`;
  return counted(count, one, many) + (owner === undefined ? (place ?? '') : ` of ${owner}`);
}

function CleanUpRow({ steps, view, isShown }: { steps: CleanUp; view?: View; isShown: boolean }): ComponentChildren {
  const [{ id, at = '', by = 'a daemon', node, context, action, finding, rule }] = steps;
  const outcomes = groupBy(steps, ({ outcome }) => outcome);
  const present = BY_CONCERN.filter((outcome) => outcomes.has(outcome));
  const freed = sumHeld(steps.map((step) => step.freed));
  const undone = steps.filter(({ undoneBy }) => undoneBy !== undefined).length;
  const end = steps.at(-1)?.at ?? at;
  const until = describeTime(end) === describeTime(at) ? '' : ` to ${clockTime(end, { observedAt: at })}`;
  const why = steps.findLast((step) => step.why !== undefined)?.why;
  const draw = (step: ReportedAction): ComponentChildren => h(Step, { step, view });
  const found = isShown && isSearching(view) ? matching({ all: steps, view, draw, namesOf: () => [] }).found : [];
  const ordered = [...new Set([...found, ...present.flatMap((outcome) => outcomes.get(outcome) ?? [])])];
  const shown = isShown && view ? ordered.slice(0, MOST_STEPS) : ordered;
  // A search opens a row for the sake of a step that its summary hides.
  const open = found.length > 0 && found.length < steps.length;
  return h(
    'details',
    { class: 'clean-up', open, 'data-key': view && `${id ?? finding + at}${open ? '.found' : ''}` },
    h(
      'summary',
      null,
      h('h3', null, plainText(titleOf(steps))),
      present.map((outcome) => {
        const count = present.length > 1 ? `${formatCount(outcomes.get(outcome)?.length ?? 0)} ` : '';
        return [' ', h('span', { class: `badge ${outcome}` }, count + outcome)];
      }),
      undone > 0 && [' ', h('span', { class: 'badge info' }, steps.length > 1 ? `${undone} undone` : 'undone')],
      Object.values(freed).some(Boolean) && h('p', null, `Freed ${describeHeld(freed)}`),
      h(
        'p',
        { class: 'small' },
        plainText(`${action}${rule === undefined ? '' : ` for ${rule}`}, by ${by}`),
        node !== undefined && [' on ', h(NodeName, { node, view })],
        plainText(`${context === undefined ? '' : ` in ${context}`} · ${describeTime(at)}${until}`),
      ),
    ),
    why !== undefined && h('p', null, plainText(why)),
    h('ul', { class: 'steps' }, shown.map(draw)),
    shown.length < steps.length &&
      h('p', { class: 'quiet' }, `and ${counted(steps.length - shown.length, 'more step')}, which a search finds`),
  );
}

function Step({ step, view }: { step: ReportedAction; view?: View }): ComponentChildren {
  const { id, at = '', outcome, undo, undoneBy, undoes } = step;
  const { title, details } = actionRow(step);
  const links = [undoes && `undoes ${undoes}`, undoneBy && `undone by ${undoneBy}`];
  return h(
    'li',
    null,
    h('span', { class: `toned ${outcome}` }, outcome),
    ` ${plainText(title)}`,
    h('p', { class: 'small' }, plainText([describeTime(at), id, ...details, ...links].filter(Boolean).join(' · '))),
    undo !== undefined && h(Code, { text: plainText(undo), view }),
  );
}
