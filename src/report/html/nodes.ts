import { h, type ComponentChildren } from 'preact';
import { SEVERITIES, type Severity } from '../../core/finding.ts';
import { NODE_TYPE_WORDS, type NodeType } from '../../core/node-type.ts';
import type { Report, Unreported } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { describeTime } from '../wording/findings.ts';
import { nounOf } from '../wording/limit-names.ts';
import { shareOf } from '../wording/limits.ts';
import { percentOf } from './limits.ts';
import { sectionOf, type Section } from './lists.ts';
import { Gauge, NodeName, Row, Table } from './parts.ts';
import { whenOf, type Standing } from './standing.ts';
import type { View } from './view.ts';

export interface NodeRow {
  node: string;
  status: Unreported['status'] | 'current' | 'blind';
  nodeType?: NodeType;
  since?: string;
  severities: Severity[];
  nearest?: Standing;
}

const STATUS_TONES = {
  current: 'quiet',
  blind: 'bad',
  stale: 'bad',
  missing: 'bad',
  joining: 'caution',
  untargeted: 'quiet',
};

/** Those that run out first, then those with findings, then those that were not seen, then the fullest. */
export function nodeRows({ coverage, findings }: Report, standings: Standing[]): NodeRow[] {
  const rows = new Map<string, NodeRow>();
  const rowOf = (node: string): NodeRow => {
    const row = rows.get(node) ?? { node, status: 'current', severities: [] };
    rows.set(node, row);
    return row;
  };
  for (const each of standings) if (each.limit.node !== undefined) rowOf(each.limit.node).nearest ??= each;
  for (const { node, severity } of findings) if (node !== undefined) rowOf(node).severities.push(severity);
  for (const node of coverage.rules.flatMap(({ blindOn = [] }) => blindOn)) rowOf(node).status = 'blind';
  for (const each of coverage.unreported ?? []) Object.assign(rowOf(each.node), each);
  const concernOf = ({ nearest, severities, status }: NodeRow): number =>
    [
      ['out', 'short', 'dated'].includes(nearest?.state ?? ''),
      severities.includes('critical'),
      STATUS_TONES[status] === 'bad',
      severities.length > 0,
      status === 'joining',
      true,
    ].indexOf(true);
  return [...rows.values()].sort((a, b) => concernOf(a) - concernOf(b));
}

export function nodesSection(all: NodeRow[], report: Report, view?: View): Section | undefined {
  const draw = ({ node, status, nodeType, since, severities, nearest }: NodeRow): ComponentChildren => {
    const when = nearest && whenOf(nearest, report);
    const cells = [
      h('strong', null, h(NodeName, { node, view })),
      h(
        'span',
        { class: `toned ${STATUS_TONES[status]}` },
        since === undefined ? status : `${status} since ${describeTime(since)}`,
        nodeType && `: ${NODE_TYPE_WORDS[nodeType]}`,
      ),
      SEVERITIES.toReversed().map((severity) => {
        const count = severities.filter((each) => each === severity).length;
        return count > 0 && [h('span', { class: `badge ${severity}` }, `${count} ${severity}`), ' '];
      }),
      nearest &&
        h(
          'div',
          { class: `nearest ${nearest.tone}` },
          h(Gauge, { share: shareOf(nearest.limit) }),
          h(
            'span',
            null,
            plainText(`${nounOf(nearest.limit)} ${percentOf(nearest.limit)}`),
            when && [', ', h('span', { class: 'toned' }, when)],
          ),
        ),
    ];
    return h(Row, { cells });
  };
  return sectionOf({ list: 'nodes', all, view, draw, namesOf: ({ node }) => [node] }, (rows, footer) => [
    h('h2', null, 'Nodes'),
    h(Table, { headings: ['Node', 'Report', 'Findings', 'Nearest limit'], rows }),
    footer,
  ]);
}
