import { h, type ComponentChildren } from 'preact';
import type { Report } from '../../core/report.ts';
import { ownActions } from '../wording/actions.ts';
import { Accounts } from './accounts.ts';
import { Actions } from './actions.ts';
import { cleanUpsOf, cleanUpsSection, type CleanUp } from './clean-ups.ts';
import { findingsSection } from './findings.ts';
import { Header, type Shown } from './header.ts';
import { FirstLimit, healthySection, limitsSection } from './limits.ts';
import { isSearching, Sections, type Section } from './lists.ts';
import { nodeRows, nodesSection, type NodeRow } from './nodes.ts';
import { RANKS } from './search.ts';
import { standingsOf, type Standing } from './standing.ts';

interface Sorted {
  standings: Standing[];
  first?: Standing;
  atRisk: Standing[];
  healthy: Standing[];
  rows: NodeRow[];
  cleanUps: CleanUp[];
}

/** The dashboard renders one report many times. */
const sortings = new WeakMap<Report, Sorted>();

/** `fleet` lets a search on one node's page find the others. */
export function Overview({ fleet, ...shown }: Shown & { fleet?: Report }): ComponentChildren {
  const { report, view } = shown;
  const { standings, first, atRisk, healthy, rows, cleanUps } = sorted(report);
  const own = ownActions(report);
  const plain = (content: ComponentChildren): Section => ({ content, rank: RANKS.within });
  const sections = isSearching(view)
    ? [
        findingsSection(report.findings, view),
        limitsSection(standings, report, view),
        nodesSection(sorted(fleet ?? report).rows, fleet ?? report, view),
        cleanUpsSection(cleanUps, report, view),
      ]
    : [
        first && plain(h(FirstLimit, { standing: first, report, view })),
        findingsSection(report.findings, view),
        limitsSection(atRisk, report, view),
        healthySection(healthy, report, view),
        plain(!view && h(Accounts, { report })),
        view?.node === undefined ? nodesSection(rows, report, view) : undefined,
        plain(own.length > 0 && h('section', null, h('h2', null, 'Actions'), h(Actions, { actions: own }))),
        cleanUpsSection(cleanUps, report, view),
      ];
  const outlook = !first && healthy.length > 0 ? 'No limit that was read is near, or forecast to run out.' : undefined;
  return h(
    'main',
    null,
    h(Header, { ...shown, outlook, isAtRisk: first !== undefined }),
    h(Sections, { sections, view }),
  );
}

function sorted(report: Report): Sorted {
  const known = sortings.get(report);
  if (known) return known;
  const standings = standingsOf(report);
  const [first, ...atRisk] = standings.filter(({ state }) => state !== 'healthy');
  const healthy = standings.filter(({ state }) => state === 'healthy');
  const rows = report.coverage.unreported ? nodeRows(report, standings) : [];
  const sorting = { standings, first, atRisk, healthy, rows, cleanUps: cleanUpsOf(report) };
  sortings.set(report, sorting);
  return sorting;
}
