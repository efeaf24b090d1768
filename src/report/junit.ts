// JUnit's XML, as Jenkins, GitLab and Azure Pipelines read it. It has a failure or an error if and only if the run does.
import { isAtLeast } from '../core/finding.ts';
import type { Report } from '../core/report.ts';
import { plainText } from './plain-text.ts';
import { verdictOf } from './verdict.ts';
import { describeSubject } from './wording/findings.ts';
import { findingLines, resultLines } from './wording/lines.ts';

interface Case {
  classname: string;
  name: string;
  file?: string;
  line?: number;
  /** Unset if it passed. */
  result?: { tag: 'failure' | 'error' | 'skipped'; message: string; type?: string };
  lines?: string[];
}

export function renderJunit(report: Report): string {
  const cases = casesOf(report);
  const count = (tag: string): number => cases.filter(({ result }) => result?.tag === tag).length;
  const totals = {
    name: `bilge ${report.command}`,
    tests: cases.length,
    failures: count('failure'),
    errors: count('error'),
  };
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes(totals)}>`,
    `  <testsuite${attributes({ ...totals, skipped: count('skipped'), time: 0, timestamp: report.observedAt.slice(0, 19) })}>`,
    ...cases.map(testCase),
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n');
}

function casesOf(report: Report): Case[] {
  const { findings, coverage } = report;
  const { status, failOn, summary } = verdictOf(report);
  const found = findings.map((finding): Case => {
    const { id, rule, severity, subject } = finding;
    const message = finding.summary;
    return {
      classname: rule,
      // Servers follow a test by its name, which must be unique and outlast a move of its line.
      name: `${describeSubject(finding)} [${id}]`,
      file: subject.file,
      line: subject.line,
      result: isAtLeast(severity, failOn) ? { tag: 'failure', message, type: severity } : { tag: 'skipped', message },
      lines: findingLines(finding),
    };
  });
  const quiet = coverage.rules
    .filter(({ id }) => !findings.some(({ rule }) => rule === id))
    .map(({ id, status: ran }): Case => {
      const result = ran === 'ran' ? undefined : { tag: 'skipped' as const, message: 'it did not run' };
      return { classname: id, name: 'finds nothing', result };
    });
  const hasFailure = found.some(({ result }) => result?.tag === 'failure');
  const tag = status === 'unknown' ? 'error' : status === 'found' && !hasFailure ? 'failure' : undefined;
  const whole: Case = {
    classname: 'bilge',
    name: 'result',
    result: tag && { tag, message: summary, type: status },
    lines: resultLines(report),
  };
  return [...found, ...quiet, whole];
}

function testCase({ result, lines = [], ...names }: Case): string {
  const text = lines.map(escaped).join('&#10;');
  const own = result && attributes({ message: result.message, type: result.type });
  const body = result
    ? `<${result.tag}${own ?? ''}>${text}</${result.tag}>`
    : text && `<system-out>${text}</system-out>`;
  return `    <testcase${attributes({ ...names, time: 0 })}>${body}</testcase>`;
}

function attributes(values: Record<string, string | number | undefined>): string {
  return Object.entries(values)
    .map(([name, value]) => (value === undefined ? '' : ` ${name}="${escaped(String(value))}"`))
    .join('');
}

/** XML has no way to write the last two characters. */
function escaped(text: string): string {
  return plainText(text)
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/[\ufffe\uffff]/g, '\ufffd');
}
