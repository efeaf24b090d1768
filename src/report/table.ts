import type { Report } from '../model/report.ts';
import { actionLines, totalLines } from './table/actions.ts';
import { coverageLines, gapLines } from './table/coverage.ts';
import { findingLines } from './table/findings.ts';
import { createLayout } from './table/layout.ts';
import { limitLines } from './table/limits.ts';
import type { Terminal } from './terminal.ts';

export function renderTable(report: Report, terminal: Terminal): string {
  const layout = createLayout(terminal);
  const { recording, observedAt, findings, notes } = report;
  const sections = [
    recording === undefined
      ? []
      : layout.hanging('RECORDING  ', `Not a live cluster: ${recording} (read ${observedAt})`, 'yellow'),
    ...findings.map((finding) => findingLines(finding, layout)),
    limitLines(report, layout),
    actionLines(report, layout),
    [
      ...totalLines(report, layout),
      ...notes.flatMap((note) => layout.field('Note', note, 'yellow')),
      ...gapLines(report, layout),
      ...coverageLines(report, layout),
    ],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');
}
