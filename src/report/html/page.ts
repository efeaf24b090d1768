import { createHash } from 'node:crypto';
import { h, type ComponentChildren } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { formatDuration } from '../../core/duration.ts';
import type { Limit } from '../../core/finding.ts';
import type { Report } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { verdictOf } from '../verdict.ts';
import { ownActions } from '../wording/actions.ts';
import { coverageRemark, headRemarks } from '../wording/coverage.ts';
import { rankLimits, wordLimit } from '../wording/limits.ts';
import { Accounts } from './accounts.ts';
import { Actions, RecentActions } from './actions.ts';
import { Findings } from './findings.ts';
import { Limits } from './limits.ts';
import { nodeRows, Nodes, type NodeRow } from './nodes.ts';
import { STYLESHEET } from './stylesheet.ts';
import { Advice, Field, type View } from './view.ts';

interface Props {
  report: Report;
  view?: View;
  /** A newer reading has failed, or has yet to arrive. */
  isOutdated?: boolean;
}

/** It allows the page's own stylesheet and nothing else. */
export const POLICY = `default-src 'none'; style-src ${hashSource(STYLESHEET)}; base-uri 'none'`;

/** The dashboard renders one report many times. */
const rankings = new WeakMap<Report, { ranked: Limit[]; rows: NodeRow[] }>();

export function hashSource(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

export function renderPage(title: (string | undefined)[], head: ComponentChildren, body: ComponentChildren): string {
  const page = h(
    'html',
    { lang: 'en' },
    h(
      'head',
      null,
      h('meta', { charset: 'utf-8' }),
      head,
      h('meta', { name: 'viewport', content: 'width=device-width, initial-scale=1' }),
      h('title', null, plainText(title.filter(Boolean).join(' · '))),
      h('style', { dangerouslySetInnerHTML: { __html: STYLESHEET } }),
    ),
    h('body', null, body),
  );
  return `<!doctype html>\n${renderToString(page)}\n`;
}

export function renderHtml(report: Report): string {
  return renderPage(
    [`bilge ${report.command}`, report.coverage.context ?? report.coverage.node, report.observedAt],
    h('meta', { 'http-equiv': 'Content-Security-Policy', content: `${POLICY}; form-action 'none'` }),
    h(ReportView, { report }),
  );
}

export function ReportView({ report, view, isOutdated }: Props): ComponentChildren {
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
    h(Overview, { report, view, isOutdated }),
    limitsLead && limits,
    findings.length > 0 && h(Findings, { findings, view }),
    !limitsLead && limits,
    !view && h(Accounts, { report }),
    rows.length > 0 && view?.node === undefined && h(Nodes, { report, rows, view }),
    own.length > 0 && h('section', null, h('h2', null, 'Actions'), h(Actions, { actions: own })),
    actions.length > own.length && h(RecentActions, { report, view }),
  );
}

function Overview({ report, view, isOutdated }: Props): ComponentChildren {
  const { tone, summary } = verdictOf(report);
  const remarks = headRemarks(report, [coverageRemark(report)]);
  return h(
    'header',
    { class: isOutdated && tone === 'good' ? 'caution' : tone },
    h(
      'p',
      { class: 'quiet' },
      plainText(view ? describeReading(report, view) : `bilge ${report.command} · ${report.observedAt}`),
    ),
    h('h1', null, isOutdated && 'When last read: ', summary),
    h(
      'dl',
      null,
      remarks.map(({ label, text, tone }) =>
        h(Field, { label, tone }, label === 'Note' ? h(Advice, { text }) : plainText(text)),
      ),
    ),
  );
}

function describeReading({ observedAt, coverage: { controllerAt } }: Report, { node }: View): string {
  const toSecond = (time: string): string => time.replace('T', ' ').replace(/\.\d+Z$/, ' UTC');
  const reading = `${node === undefined ? 'The fleet' : `Node ${node}`} at ${toSecond(observedAt)}`;
  if (controllerAt === undefined) return reading;
  const age = formatDuration(Math.max(0, Date.parse(observedAt) - Date.parse(controllerAt)));
  return `${reading}; the cluster's rules are from the controller's report of ${toSecond(controllerAt)}, ${age} before`;
}
