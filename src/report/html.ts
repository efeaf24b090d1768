import { createHash } from 'node:crypto';
import { h } from 'preact';
import { renderToString } from 'preact-render-to-string';
import type { Report } from '../model/report.ts';
import { ReportView } from './html/report-view.ts';
import { STYLESHEET } from './html/stylesheet.ts';
import { plainText } from './plain-text.ts';

export function renderHtml(report: Report): string {
  const styleHash = createHash('sha256').update(STYLESHEET).digest('base64');
  const policy = `default-src 'none'; style-src 'sha256-${styleHash}'; base-uri 'none'; form-action 'none'`;
  const title = [`bilge ${report.command}`, report.coverage.context ?? report.coverage.node, report.observedAt];
  const page = h(
    'html',
    { lang: 'en' },
    h(
      'head',
      null,
      h('meta', { charset: 'utf-8' }),
      h('meta', { 'http-equiv': 'Content-Security-Policy', content: policy }),
      h('meta', { name: 'viewport', content: 'width=device-width, initial-scale=1' }),
      h('title', null, plainText(title.filter(Boolean).join(' · '))),
      h('style', { dangerouslySetInnerHTML: { __html: STYLESHEET } }),
    ),
    h('body', null, h(ReportView, { report })),
  );
  return `<!doctype html>\n${renderToString(page)}\n`;
}
