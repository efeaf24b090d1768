import { createHash } from 'node:crypto';
import { h, type ComponentChildren } from 'preact';
import { renderToString } from 'preact-render-to-string';
import type { Report } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { Overview } from './overview.ts';
import { STYLESHEET } from './stylesheet.ts';

/** It allows the page's own stylesheet and nothing else. */
export const POLICY = `default-src 'none'; style-src ${hashSource(STYLESHEET)}; base-uri 'none'`;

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
    h(Overview, { report }),
  );
}
