import { h, type ComponentChildren } from 'preact';
import type { ReportedFinding } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { describeSubject, fixesOf, placeOf, type Fix } from '../wording/findings.ts';
import { victimLines } from '../wording/victims.ts';
import { Advice, Field, NodeName, pageOf, Section, type View } from './view.ts';

const MOST_OPEN = 10;
const MOST_OPEN_LIVE = 2;

export function Findings({ findings, view }: { findings: ReportedFinding[]; view?: View }): ComponentChildren {
  const { items, footer } = pageOf('findings', findings, view, textOf);
  const mostOpen = view ? MOST_OPEN_LIVE : MOST_OPEN;
  const cards = items.map((finding, index) => h(FindingCard, { finding, view, open: index < mostOpen }));
  return h(Section, { list: 'findings', title: 'Findings', view }, cards, footer);
}

function textOf(finding: ReportedFinding): string {
  return [finding.id, finding.severity, finding.rule, describeSubject(finding), finding.summary].join(' ');
}

function FindingCard(props: { finding: ReportedFinding; open: boolean; view?: View }): ComponentChildren {
  const { finding, open, view } = props;
  const { id, node, severity, rule, subject, summary, cause, evidence, outlook, remedy, prevention } = finding;
  const facts = evidence.map((fact) => h('li', null, plainText(fact)));
  return h(
    'details',
    { class: `finding ${severity}`, open, 'data-key': view && `${id} ${node ?? ''}` },
    h(
      'summary',
      null,
      h('span', { class: 'badge' }, severity),
      ' ',
      h('h3', null, plainText(describeSubject(finding))),
      ' ',
      h('span', { class: 'quiet' }, plainText([rule, placeOf(subject)].filter(Boolean).join(' · '))),
    ),
    h('p', null, plainText(summary)),
    h(
      'dl',
      null,
      h(Field, { label: 'Cause' }, plainText(cause), facts.length > 0 && h('ul', { class: 'quiet' }, facts)),
      finding.victims && h(Field, { label: 'Victims' }, plainText(victimLines(finding).join('; '))),
      outlook !== undefined && h(Field, { label: 'Limit' }, plainText(outlook)),
      fixesOf(remedy).map((fix) => h(FixField, fix)),
      h(Field, { label: 'Prevent' }, h(Advice, { text: prevention })),
      view && view.node === undefined && node !== undefined && h(Field, { label: 'Node' }, h(NodeName, { node, view })),
    ),
  );
}

function FixField({ label, text = '', code, language }: Fix): ComponentChildren {
  const lines = code.map(plainText);
  // A click selects a whole block, and commands are for running one at a time.
  const blocks = language === 'yaml' && lines.length > 0 ? [lines.join('\n')] : lines;
  return h(
    Field,
    { label },
    plainText(text),
    blocks.map((block) => h('pre', { class: language }, h('code', null, block))),
  );
}
