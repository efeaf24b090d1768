import type { Report } from '../model/report.ts';
import { renderJson } from './json.ts';
import { renderTable } from './table.ts';
import type { Terminal } from './terminal.ts';

export const FORMATS = ['table', 'json', 'yaml'] as const;
export type Format = (typeof FORMATS)[number];

/** The whole output, with its final newline. */
export async function render(report: Report, format: Format, terminal: Terminal): Promise<string> {
  switch (format) {
    case 'table':
      return renderTable(report, terminal);
    case 'json':
      return renderJson(report);
    case 'yaml':
      return (await import('./yaml.ts')).renderYaml(report);
  }
}
