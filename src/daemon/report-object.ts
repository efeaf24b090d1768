// Cuts a report down to an object that is safe to keep one of for every node.
import type { Account, Holding } from '../core/account.ts';
import type { Limit, Severity } from '../core/finding.ts';
import type { Report, ReportedFinding } from '../core/report.ts';
import { folded, nearnessOf } from '../evidence/accounts/blame.ts';
import { RENEWAL_MS, type ReportObject, type ReportSummary } from '../report/objects.ts';
import { shareOf } from '../report/wording/limits.ts';
import { actionsWithin, MOST_ACTIONS } from './recent-actions.ts';
import { firstVictims } from '../report/wording/victims.ts';

export type ReportContent = Pick<ReportObject, 'summary' | 'staleAfterSeconds' | 'report'>;

/** 5,000 nodes at their fullest take a twelfth of etcd's usual quota. */
export const MOST_BYTES = { NodeReport: 32 * 1024, ClusterReport: 256 * 1024 };
const MOST_LIMITS = { NodeReport: 20, ClusterReport: 60 };
const LONGEST_TEXT = 500;
const MOST_LINES = 8;
const MOST_HOLDERS = 4;

/** Such limits come and go with pods. */
export function isOfOnePod({ name }: Limit): boolean {
  return name.startsWith('pids/');
}

export function contentOf(
  kind: ReportObject['kind'],
  whole: Report,
  { mode, intervalMs }: { mode: ReportSummary['mode']; intervalMs: number },
): ReportContent {
  const limits = whole.limits.toSorted(byUrgency).slice(0, MOST_LIMITS[kind]);
  const [first] = limits;
  const count = (wanted: Severity): number => whole.findings.filter(({ severity }) => severity === wanted).length;
  const summary = {
    mode,
    critical: count('critical'),
    warning: count('warning'),
    info: count('info'),
    blind: whole.coverage.rules.filter(({ status, faults }) => status === 'blind' || faults).length,
    firstLimit: first?.exhaustedAt && first.name,
    exhaustedAt: first?.exhaustedAt,
  };
  const report: Report = {
    ...whole,
    findings: [],
    limits: limits.map((limit) => ({ ...limit, detail: short(limit.detail), topHolder: short(limit.topHolder) })),
    accounts: whole.accounts?.toSorted((a, b) => nearnessOf(b) - nearnessOf(a)).map(shortAccount),
    sources: whole.sources
      .filter(({ status, detail }) => status === 'failed' || (status === 'ok' && detail))
      .map((source) => ({ ...source, detail: short(source.detail) })),
    actions: actionsWithin(
      whole.actions.map((action) => ({
        ...action,
        target: short(action.target),
        about: short(action.about),
        detail: short(action.detail),
        reason: short(action.reason),
        remains: short(action.remains),
      })),
      MOST_BYTES[kind] / 4,
      MOST_ACTIONS[kind === 'NodeReport' ? 'agent' : 'controller'],
    ),
    notes: whole.notes.slice(0, MOST_LINES).map((note) => short(note)),
  };
  return {
    summary,
    // Two heartbeats may be missed.
    staleAfterSeconds: Math.ceil((3 * Math.max(RENEWAL_MS[kind], intervalMs)) / 1000),
    report: filled(report, whole.findings, MOST_BYTES[kind]),
  };
}

/** Findings come first, the most severe of them: limits give way once all else takes five eighths of the room. */
function filled(report: Report, findings: ReportedFinding[], mostBytes: number): Report {
  while (sizeOf(report.sources) > mostBytes / 8) report.sources.shift();
  while (sizeOf(report.accounts) > mostBytes / 4) report.accounts?.pop();
  while (sizeOf(report) > (mostBytes * 5) / 8 && report.limits.length > 0) report.limits.pop();
  let room = mostBytes - 1024 - sizeOf(report);
  for (const whole of findings) {
    const finding = shortFinding(whole);
    room -= sizeOf(finding) + 1;
    if (room < 0) break;
    report.findings.push(finding);
  }
  const omitted = findings.length - report.findings.length;
  return { ...report, coverage: { ...report.coverage, omitted: omitted > 0 ? omitted : undefined } };
}

/** Its top holders, and of each only the way down to where most of it lies. The books still balance. */
function shortAccount(account: Account): Account {
  const cut = (holders: Holding[], depth: number): Holding[] =>
    folded(holders, depth === 0 ? MOST_HOLDERS : 1).map(({ subject, parts, ...holder }) => ({
      ...holder,
      subject: { kind: subject.kind, namespace: subject.namespace, name: short(subject.name) },
      what: short(holder.what),
      bound: depth === 0 ? holder.bound : undefined,
      parts: parts && depth < 2 && holder.amount >= account.used / 10 ? cut(parts, depth + 1) : undefined,
    }));
  return { ...account, holders: cut(account.holders, 0), detail: undefined };
}

function shortFinding(finding: ReportedFinding): ReportedFinding {
  const { summary, cause, evidence, remedy, labels, causes, causedBy } = finding;
  // Half a command, or half of a list of them, could do harm. `--node` prints them whole.
  const unlessLong = <Value>(value: Value): Value | undefined => (sizeOf(value) > 4 * LONGEST_TEXT ? undefined : value);
  return {
    ...finding,
    summary: short(summary),
    cause: short(cause),
    evidence: evidence.slice(0, MOST_LINES).map((line) => short(line)),
    ...firstVictims(finding, MOST_LINES),
    remedy: { ...remedy, summary: short(remedy.summary), commands: unlessLong(remedy.commands) },
    labels: unlessLong(labels),
    causes: causes?.slice(0, MOST_LINES),
    causedBy: causedBy?.slice(0, MOST_LINES),
  };
}

function short<Text extends string | undefined>(text: Text): Text {
  return text !== undefined && text.length > LONGEST_TEXT ? (`${text.slice(0, LONGEST_TEXT - 1)}…` as Text) : text;
}

function sizeOf(value: unknown): number {
  return value === undefined ? 0 : Buffer.byteLength(JSON.stringify(value));
}

function byUrgency(a: Limit, b: Limit): number {
  const time = ({ exhaustedAt }: Limit): number => (exhaustedAt ? Date.parse(exhaustedAt) : Number.MAX_SAFE_INTEGER);
  return time(a) - time(b) || shareOf(b) - shareOf(a);
}
