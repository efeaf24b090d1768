// Workflow commands of GitHub Actions, which become annotations on a run and on a pull request's lines.
import { posix } from 'node:path';
import { isAtLeast } from '../core/finding.ts';
import type { Report } from '../core/report.ts';
import { plainText } from './plain-text.ts';
import { verdictOf } from './verdict.ts';
import { describeSubject } from './wording/findings.ts';
import { findingLines, resultLines } from './wording/lines.ts';

type Level = 'error' | 'warning' | 'notice';

interface Properties {
  file?: string;
  line?: number;
  column?: number;
  title: string;
}

export function renderGithub(report: Report): string {
  const { findings, sources, command } = report;
  const { status, failOn } = verdictOf(report);
  const faults = sources.filter(({ line }) => line !== undefined);
  // GitHub shows ten of each level for a step, so all that is not about a line goes into one, and that comes first.
  return [
    annotation(status === 'clean' ? 'notice' : 'error', { title: `bilge ${command}` }, resultLines(report)),
    ...findings.map((finding) => {
      const { rule, severity, subject } = finding;
      const level = isAtLeast(severity, failOn) ? 'error' : severity === 'info' ? 'notice' : 'warning';
      return annotation(level, { ...subject, title: `${rule}: ${describeSubject(finding)}` }, findingLines(finding));
    }),
    ...faults.map(({ name, line, column, detail = '' }) =>
      annotation('error', { file: name, line, column, title: 'Could not be read' }, [detail]),
    ),
  ].join('');
}

function annotation(level: Level, { file, line, column, title }: Properties, lines: string[]): string {
  const place = file === undefined || file === 'stdin' ? {} : { file: posix.normalize(file), line, col: column };
  const properties = Object.entries({ ...place, title }).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${escaped(String(value), /[%:,]/g)}`,
  );
  return `::${level} ${properties.join()}::${lines.map((each) => escaped(each, /%/g)).join('%0A')}\n`;
}

function escaped(text: string, special: RegExp): string {
  return plainText(text).replace(special, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);
}
