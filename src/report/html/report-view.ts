import { h, type ComponentChildren } from 'preact';
import { SEVERITIES, type Limit } from '../../model/finding.ts';
import type { Report } from '../../model/report.ts';
import { plainText } from '../plain-text.ts';
import { ownActions, totalRemarks } from '../wording/actions.ts';
import { caveatRemarks, coverageRemark, recordingRemarks, resultRemark } from '../wording/coverage.ts';
import { fleetGaps } from '../wording/fleet.ts';
import { rankLimits, wordLimit } from '../wording/limits.ts';
import { Actions, RecentActions } from './actions.ts';
import { Findings } from './findings.ts';
import { Limits } from './limits.ts';
import { nodeRows, Nodes, type NodeRow } from './nodes.ts';
import { Advice, Field } from './text.ts';
import type { View } from './view.ts';

/** The dashboard renders one report many times. */
const rankings = new WeakMap<Report, { ranked: Limit[]; rows: NodeRow[] }>();

export function ReportView({ report, view }: { report: Report; view?: View }): ComponentChildren {
  const { findings, actions, coverage } = report;
  const ranked = rankings.get(report)?.ranked ?? rankLimits(report);
  const rows = rankings.get(report)?.rows ?? (coverage.unreported ? nodeRows(report, ranked) : []);
  rankings.set(report, { ranked, rows });
  const own = ownActions(report);
  const limits = ranked.length > 0 && h(Limits, { report, ranked, view });
  const isPressing = ranked[0] !== undefined && wordLimit(ranked[0], report).isRunningOut;
  const limitsLead = isPressing && coverage.unreported !== undefined && view?.node === undefined;
  return h(
    'main',
    null,
    h(Overview, { report, view }),
    limitsLead && limits,
    findings.length > 0 && h(Findings, { findings, view }),
    !limitsLead && limits,
    rows.length > 0 && view?.node === undefined && h(Nodes, { report, rows, view }),
    own.length > 0 && h('section', null, h('h2', null, 'Actions'), h(Actions, { actions: own })),
    actions.length > own.length && h(RecentActions, { actions, view }),
  );
}

function Overview({ report, view }: { report: Report; view?: View }): ComponentChildren {
  const remarks = [
    ...recordingRemarks(report),
    coverageRemark(report),
    ...totalRemarks(report),
    ...caveatRemarks(report),
  ];
  return h(
    'header',
    { class: toneOf(report) },
    h(
      'p',
      { class: 'quiet' },
      plainText(view ? describeReading(report, view) : `bilge ${report.command} · ${report.observedAt}`),
    ),
    h('h1', null, resultRemark(report).text),
    h(
      'dl',
      null,
      remarks.map(({ label, text, tone }) =>
        h(Field, { label, tone }, label === 'Note' ? h(Advice, { text }) : plainText(text)),
      ),
    ),
  );
}

function describeReading({ observedAt, sources }: Report, { node }: View): string {
  const time = observedAt.replace('T', ' ').replace(/\.\d+Z$/, ' UTC');
  const isRelayed = sources.some(({ name }) => name === 'cluster-report');
  return `${node === undefined ? 'The fleet' : `Node ${node}`} at ${time}${isRelayed ? ", with the controller's report" : ''}`;
}

function toneOf(report: Report): string {
  const { findings, coverage } = report;
  const { rules, unreported = [] } = coverage;
  const worst = SEVERITIES.findLast((severity) => findings.some((finding) => finding.severity === severity));
  const isSure = rules.some(({ status }) => status === 'ran') && !rules.some(({ status }) => status === 'blind');
  const isWhole = unreported.length === 0 && fleetGaps(report).length === 0;
  return (
    worst ?? (isSure && isWhole && !ownActions(report).some(({ outcome }) => outcome === 'failed') ? 'good' : 'caution')
  );
}
