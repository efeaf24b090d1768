// The head of a page: is anything wrong, and what was not seen.
import { h, type ComponentChildren } from 'preact';
import { formatDuration } from '../../core/duration.ts';
import type { Report } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { verdictOf } from '../verdict.ts';
import { coverageRemark, headRemarks } from '../wording/coverage.ts';
import type { Remark } from '../wording/findings.ts';
import { Advice, Field, Folded } from './parts.ts';
import type { View } from './view.ts';

export interface Shown {
  report: Report;
  view?: View;
  /** A newer reading has failed, or has yet to arrive. */
  isOutdated?: boolean;
}

const MOST_UNFOLDED = 3;

/** `outlook` is what is said of the limits when none has a card beneath. With `isAtRisk`, one has. */
export function Header(props: Shown & { outlook?: string; isAtRisk?: boolean }): ComponentChildren {
  const { report, view, isOutdated, outlook, isAtRisk } = props;
  const { tone, summary: raw, status } = verdictOf(report);
  const summary = plainText(raw);
  const remarks = headRemarks(report, [coverageRemark(report)]);
  // Green is an all-clear, which a history does not give.
  const calm = isOutdated === true || isAtRisk ? 'caution' : report.command === 'history' ? 'info' : 'good';
  const name = tone === 'good' ? calm : tone;
  if (!view) {
    const origin = h('p', { class: 'eyebrow' }, plainText(`bilge ${report.command} · ${report.observedAt}`));
    return h('header', { class: name }, origin, h('h1', null, summary), h(Remarks, { remarks }));
  }

  // The Result line names every gap, so the detail of each can wait behind a fold.
  const [lead, ...rest] = summary.split('; ');
  const urgent = remarks
    .filter((each) => each.label === 'Note' || (each.tone === 'bad' && status === 'unknown'))
    .slice(0, MOST_UNFOLDED);
  return h(
    'header',
    { class: name },
    h('p', { class: 'eyebrow' }, plainText(describeReading(report, view))),
    h('h1', null, isOutdated && 'When last read: ', lead),
    rest.length > 0 && h('p', { class: 'sentence' }, rest.join('; ')),
    outlook !== undefined && h('p', null, outlook),
    h(Remarks, { remarks: urgent, view }),
    h(
      Folded,
      { summary: 'What was covered', name: 'covered' },
      h(Remarks, { remarks: remarks.filter((remark) => !urgent.includes(remark)), view }),
    ),
  );
}

export function Remarks({ remarks, view }: { remarks: Remark[]; view?: View }): ComponentChildren {
  const fields = remarks.map(({ label, text, tone }) =>
    h(Field, { label, tone }, label === 'Note' ? h(Advice, { text, view }) : plainText(text)),
  );
  return fields.length > 0 && h('dl', null, fields);
}

function describeReading({ observedAt, coverage: { controllerAt } }: Report, { node }: View): string {
  const time = observedAt.replace('T', ' ').replace(/\.\d+Z$/, ' UTC');
  const reading = `${node === undefined ? 'The fleet' : `Node ${node}`} at ${time}`;
  if (controllerAt === undefined) return reading;
  const age = formatDuration(Math.max(1000, Date.parse(observedAt) - Date.parse(controllerAt)));
  return `${reading}; the controller's report is ${age} older`;
}
