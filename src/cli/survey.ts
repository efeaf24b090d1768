// One look at everything: this machine, the cluster, and what the agents and the controller have published.
import type { Accepted } from '../fleet/accept.ts';
import { digestOf, type Wishes } from '../fleet/digest.ts';
import { withForecastsFrom } from '../fleet/forecasts.ts';
import { heartbeatOf, type Heartbeat } from '../fleet/freshness.ts';
import { withNodeReports } from '../fleet/merge.ts';
import { listHeartbeats, listNodeReports, readClusterReport, type Listing } from '../fleet/read.ts';
import { InputError } from '../model/errors.ts';
import type { Report } from '../model/report.ts';
import type { Origin } from '../model/snapshot.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import { assess } from '../rules/assess.ts';
import { trimNode, type ApiNode } from '../sources/cluster/nodes.ts';
import { sources } from '../sources/index.ts';
import { readSnapshot } from '../sources/read.ts';
import { defineSource } from '../sources/source.ts';
import { wishesOf, type Choices } from './choices.ts';
import type { LookingFlags } from './flags.ts';
import { inspecting, type Inspection } from './inspection.ts';
import { reportOf } from './publish.ts';

/** With `trustsController`, a current ClusterReport stands in for reading the cluster. */
export type Survey = (options?: { trustsController?: boolean }) => Promise<Report>;

interface Look {
  flags: LookingFlags;
  choices: Choices;
  inspection: Inspection;
  origin: Origin;
  signal: AbortSignal;
}

interface Reading {
  report: Report;
  heartbeats?: Map<string, Heartbeat>;
}

export function surveying<Result>(
  flags: LookingFlags,
  choices: Choices,
  use: (survey: Survey, inspection: Inspection) => Promise<Result>,
): Promise<Result> {
  const useInspection = async (inspection: Inspection): Promise<Result> => {
    const { origin } = (await inspection.observe()).snapshot;
    return use(({ trustsController = false } = {}) => {
      return survey({ flags, choices, inspection, origin, signal: inspection.stop }, trustsController);
    }, inspection);
  };
  // With no rules it reads nothing, and only settles the scopes: a rule out of scope may still have run on the nodes.
  return inspecting(flags, { ...choices, rules: [] }, useInspection, { sources: [], names: [] });
}

async function survey(look: Look, trustsController: boolean): Promise<Report> {
  const { flags, choices, inspection, origin, signal } = look;
  const hasOwnRules = choices.rules.some(({ scope }) => origin.scopes.includes(scope));
  const expected = choices.rules.filter(({ scope }) => scope === 'node').map(({ id }) => id);
  const noRules = (more = ''): InputError =>
    new InputError(
      `none of the chosen rules looks at the ${origin.scopes.join(' or ')}${more}; check --rule, --skip-rule and --scope`,
    );
  const hasCluster = origin.scopes.includes('cluster') && isConnected(inspection);
  if (!hasOwnRules && !(hasCluster && expected.length > 0)) throw noRules();
  if (!hasCluster) return (await readLive(look)).report;

  const api = inspection.api();
  const wishes = wishesOf(flags, choices, origin.context);
  const listing = expected.length > 0 ? listNodeReports(api, wishes, signal) : Promise.resolve(undefined);
  const controller = listing.then((listed) =>
    (listed?.status ?? 'ok') === 'ok' ? readClusterReport(api, signal) : undefined,
  );
  const trusted = trustsController ? await controller : undefined;
  const own: Reading = trusted ? { report: fromController(trusted, wishes, look) } : await readLive(look);
  const [listed, watched] = await Promise.all([listing, controller]);
  let { report } = own;
  if (watched && !trusted) {
    const { limits, actions } = digestOf(watched, undefined, wishes);
    report = { ...report, limits: withForecastsFrom(report.limits, limits), actions };
  }

  if (listed?.status === 'unavailable' && !hasOwnRules)
    throw noRules(`, and no agents' reports can be read (${listed.detail})`);
  if (listed?.status !== 'ok') return withoutReports(report, listed);
  const wasRefused = report.sources.some(({ name, status }) => name === 'nodes' && status === 'failed');
  const heartbeats = own.heartbeats ?? (wasRefused ? undefined : await listHeartbeats(api, signal));
  const isRequired = flags.rule !== undefined || !hasOwnRules;
  return withNodeReports(report, { reports: listed.reports, heartbeats, expected, isRequired });
}

function isConnected({ api }: Inspection): boolean {
  try {
    api();
    return true;
  } catch {
    return false;
  }
}

/** The heartbeats come with the Nodes that the rules want, which are too large to list twice. */
async function readLive({ flags, choices, inspection, origin, signal }: Look): Promise<Reading> {
  let heartbeats: Reading['heartbeats'];
  const nodes = defineSource({
    name: 'nodes',
    async read({ api }) {
      const both = (node: ApiNode) => ({ trimmed: trimNode(node), heartbeat: heartbeatOf(node) }) as const;
      const listed = await api().list(resourcePath('v1', 'nodes'), { signal }, both);
      heartbeats = new Map(listed.map(({ trimmed, heartbeat }) => [trimmed.name, heartbeat]));
      return listed.map(({ trimmed }) => trimmed);
    },
  });
  const rules = choices.rules.filter(({ scope }) => origin.scopes.includes(scope));
  const { api, host, now } = inspection;
  const snapshot = await readSnapshot(
    sources.map((source) => (source.name === 'nodes' ? nodes : source)),
    rules.flatMap(({ needs, wants }) => [...needs, ...wants]),
    { api, host, now, signal, namespace: origin.namespace, consistent: false },
    origin,
  );
  const assessment = assess(snapshot, rules, choices.settings, choices.isSelected);
  return { report: reportOf(assessment, { command: 'scan', notes: inspection.notes() }, flags), heartbeats };
}

function fromController(accepted: Accepted, wishes: Wishes, { origin }: Look): Report {
  const { rules, findings, limits, actions, excluded, omitted } = digestOf(accepted, undefined, wishes);
  const { sources, notes } = accepted.report;
  return {
    schemaVersion: 1,
    command: 'scan',
    observedAt: new Date().toISOString(),
    coverage: { ...origin, nodes: { inspected: 0 }, rules, excluded, omitted },
    findings,
    limits: limits.filter(({ namespace }) => (namespace ?? origin.namespace) === (origin.namespace ?? namespace)),
    sources: [...sources, { name: 'cluster-report', status: 'ok' }],
    actions,
    notes,
  };
}

function withoutReports(report: Report, listed: Exclude<Listing, { status: 'ok' }> | undefined): Report {
  if (listed?.status !== 'failed') return report;
  return { ...report, sources: [...report.sources, { name: 'node-reports', status: 'failed', detail: listed.detail }] };
}
