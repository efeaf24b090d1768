import { h, type ComponentChildren } from 'preact';
import { describeObject } from '../../core/object.ts';
import type { ReportedFinding } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { describeSubject, fixesOf, placeOf, type Fix } from '../wording/findings.ts';
import { victimLines } from '../wording/victims.ts';
import { sectionOf, type Section } from './lists.ts';
import { Advice, Code, Field, NodeName } from './parts.ts';
import type { View } from './view.ts';

const MOST_OPEN = 10;
const MOST_OPEN_LIVE = 1;

export function findingsSection(findings: ReportedFinding[], view?: View): Section | undefined {
  const mostOpen = view ? MOST_OPEN_LIVE : MOST_OPEN;
  return sectionOf(
    {
      list: 'findings',
      all: findings,
      view,
      draw: (finding, place = 0) => h(FindingCard, { finding, view, open: place < mostOpen }),
      namesOf: ({ id, subject }) => [
        id,
        subject.name,
        describeObject(subject),
        [subject.namespace, subject.name].join('/'),
      ],
    },
    (cards, footer) => [h('h2', null, 'Findings'), cards, footer],
  );
}

function FindingCard(props: { finding: ReportedFinding; open: boolean; view?: View }): ComponentChildren {
  const { finding, open, view } = props;
  const { id, node, severity, rule, subject, summary, cause, evidence, outlook, remedy, prevention } = finding;
  const facts = evidence.map((fact) => h('li', null, plainText(fact)));
  return h(
    'details',
    { class: `finding ${severity}`, open, 'data-key': view && [id, node].filter(Boolean).join('.') },
    h(
      'summary',
      null,
      h('span', { class: 'badge' }, severity),
      ' ',
      h('h3', null, plainText(describeSubject(finding))),
      ' ',
      h('span', { class: 'quiet' }, plainText([rule, placeOf(subject)].filter(Boolean).join(' · '))),
      h('p', null, plainText(summary)),
    ),
    h(
      'dl',
      null,
      h(Field, { label: 'Cause' }, plainText(cause), facts.length > 0 && h('ul', { class: 'quiet' }, facts)),
      finding.victims && h(Field, { label: 'Victims' }, plainText(victimLines(finding).join('; '))),
      outlook !== undefined && h(Field, { label: 'Limit' }, plainText(outlook)),
      fixesOf(remedy).map((fix) => h(FixField, { ...fix, view })),
      h(Field, { label: 'Prevent' }, h(Advice, { text: prevention, view })),
      view && view.node === undefined && node !== undefined && h(Field, { label: 'Node' }, h(NodeName, { node, view })),
    ),
  );
}

function FixField({ label, text = '', code, language, view }: Fix & { view?: View }): ComponentChildren {
  const lines = code.map(plainText);
  // A block is copied whole, and commands are for running one at a time.
  const blocks = language === 'yaml' && lines.length > 0 ? [lines.join('\n')] : lines;
  return h(
    Field,
    { label },
    plainText(text),
    blocks.map((block) => h(Code, { text: block, language, view })),
  );
}
