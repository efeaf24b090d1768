import type { Subject } from '../../core/finding.ts';
import { describeObject } from '../../core/object.ts';
import type { ReportedFinding, ReportedRemedy } from '../../core/report.ts';
import { isoTime } from '../../core/time.ts';

/** One way to fix a finding. `code` is to be copied, so no format may wrap it. */
export interface Fix {
  label: string;
  text?: string;
  code: string[];
  language: 'sh' | 'yaml';
}

export function describeSubject({ subject, node, staleSince }: ReportedFinding): string {
  const age = staleSince === undefined ? '' : ` (stale since ${describeTime(staleSince)})`;
  return `${describeObject(subject)}${node === undefined ? '' : ` on ${node}`}${age}`;
}

/** "jobs.yaml:12:3", which editors and terminals follow. */
export function placeOf({ file, line, column }: Subject): string | undefined {
  return file === undefined ? undefined : [file, line, column].filter((part) => part !== undefined).join(':');
}

export function fixesOf({ risk, summary, command, further, commands = [], lines = [] }: ReportedRemedy): Fix[] {
  const text = `${risk}: ${summary}`;
  const fixes: Fix[] = [
    command === undefined
      ? { label: 'Fix', text, code: lines, language: 'yaml' }
      : { label: 'Fix', text, code: [command], language: 'sh' },
  ];
  if (further)
    fixes.push({ label: 'Or', text: `disruptive: also ${further.summary}`, code: [further.command], language: 'sh' });
  if (command !== undefined && lines.length > 0) fixes.push({ label: 'Add', code: lines, language: 'yaml' });
  if (commands.length > 0)
    fixes.push({ label: command === undefined ? '' : 'By hand', code: commands, language: 'sh' });
  return fixes;
}

/** A labelled line of a report. Like all wording, its text is raw: each format escapes it in its own way. */
export interface Remark {
  label: string;
  text: string;
  tone?: 'good' | 'caution' | 'bad';
}

/** Follows a count of what a format left out. */
export const JSON_HAS_ALL = '; -o json has all';

/** "2026-03-01 14:05 UTC" */
export function describeTime(time: string): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? time : `${isoTime(date.getTime()).slice(0, 16).replace('T', ' ')} UTC`;
}
