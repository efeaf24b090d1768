import { groupBy } from '../../core/collections.ts';
import { SEVERITIES, type Limit } from '../../core/finding.ts';
import { isInNamespaces } from '../../core/namespaces.ts';
import { counted, listed } from '../../core/prose.ts';
import type { Report, ReportedFinding, RuleCoverage, Unreported } from '../../core/report.ts';
import { isoTime } from '../../core/time.ts';
import { keyOf } from '../../engine/forecast/limits.ts';
import type { Origin } from '../../evidence/snapshot.ts';
import { sumTotals } from '../../report/objects.ts';
import { describeTime } from '../../report/wording/findings.ts';
import { CLUSTER_RULES, type Accepted, type Malformed } from './accept.ts';
import { withoutStrangeCode } from './commands.ts';
import { digestOf, type Digest, type Wishes } from './digest.ts';
import { absenceOf, staleSinceOf, type Heartbeat } from './freshness.ts';

interface Fleet {
  reports: NodeReports;
  /** One for each Node. Unset when they could not be listed. */
  heartbeats?: Map<string, Heartbeat>;
  /** The node rules that were chosen. */
  expected: string[];
  /** They were asked for by name, or are all there is to show: one that no node ran is blind. */
  isRequired: boolean;
}

type Authored = readonly [node: string, digest: Digest];

const MOST_CAVEATS = 5;

const AGENT_HAD_NO_ROOM = 'the report had no room for every finding; `bilge scan --node NAME` shows all';

/** Below this share of what a daemon last saw, there has been a clean-up that its forecast does not know of. */
const STILL_THERE = 0.9;

const CONTROLLER_HAD_NO_ROOM = 'it had no room for every finding; bilge scan shows all';

/** Adds what the agents published to a scan's own report. The machine's own reading stands in place of its report. */
export function withNodeReports(own: Report, { reports, heartbeats, expected, isRequired }: Fleet): Report {
  const now = Date.parse(own.observedAt);
  const live = own.coverage.nodes.inspected > 0 ? own.coverage.node : undefined;
  const current: Authored[] = [];
  const stale: Authored[] = [];
  const unreported: Unreported[] = [];
  const malformed: [string, string][] = [];
  let { limits, accounts: ownAccounts = [] } = own;

  for (const node of [...(heartbeats ?? reports).keys()].sort()) {
    const digest = reports.get(node);
    const heartbeat = heartbeats?.get(node) ?? {};
    const { nodeType } = heartbeat;
    if (!digest || 'problem' in digest) {
      if (node === live) continue;
      unreported.push({ node, status: digest ? 'missing' : absenceOf(heartbeat, now), nodeType });
      if (digest) malformed.push([node, `the report is left out: ${digest.problem}`]);
      continue;
    }
    const since = staleSinceOf(digest, heartbeat, now);
    if (node === live) {
      if (since !== undefined) continue;
      limits = withForecastsFrom(limits, digest.limits);
      if (ownAccounts.length === 0) ownAccounts = digest.accounts;
    } else if (since === undefined) current.push([node, digest]);
    // Its agent was taken away on purpose, and left this report behind.
    else if (heartbeat.isUntargeted) unreported.push({ node, status: 'untargeted', nodeType });
    else {
      unreported.push({ node, status: 'stale', since });
      stale.push([
        node,
        { ...digest, findings: digest.findings.map((each) => ({ ...each, staleSince: each.staleSince ?? since })) },
      ]);
    }
  }

  const all = [...current, ...stale];
  const sum = (field: 'omitted' | 'excluded' | 'young' | 'filtered'): number | undefined =>
    all.reduce((total, [, digest]) => total + digest[field], own.coverage[field] ?? 0) || undefined;
  const inspected = current.filter(([, { rules }]) => rules.some(({ status }) => status === 'ran')).length;
  const rules = mergedRules(own.coverage.rules, current, isRequired ? expected : []);
  const offOnNodes = expected.filter((id) =>
    current.some(([, digest]) => !digest.rules.some((rule) => rule.id === id)),
  );
  const rulesOff = [...(own.coverage.rulesOff ?? []), ...offOnNodes];
  const accounts = [...ownAccounts, ...current.flatMap(([, digest]) => digest.accounts)];
  const isUnvouched = !heartbeats && stale.length > 0;
  return {
    ...own,
    coverage: {
      ...own.coverage,
      nodes: { inspected: own.coverage.nodes.inspected + inspected, total: heartbeats?.size },
      unreported,
      rules,
      rulesOff: rulesOff.length > 0 ? rulesOff : undefined,
      omitted: sum('omitted'),
      excluded: sum('excluded'),
      young: sum('young'),
      filtered: sum('filtered'),
    },
    findings: bySeverity([...own.findings, ...all.flatMap(([, { findings }]) => findings)]),
    // A stale report's figures would read as today's, and its forecasts as having come true.
    limits: [...limits, ...current.flatMap(([, digest]) => digest.limits)],
    accounts: accounts.length > 0 ? accounts : undefined,
    actions: [...own.actions, ...all.flatMap(([, { actions }]) => actions)],
    actionTotals: sumTotals([own, ...all.map(([, digest]) => digest)].map(({ actionTotals }) => actionTotals)),
    sources: [
      ...own.sources,
      malformed.length > 0
        ? {
            name: 'node-reports',
            status: 'failed',
            code: 'error',
            detail: `${counted(malformed.length, 'report')} could not be used`,
          }
        : { name: 'node-reports', status: 'ok' },
    ],
    notes: [
      ...own.notes,
      ...(isUnvouched ? ['Nodes could not be read, so no heartbeat vouches for an older report.'] : []),
      ...notesOn(malformed),
      ...notesOn(all.flatMap(([node, { omitted }]) => (omitted > 0 ? [[node, AGENT_HAD_NO_ROOM] as const] : []))),
      ...notesOn(current.flatMap((each) => turnedOff(each, expected))),
      ...notesOn(current.flatMap(([node, { caveats }]) => caveats.map((text) => [node, text] as const))),
    ],
  };
}

