// A survey's reading, joined with what the agents and the controller have published. A scan of one node does not load it.
import { messageOf } from '../../core/errors.ts';
import type { Report, SourceStatus } from '../../core/report.ts';
import { failureCodeOf } from '../../evidence/read.ts';
import { wishesOf } from '../choices.ts';
import type { Look, Reading } from '../survey.ts';
import { heartbeatOf } from './freshness.ts';
import { fromController, withNodeReports, withPast } from './merge.ts';
import { podSecurityNotes } from './pod-security.ts';
import { listNodeReports, listNodes, listPlacements, readClusterReport } from './read.ts';

interface Own {
  trustsController: boolean;
  hasOwnRules: boolean;
  /** The node rules that agents should have run. */
  expected: string[];
  noRules: (more: string) => Error;
  readLive: () => Promise<Reading>;
}

export async function surveyFleet(
  { flags, choices, inspection, origin }: Look,
  { trustsController, hasOwnRules, expected, noRules, readLive }: Own,
): Promise<Report> {
  const signal = inspection.stop;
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
    : await readLive();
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

function withFailure(report: Report, source: Omit<SourceStatus, 'status'>): Report {
  return { ...report, sources: [...report.sources, { ...source, status: 'failed' }] };
}
