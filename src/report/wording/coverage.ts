import { groupBy } from '../../core/collections.ts';
import { describeNamespaces } from '../../core/namespaces.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import type { Coverage, Report, SourceStatus } from '../../core/report.ts';
import { verdictOf } from '../verdict.ts';
import { totalRemarks } from './actions.ts';
import type { Remark } from './findings.ts';
import { fleetRemarks } from './fleet.ts';
import { describeRecords, isAboutActions } from './history.ts';

/** What stands at the head of a document. `lead` is what its format says of the result and the coverage. */
export function headRemarks(report: Report, lead: Remark[]): Remark[] {
  return [...recordingRemarks(report), ...lead, ...totalRemarks(report), ...caveatRemarks(report)];
}

export function recordingRemarks({ recording, observedAt }: Report): Remark[] {
  if (recording === undefined) return [];
  return [{ label: 'Recording', text: `Not a live cluster: ${recording} (read ${observedAt})`, tone: 'caution' }];
}

/** The notes, what could not be seen, and which rules that weakened. */
export function caveatRemarks({ notes, sources, coverage }: Report): Remark[] {
  const failed = sources.filter(({ status }) => status === 'failed');
  const partial = sources.filter(({ status, detail }) => status === 'ok' && detail !== undefined);
  return [
    ...notes.map((text): Remark => ({ label: 'Note', text, tone: 'caution' })),
    ...fleetRemarks(coverage),
    ...byDetail(failed).map((text): Remark => ({ label: 'Unread', text, tone: 'bad' })),
    ...byDetail(partial).map((text): Remark => ({ label: 'Partial', text, tone: 'caution' })),
    ...coverage.rules.flatMap(({ id, status, lacks = [] }): Remark[] => {
      const missing = listed(lacks, Infinity);
      if (status === 'blind') return [{ label: 'Blind', text: `${id} did not run: it needs ${missing}`, tone: 'bad' }];
      if (status === 'skipped') return [{ label: 'Not run', text: `${id}: it needs ${missing}`, tone: 'caution' }];
      if (status === 'idle' || lacks.length === 0) return [];
      return [{ label: 'Partial', text: `${id} ran without ${missing}`, tone: 'caution' }];
    }),
    ...idleRemarks(coverage, sources),
  ];
}

export function coverageRemark(report: Report): Remark {
  const { coverage, command } = report;
  if (isAboutActions(report)) return { label: 'Covered', text: describeRecords(report) };
  if (command === 'why')
    return { label: 'Covered', text: `${describeOrigin(coverage)}; no rule ran, and bilge scan runs them` };
  const text = coverage.linted ? describeLinted(coverage, coverage.linted) : describeCoverage(coverage);
  return { label: 'Covered', text };
}

export function resultRemark(report: Report): Remark {
  return { label: 'Result', text: verdictOf(report).summary };
}

function byDetail(sources: SourceStatus[]): string[] {
  return [...groupBy(sources, ({ detail }) => detail)].map(
    ([detail, alike]) => `${alike.map(({ name }) => name).join(', ')}${detail === undefined ? '' : `: ${detail}`}`,
  );
}

function idleRemarks({ rules }: Coverage, sources: SourceStatus[]): Remark[] {
  const idle = rules.filter(({ status }) => status === 'idle');
  const byReason = groupBy(idle, ({ lacks = [] }) => {
    const detail = sources.find(({ name }) => lacks.includes(name))?.detail;
    return detail ?? `there is no ${listed(lacks)}`;
  });
  return [...byReason].map(([reason, alike]) => ({
    label: 'Not run',
    text: `${alike.map(({ id }) => id).join(', ')}: ${reason}`,
  }));
}

function describeOrigin({ context, server, as, asGroups }: Coverage): string {
  const origin = context === undefined ? 'no context' : `context ${context}`;
  const who = as === undefined ? '' : ` as ${as}${asGroups ? ` in ${listed(asGroups)}` : ''}`;
  return (server === undefined ? origin : `${origin} (${server})`) + who;
}

function describeCoverage(coverage: Coverage): string {
  const { scopes, namespace, selector, node, nodes, rules } = coverage;
  const ran = rules.filter(({ status }) => status === 'ran').length;
  const namespaces = namespace === undefined ? 'all namespaces' : `${describeNamespaces(namespace)} only`;
  const inspected =
    nodes.total === undefined
      ? `${counted(nodes.inspected, 'node')} inspected, of an unknown number`
      : `${formatCount(nodes.inspected)} of ${counted(nodes.total, 'node')} inspected`;
  return [
    describeOrigin(coverage),
    ...(scopes.includes('cluster') ? [] : ['cluster objects not scanned']),
    ...(ran > 0 ? [namespaces] : []),
    ...(selector === undefined ? [] : [`labels ${selector} only`]),
    `${formatCount(ran)} of ${counted(rules.length, 'rule')} ran`,
    node === undefined || nodes.inspected !== 1 ? inspected : `${inspected} (${node})`,
  ].join('; ');
}

function describeLinted(
  { context, namespace, selector, rules }: Coverage,
  { files, workloads }: NonNullable<Coverage['linted']>,
): string {
  const ran = rules.filter(({ status }) => status === 'ran').length;
  const places = [
    ...(files > 0 || context === undefined ? [counted(files, 'file')] : []),
    ...(context === undefined ? [] : [`context ${context}`]),
  ];
  return [
    `${counted(workloads, 'workload')} in ${listed(places)}`,
    ...(namespace === undefined ? [] : [`${describeNamespaces(namespace)} only`]),
    ...(selector === undefined ? [] : [`labels ${selector} only`]),
    `${formatCount(ran)} of ${counted(rules.length, 'rule')} ran`,
  ].join('; ');
}
