// One look at everything: this machine, the cluster, and what the agents and the controller have published.
import { InputError } from '../core/errors.ts';
import type { Report } from '../core/report.ts';
import { shortestMinAge } from '../core/settings.ts';
import { assess } from '../engine/assess.ts';
import { withScheduledDrivers } from '../engine/forecast/forecast.ts';
import { trimNode, type ApiNode } from '../evidence/cluster/read.ts';
import { nodes } from '../evidence/index.ts';
import { readSnapshot, sourceProgress } from '../evidence/read.ts';
import type { Origin } from '../evidence/snapshot.ts';
import type { Source } from '../evidence/source.ts';
import { sourcesOf } from '../leaks/define.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import type { Choices } from './choices.ts';
import { cutNode, type NodeWithConditions } from './fleet/freshness.ts';
import { inspecting, type Inspection } from './inspection.ts';
import type { LookingFlags } from './options.ts';
import { reportOf } from './publish.ts';

/** With `trustsController`, a current ClusterReport stands in for reading the cluster. */
export type Survey = (options?: { trustsController?: boolean }) => Promise<Report>;

export interface Look {
  flags: LookingFlags;
  choices: Choices;
  inspection: Inspection;
  origin: Origin;
  /** The first reading takes them. */
  justRead: Source[];
}

export interface Reading {
  report: Report;
  nodes?: NodeWithConditions[];
}

export function surveying<Result>(
  flags: Parameters<typeof inspecting>[0],
  choices: Choices,
  use: (survey: Survey, inspection: Inspection) => Promise<Result>,
): Promise<Result> {
  const useInspection = async (inspection: Inspection, justRead: Source[]): Promise<Result> => {
    const { origin } = (await inspection.observe()).snapshot;
    const look = { flags, choices, inspection, origin, justRead };
    return use(({ trustsController = false } = {}) => survey(look, trustsController), inspection);
  };
  // With no rules it reads nothing, and only settles the scopes: a rule out of scope may still have run on the nodes.
  return inspecting(flags, { ...choices, rules: [] }, useInspection, { sources: [], standIns: [] });
}

async function survey(look: Look, trustsController: boolean): Promise<Report> {
  const { choices, inspection, origin } = look;
  const hasOwnRules = choices.rules.some(({ scope }) => origin.scopes.includes(scope));
  const expected = choices.rules.filter(({ scope }) => scope === 'node').map(({ id }) => id);
  const noRules = (more = ''): InputError =>
    new InputError(
      `none of the chosen rules looks at the ${origin.scopes.join(' or ')}${more}; check --rule, --skip-rule and --scope`,
    );
  const hasCluster = origin.scopes.includes('cluster') && isConnected(inspection);
  if (!hasOwnRules && !(hasCluster && expected.length > 0)) throw noRules();
  if (!hasCluster) return (await readLive(look)).report;

  const { surveyFleet } = await import('./fleet/survey.ts');
  return surveyFleet(look, { trustsController, hasOwnRules, expected, noRules, readLive: () => readLive(look) });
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
async function readLive({ flags, choices, inspection, origin, justRead }: Look): Promise<Reading> {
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
  const youngestMs = shortestMinAge(choices.settings, rules);
  const onSources = sourceProgress(`Reading the ${origin.scopes.join(' and the ')}`, inspection.progress);
  const snapshot = await readSnapshot(
    sourcesOf(rules),
    { api, host, now, signal, onSources, namespace: origin.namespace, consistent: false, youngestMs },
    origin,
    [withHeartbeats, ...justRead.splice(0)],
  );
  const assessment = withScheduledDrivers(assess(snapshot, rules, choices.settings, choices.isSelected));
  return { report: reportOf(assessment, { command: 'scan', notes: inspection.notes() }, flags), nodes: watched };
}
