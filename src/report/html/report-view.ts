import { h, type ComponentChildren } from 'preact';
import { SEVERITIES } from '../../model/finding.ts';
import type { Report } from '../../model/report.ts';
import { plainText } from '../plain-text.ts';
import { totalRemarks } from '../wording/actions.ts';
import { caveatRemarks, coverageRemark, recordingRemarks, resultRemark } from '../wording/coverage.ts';
import { Actions } from './actions.ts';
import { Findings } from './findings.ts';
import { Limits } from './limits.ts';
import { Advice, Field } from './text.ts';

export function ReportView({ report }: { report: Report }): ComponentChildren {
  const { findings, limits, actions } = report;
  return h(
    'main',
    null,
    h(Overview, { report }),
    findings.length > 0 && h('section', null, h('h2', null, 'Findings'), h(Findings, { findings })),
    limits.length > 0 && h('section', null, h('h2', null, 'Limits'), h(Limits, { report })),
    actions.length > 0 && h('section', null, h('h2', null, 'Actions'), h(Actions, { actions })),
  );
}

function Overview({ report }: { report: Report }): ComponentChildren {
  const remarks = [
    ...recordingRemarks(report),
    coverageRemark(report),
    ...totalRemarks(report),
    ...caveatRemarks(report),
  ];
  return h(
    'header',
    { class: toneOf(report) },
    h('p', { class: 'quiet' }, plainText(`bilge ${report.command} · ${report.observedAt}`)),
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

function toneOf({ findings, actions, coverage: { rules } }: Report): string {
  const worst = SEVERITIES.findLast((severity) => findings.some((finding) => finding.severity === severity));
  const isSure = rules.some(({ status }) => status === 'ran') && !rules.some(({ status }) => status === 'blind');
  return worst ?? (isSure && !actions.some(({ outcome }) => outcome === 'failed') ? 'good' : 'caution');
}
