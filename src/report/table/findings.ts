import type { Severity } from '../../model/finding.ts';
import { describeObject } from '../../model/object.ts';
import type { ReportedFinding, ReportedRemedy } from '../../model/report.ts';
import type { Layout, Style } from './layout.ts';

const SEVERITY_STYLES: Record<Severity, Style> = { critical: 'red', warning: 'yellow', info: 'cyan' };

export function findingLines(finding: ReportedFinding, layout: Layout): string[] {
  const { severity, rule, subject, node, summary, cause, evidence, outlook, remedy, prevention } = finding;
  const title = `${rule}  ${describeObject(subject)}${node === undefined ? '' : ` on ${node}`}`;
  const body = layout.indented();
  return [
    ...layout.hanging(`${severity.toUpperCase()}  `, title, SEVERITY_STYLES[severity]),
    ...(subject.file === undefined
      ? []
      : [
          `  ${layout.whole([subject.file, subject.line, subject.column].filter((part) => part !== undefined).join(':'), 'bold')}`,
        ]),
    ...body.hanging('', summary),
    ...body.field('Cause', cause),
    ...evidence.flatMap((fact) => body.hanging('         - ', fact, 'dim')),
    ...(outlook === undefined ? [] : body.field('Limit', outlook)),
    ...remedyLines(remedy, body),
    ...body.field('Prevent', prevention),
  ];
}

function remedyLines(
  { risk, summary, command, further, commands = [], lines = [] }: ReportedRemedy,
  layout: Layout,
): string[] {
  const remark = `${risk}: ${summary}`;
  return [
    ...(command === undefined ? layout.field('Fix', remark) : layout.command('Fix', command, remark)),
    ...lines.flatMap((line) => layout.command('', line)),
    ...(further ? layout.command('Or', further.command, `disruptive: also ${further.summary}`) : []),
    ...commands.flatMap((line, index) => layout.command(index === 0 && command !== undefined ? 'By hand' : '', line)),
  ];
}
