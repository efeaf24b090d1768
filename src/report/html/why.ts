// The dashboard's page for `bilge why`: the top holders that the agents have published, by node.
import { h, type ComponentChildren } from 'preact';
import type { Account, Holding } from '../../core/account.ts';
import { groupBy } from '../../core/collections.ts';
import { counted } from '../../core/prose.ts';
import type { Report } from '../../core/report.ts';
import { describeHolder, formatIn, nameHolder, nearnessOf, topHolderOf } from '../../evidence/accounts/blame.ts';
import { plainText } from '../plain-text.ts';
import { growthOf, headOf, percentOf } from '../wording/accounts.ts';
import { fleetRemarks } from '../wording/fleet.ts';
import { Accounts } from './accounts.ts';
import { Remarks } from './header.ts';
import { matching, sectionOf, Sections, type Section } from './lists.ts';
import { Gauge, NodeName } from './parts.ts';
import type { View } from './view.ts';
import { WhyCommand } from './why-command.ts';

type OfNode = [node: string, accounts: Account[]];

const MOST_LINES = 3;

const byNode = new WeakMap<Report, OfNode[]>();

export function WhyView({ report, view }: { report: Report; view: View }): ComponentChildren {
  const nodes = byNode.get(report) ?? nodesOf(report);
  byNode.set(report, nodes);
  const { node } = view;
  const where = node === undefined ? `on ${counted(nodes.length, 'node')}` : `on ${node}`;
  const none = `No agent has published ${node === undefined ? "its node's holders" : `the holders on ${node}`}`;
  const section = node === undefined ? fleetSection(nodes, report, view) : nodeSection(nodes[0]?.[1], report, view);
  return h(
    'main',
    null,
    h(
      'header',
      { class: nodes.length > 0 ? 'info' : 'caution' },
      h('h1', null, nodes.length > 0 ? `Who holds what ${where}` : none),
      h(
        'p',
        { class: 'quiet' },
        'Agents keep the top holders of memory, PIDs, and each disk that is over half full or filling.',
      ),
      h(Remarks, { remarks: fleetRemarks(report.coverage), view }),
      nodes.length === 0 && h(WhyCommand, { node, view }),
    ),
    h(Sections, { sections: [section], view }),
  );
}

/** The nearest to a limit first, both among the nodes and on each. */
function nodesOf({ accounts = [] }: Report): OfNode[] {
  return [
    ...groupBy(
      accounts.toSorted((a, b) => nearnessOf(b) - nearnessOf(a)),
      ({ node = '' }) => node,
    ),
  ];
}

function fleetSection(all: OfNode[], report: Report, view: View): Section | undefined {
  const draw = ([node, accounts]: OfNode, place?: number): ComponentChildren =>
    h(
      'li',
      { 'data-key': node },
      h('h3', null, h(NodeName, { node, view })),
      accounts.slice(0, place === undefined ? Infinity : MOST_LINES).map((account) => h(Line, { account, report })),
      // A search for a workload finds every node on which it holds something, if not the most.
      place === undefined && accounts.flatMap(({ holders }) => holders.map((holder) => ` ${describeHolder(holder)}`)),
      h(WhyCommand, { resource: accounts[0]?.resource, node, view }),
    );
  return sectionOf({ list: 'nodes', all, view, draw, namesOf: ([node]) => [node] }, (cards, footer) => [
    h('ul', { class: 'gauges wide' }, cards),
    footer,
  ]);
}

function Line({ account, report }: { account: Account; report: Report }): ComponentChildren {
  const { title, isNear } = headOf({ ...account, node: undefined, signals: undefined }, report);
  const top = topHolderOf(account)?.holder;
  const share = (holder: Holding): string =>
    [formatIn(account, holder.amount), growthOf(account, holder.perHour)].filter(Boolean).join(', ');
  return h(
    'div',
    { class: `line ${isNear ? 'bad' : 'good'}` },
    h(
      'p',
      null,
      plainText(title),
      ' ',
      h('span', { class: 'quiet' }, `${percentOf(account.used, account.limit)} used`),
    ),
    h(Gauge, { share: account.used / account.limit || 0 }),
    top && h('p', null, h('strong', null, plainText(nameHolder(top))), ' ', h('span', { class: 'quiet' }, share(top))),
  );
}

function nodeSection(all: Account[] | undefined = [], report: Report, view: View): Section | undefined {
  const drawAll = (accounts: Account[]): ComponentChildren => h(Accounts, { report: { ...report, accounts }, view });
  const draw = (account: Account): ComponentChildren => drawAll([account]);
  const { found, rank } = matching({ all, view, draw, namesOf: ({ resource, name }) => [resource, name] });
  return found.length > 0 ? { rank, content: drawAll(found) } : undefined;
}
