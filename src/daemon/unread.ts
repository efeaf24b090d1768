import type { Report, ReportedFinding } from '../core/report.ts';

/** Unknown is not absent: what a rule found stands, marked as stale, for as long as that rule cannot see it. */
export function unseen(before: Report | undefined, after: Pick<Report, 'coverage' | 'findings'>): ReportedFinding[] {
  if (!before) return [];
  const current = new Set(after.findings.map(({ id }) => id));
  const isOutOfSight = ({ id, rule, staleSince }: ReportedFinding): boolean => {
    const [was, is] = [before, after].map(({ coverage }) => coverage.rules.find((each) => each.id === rule));
    if (!is || current.has(id)) return false;
    if (is.status === 'blind' || is.status === 'skipped') return true;
    // What was found in spite of a fault is not hidden by that fault.
    return is.faults?.some((name) => staleSince !== undefined || !was?.faults?.includes(name)) ?? false;
  };
  return before.findings
    .filter(isOutOfSight)
    .map((finding) => ({ ...finding, staleSince: finding.staleSince ?? before.observedAt }));
}

/** What is left of a report when the next reading fails as a whole: every rule is blind, and no figure stands. */
export function unread(before: Report, detail: string): Report {
  const { nodes, rules } = before.coverage;
  const coverage = {
    ...before.coverage,
    young: undefined,
    nodes: { ...nodes, inspected: 0 },
    rules: rules.map(({ id }) => ({ id, status: 'blind' as const, lacks: ['reading'] })),
  };
  const sources = [{ name: 'reading', status: 'failed' as const, code: 'error' as const, detail }];
  return {
    ...before,
    coverage,
    findings: unseen(before, { coverage, findings: [] }),
    limits: [],
    accounts: undefined,
    sources,
  };
}
