// For the formats that have only lines of text to put things in.
import type { Report, ReportedFinding } from '../../core/report.ts';
import { wordAccounts } from './accounts.ts';
import { actionRows } from './actions.ts';
import { coverageRemark, headRemarks, resultRemark } from './coverage.ts';
import { describeSubject, fixesOf, placeOf } from './findings.ts';
import { victimLines } from './victims.ts';

export function findingLines(finding: ReportedFinding): string[] {
  const { subject, summary, cause, evidence, outlook, remedy, prevention } = finding;
  const place = placeOf(subject);
  return [
    `${describeSubject(finding)}${place === undefined ? '' : ` in ${place}`}: ${summary}`,
    `Cause: ${cause}`,
    ...evidence.map((fact) => `- ${fact}`),
    ...victimLines(finding).map((line) => `Victims: ${line}`),
    ...(outlook === undefined ? [] : [`Limit: ${outlook}`]),
    ...fixesOf(remedy).flatMap(({ label, text, code }) => [
      ...(label === '' ? [] : [text === undefined ? `${label}:` : `${label}: ${text}`]),
      ...code,
    ]),
    `Prevent: ${prevention}`,
  ];
}

/** All of a report but its findings and limits. */
export function resultLines(report: Report): string[] {
  const remarks = headRemarks(report, [resultRemark(report), coverageRemark(report)]);
  return [
    ...remarks.map(({ label, text }) => `${label}: ${text}`),
    ...wordAccounts(report).shown.flatMap(({ title, usage, rows }) => [
      `${title}: ${usage}`,
      ...rows.map(({ amount, share, name }) => `- ${amount} ${share} ${name}`),
    ]),
    ...actionRows(report.actions).map(({ outcome, title, details }) => [`${outcome}: ${title}`, ...details].join('; ')),
  ];
}