function turnedOff([node, { rules }]: Authored, expected: string[]): (readonly [string, string])[] {
  const absent = expected.filter((id) => !rules.some((rule) => rule.id === id));
  return absent.length > 0 ? [[node, `the agent does not run ${listed(absent)}`]] : [];
}

/** One note for all the nodes that say the same, and only the commonest of those. */
function notesOn(remarks: (readonly [node: string, text: string])[]): string[] {
  const groups = [...groupBy(remarks, ([, text]) => text)].sort(([, a], [, b]) => b.length - a.length);
  const nodesOf = (alike: typeof remarks): string => listed([...new Set(alike.map(([node]) => node))]);
  const rest = groups.slice(MOST_CAVEATS).flatMap(([, alike]) => alike);
  return [
    ...groups.slice(0, MOST_CAVEATS).map(([text, alike]) => `On ${nodesOf(alike)}: ${text}`),
    ...(rest.length > 0 ? [`On ${nodesOf(rest)}: more of the kind; \`bilge scan --node NAME\` shows it`] : []),
  ];
}

function mergedRules(own: RuleCoverage[], current: Authored[], required: string[]): RuleCoverage[] {
  const merged = new Map(own.map((rule) => [rule.id, rule]));
  const entries = current.flatMap(([node, { rules }]) => rules.map((rule) => ({ node, rule })));
  for (const [id, alike] of groupBy(entries, ({ rule }) => rule.id)) {
    const here = merged.get(id);
    const all = [...(here ? [here] : []), ...alike.map(({ rule }) => rule)];
    const blindOn = alike.filter(({ rule }) => rule.status === 'blind').map(({ node }) => node);
    const best = all.find(({ status }) => status === 'ran') ?? all.find(({ status }) => status === 'blind') ?? all[0];
    // This machine's own blindness stays in sight, and only its own lacks are listed.
    const { status = 'idle', lacks } = (here?.status === 'blind' ? here : best) ?? {};
    merged.set(id, {
      id,
      status,
      lacks: status === 'ran' ? here?.lacks : lacks,
      faults: here?.faults,
      blindOn: blindOn.length > 0 ? blindOn : undefined,
    });
  }
  for (const id of required) if (!merged.has(id)) merged.set(id, { id, status: 'blind', lacks: ['node-reports'] });
  return [...merged.values()];
}

