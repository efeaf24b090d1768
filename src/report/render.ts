import { toJson } from '../core/json.ts';
import type { Report } from '../core/report.ts';
import type { Format } from './formats.ts';
import { renderTable, type Terminal } from './table.ts';

/** The whole output, with its final newline. */
export async function render(report: Report, format: Format, terminal: Terminal): Promise<string> {
  switch (format) {
    case 'table':
      return renderTable(report, terminal);
    case 'json':
      return `${toJson(report, 2)}\n`;
    case 'yaml':
      return (await import('./yaml.ts')).renderYaml(report);
    case 'markdown':
      return (await import('./markdown.ts')).renderMarkdown(report);
    case 'html':
      return (await import('./html/page.ts')).renderHtml(report);
    case 'sarif':
      return (await import('./sarif.ts')).renderSarif(report);
    case 'junit':
      return (await import('./junit.ts')).renderJunit(report);
    case 'github':
      return (await import('./github.ts')).renderGithub(report);
    case 'prometheus':
      return (await import('./prometheus.ts')).renderPrometheus(report);
  }
}
