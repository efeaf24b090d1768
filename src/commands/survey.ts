// One look at everything: this machine, the cluster, and what the agents and the controller have published.
import { InputError, messageOf } from '../core/errors.ts';
import type { Report, SourceStatus } from '../core/report.ts';
import { assess } from '../engine/assess.ts';
import { withScheduledDrivers } from '../engine/forecast/forecast.ts';
import { trimNode, type ApiNode } from '../evidence/cluster/read.ts';
import { nodes } from '../evidence/index.ts';
import { failureCodeOf, readSnapshot } from '../evidence/read.ts';
import type { Origin } from '../evidence/snapshot.ts';
import type { Source } from '../evidence/source.ts';
import { sourcesOf } from '../leaks/define.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import { wishesOf, type Choices } from './choices.ts';
import { cutNode, heartbeatOf, type NodeWithConditions } from './fleet/freshness.ts';
import { fromController, withNodeReports, withPast } from './fleet/merge.ts';
import { podSecurityNotes } from './fleet/pod-security.ts';
import { listNodeReports, listNodes, listPlacements, readClusterReport } from './fleet/read.ts';
import { inspecting, type Inspection } from './inspection.ts';
import type { LookingFlags } from './options.ts';
import { reportOf } from './publish.ts';

/** With `trustsController`, a current ClusterReport stands in for reading the cluster. */
export type Survey = (options?: { trustsController?: boolean }) => Promise<Report>;

interface Look {
  flags: LookingFlags;
  choices: Choices;
  inspection: Inspection;
  origin: Origin;
}

interface Reading {
  report: Report;
  nodes?: NodeWithConditions[];
}

export function surveying<Result>(
  flags: Parameters<typeof inspecting>[0],
  choices: Choices,
  use: (survey: Survey, inspection: Inspection) => Promise<Result>,
): Promise<Result> {
  const useInspection = async (inspection: Inspection): Promise<Result> => {
    const { origin } = (await inspection.observe()).snapshot;
    const look = { flags, choices, inspection, origin };
    return use(({ trustsController = false } = {}) => survey(look, trustsController), inspection);
  };
  // With no rules it reads nothing, and only settles the scopes: a rule out of scope may still have run on the nodes.
  return inspecting(flags, { ...choices, rules: [] }, useInspection, { sources: [], standIns: [] });
}

async function survey(look: Look, trustsController: boolean): Promise<Report> {
  const { flags, choices, inspection, origin } = look;
  const signal = inspection.stop;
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
    (listed?.status ?? 'ok') === 'ok' ? readClusterReport(api, signal, inspection.now) : undefined,
  );
  const placing = listing.then((listed) => (listed?.status === 'ok' ? listPlacements(api, signal) : []));
  const offered = trustsController ? await controller : undefined;
  const trusted = offered?.staleSince === undefined ? offered : undefined;
  const own: Reading = trusted
    ? { report: fromController(trusted, wishes, origin, inspection.now()) }
    : await readLive(look);
  const [listed, watched, placements] = await Promise.all([listing, controller, placing]);
  let { report } = own;
  if (watched && !trusted) report = withPast(report, watched, wishes);

  if (listed?.status === 'unavailable' && !hasOwnRules)
    throw noRules(`, and no agents' reports can be read (${listed.detail})`);
  if (listed?.status === 'failed')
    return withFailure(report, { name: 'node-reports', detail: listed.detail, code: 'error' });
  if (listed?.status !== 'ok') return report;
  let { nodes } = own;
  const hasTried = !trusted && report.sources.some(({ name }) => name === 'nodes');
  try {
    if (!hasTried) nodes = await listNodes(api, signal);
  } catch (error) {
    report = withFailure(report, { name: 'nodes', detail: messageOf(error), code: failureCodeOf(error) });
  }
  const heartbeats = nodes && new Map(nodes.map((node) => [node.metadata.name, heartbeatOf(node, placements)]));
  const isRequired = flags.rule !== undefined || !hasOwnRules;
  report = withNodeReports(report, { reports: listed.reports, heartbeats, expected, isRequired });
  if (!report.coverage.unreported?.some(({ status }) => status !== 'untargeted')) return report;
  return { ...report, notes: [...report.notes, ...(await podSecurityNotes(api, signal))] };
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
async function readLive({ flags, choices, inspection, origin }: Look): Promise<Reading> {
  const { api, host, now, stop: signal } = inspection;
  let watched: Reading['nodes'];
  const withHeartbeats: Source = {
    ...nodes,
    async read({ api }) {
      const both = (node: ApiNode & NodeWithConditions) => ({ trimmed: trimNode(node), cut: cutNode(node) }) as const;
      const listed = await api().list(resourcePath('v1', 'nodes'), { signal }, both);
      watched = listed.map(({ cut }) => cut);
      return listed.map(({ trimmed }) => trimmed);
    },
  };
  const rules = choices.rules.filter(({ scope }) => origin.scopes.includes(scope));
  const { settings } = choices;
  const youngestMs = Math.min(...rules.map(({ id }) => settings.rules[id]?.minAgeMs ?? settings.minAgeMs));
  const snapshot = await readSnapshot(
    sourcesOf(rules),
    { api, host, now, signal, namespace: origin.namespace, consistent: false, youngestMs },
    origin,
    [withHeartbeats],
  );
  const assessment = withScheduledDrivers(assess(snapshot, rules, choices.settings, choices.isSelected));
  return { report: reportOf(assessment, { command: 'scan', notes: inspection.notes() }, flags), nodes: watched };
}

function withFailure(report: Report, source: Omit<SourceStatus, 'status'>): Report {
  return { ...report, sources: [...report.sources, { ...source, status: 'failed' }] };
}