/** The most severe first. A cause keeps its place before its effects, so it ranks with the worst that follows it. */
function bySeverity(findings: ReportedFinding[]): ReportedFinding[] {
  const ranks = new Map<ReportedFinding, number>();
  const ranksById = new Map<string, number>();
  for (const finding of findings.toReversed()) {
    const effects = (finding.causes ?? []).map((id) => ranksById.get(id) ?? 0);
    const rank = Math.max(SEVERITIES.indexOf(finding.severity), ...effects);
    ranks.set(finding, rank);
    ranksById.set(finding.id, rank);
  }
  return findings.toSorted((a, b) => (ranks.get(b) ?? 0) - (ranks.get(a) ?? 0));
}

/** A scan has one reading of each limit. A daemon that has watched the same limit knows where it is heading. */
export function withForecastsFrom(own: Limit[], watched: Limit[]): Limit[] {
  const known = new Map(watched.map((limit) => [keyOf(limit), limit]));
  return own.map((limit) => {
    const other = known.get(keyOf(limit));
    if (!other) return limit;
    const { exhaustedAt = limit.exhaustedAt, drivenBy = limit.drivenBy, trend, history } = other;
    const { topHolder = limit.topHolder } = other;
    const holds = trend !== undefined && limit.used >= STILL_THERE * other.used && limit.limit <= other.limit * 1.05;
    return holds ? { ...limit, exhaustedAt, drivenBy, topHolder, trend, history } : { ...limit, history };
  });
}

/** What a controller did stays true after it has stopped, but its forecasts do not. */
export function withPast(report: Report, watched: Accepted & { staleSince?: string }, wishes: Wishes): Report {
  const { limits, actions, actionTotals } = digestOf(watched, undefined, wishes);
  if (watched.staleSince === undefined)
    return { ...report, limits: withForecastsFrom(report.limits, limits), actions, actionTotals };
  const note = `The controller has not reported since ${describeTime(watched.staleSince)}, so its forecasts are left out.`;
  return { ...report, actions, actionTotals, notes: [...report.notes, note] };
}

/** The controller's report, in place of a scan of the cluster. A rule that it does not run is named as turned off. */
export function fromController(accepted: Accepted, wishes: Wishes, origin: Origin, now: number): Report {
  const digest = digestOf(accepted, undefined, wishes);
  const { rules, findings, limits, actions, actionTotals, excluded, omitted, young, filtered } = digest;
  const { sources, notes, observedAt: controllerAt } = accepted.report;
  const rulesOff = [...CLUSTER_RULES].filter((id) => wishes.hasRule(id) && !rules.some((rule) => rule.id === id));
  return {
    schemaVersion: 1,
    command: 'scan',
    observedAt: isoTime(now),
    coverage: { ...origin, nodes: { inspected: 0 }, rules, excluded, omitted, young, filtered, controllerAt, rulesOff },
    findings,
    limits: limits.filter(({ namespace }) => namespace === undefined || isInNamespaces(origin.namespace, namespace)),
    sources: [
      ...sources.map((each) => ({ ...each, detail: each.detail && withoutStrangeCode(each.detail, undefined) })),
      { name: 'cluster-report', status: 'ok', detail: omitted > 0 ? CONTROLLER_HAD_NO_ROOM : undefined },
    ],
    actions,
    actionTotals,
    notes: notes.map((note) => withoutStrangeCode(note, undefined)),
  };
}

export type NodeReports = Map<string, Digest | Malformed>;
