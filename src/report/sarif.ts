import { posix } from 'node:path';
import type { Severity } from '../core/finding.ts';
import { toJson } from '../core/json.ts';
import { pathToBytes } from '../core/path-bytes.ts';
import type { Report, ReportedFinding } from '../core/report.ts';
import { rules } from '../leaks/index.ts';
import { checks } from '../lint/checks/index.ts';
import { plainText } from './plain-text.ts';
import { verdictOf } from './verdict.ts';
import { coverageRemark, headRemarks, resultRemark } from './wording/coverage.ts';
import { describeSubject, fixesOf, type Remark } from './wording/findings.ts';
import manifest from '../../package.json' with { type: 'json' };
import { victimLines } from './wording/victims.ts';

const SCHEMA = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';
const LEVELS: Record<Severity, string> = { critical: 'error', warning: 'warning', info: 'note' };
const TONE_LEVELS = { bad: 'error', caution: 'warning', good: 'note' };

export function renderSarif(report: Report): string {
  const { command, observedAt, verdict, coverage, findings, limits, accounts, sources, actions, freed } = report;
  const ruleIds = [...new Set([...coverage.rules.map(({ id }) => id), ...findings.map(({ rule }) => rule)])];
  const remarks = headRemarks(report, [resultRemark(report), coverageRemark(report)]);
  const run = {
    tool: { driver: { name: 'bilge', version: manifest.version, rules: ruleIds.map(describeRule) } },
    invocations: [
      {
        executionSuccessful: verdictOf(report).doubts.length === 0,
        toolExecutionNotifications: remarks.map(notification),
      },
    ],
    columnKind: 'utf16CodeUnits',
    results: findings.map((finding) => result(finding, ruleIds.indexOf(finding.rule))),
    properties: { command, observedAt, verdict, coverage, limits, accounts, sources, actions, freed },
  };
  return `${toJson({ $schema: SCHEMA, version: '2.1.0', runs: [run] }, 2)}\n`;
}

function describeRule(id: string): object {
  const title = [...rules, ...checks].find((rule) => rule.id === id)?.title;
  const description = message(title ?? id);
  return {
    id,
    shortDescription: description,
    fullDescription: description,
    help: title === undefined ? description : message(title, `For causes and remedies, run: bilge explain ${id}`),
    properties: { tags: ['kubernetes', 'reliability'] },
  };
}

function result(finding: ReportedFinding, ruleIndex: number): object {
  const { id, rule, severity, subject, summary, cause, evidence, held, outlook, remedy, prevention } = finding;
  const [fix] = fixesOf(remedy);
  return {
    ruleId: rule,
    ruleIndex,
    level: LEVELS[severity],
    // The escapes that a message needs would change a command, so commands are only in `properties`.
    message: message(
      `${describeSubject(finding)}: ${summary}`,
      `Cause: ${cause}`,
      ...evidence.map((fact) => `- ${fact}`),
      ...victimLines(finding).map((line) => `Victims: ${line}`),
      ...(outlook === undefined ? [] : [`Limit: ${outlook}`]),
      `Fix: ${fix?.text ?? ''}`,
      ...(remedy.lines ?? []),
      `Prevent: ${prevention}`,
    ),
    locations: [location(finding)],
    // GitHub matches alerts by `primaryLocationLineHash`, which its uploader works out only where there is a file.
    partialFingerprints: {
      'bilgeFinding/v1': id,
      primaryLocationLineHash: subject.file === undefined ? id : undefined,
    },
    properties: { subject, held, victims: finding.victims, remedy, staleSince: finding.staleSince },
  };
}

/** GitHub refuses a result with no file, so a live object gets a path made of its names. */
function location(finding: ReportedFinding): object {
  const { file, line = 1, column, kind, namespace, name } = finding.subject;
  const names = ['cluster', finding.node, namespace, kind, name].filter((part) => part !== undefined);
  const uri = file === undefined ? names.map(encodeSegment).join('/') : uriOf(file);
  return {
    physicalLocation: { artifactLocation: { uri }, region: { startLine: line, startColumn: column } },
    logicalLocations: [
      { name: plainText(name), fullyQualifiedName: plainText(describeSubject(finding)), kind: 'resource' },
    ],
  };
}

function uriOf(file: string): string {
  const path = posix.normalize(file).split('/').map(encodeSegment).join('/');
  return path.startsWith('/') ? `file://${path}` : path;
}

/** `encodeURIComponent` throws on a name that is not UTF-8. */
function encodeSegment(segment: string): string {
  return segment.replace(/[^\w.~-]/gu, (character) =>
    pathToBytes(character).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}

function notification({ label, text, tone }: Remark): object {
  return { level: tone ? TONE_LEVELS[tone] : 'note', message: message(`${label}: ${text}`) };
}

/** Even in SARIF's plain text, `[a](b)` is a link and `{0}` a placeholder. */
function message(...lines: string[]): { text: string } {
  return {
    text: lines
      .map(plainText)
      .join('\n')
      .replace(/[\\[\]]/g, '\\$&')
      .replace(/[{}]/g, '$&$&'),
  };
}
