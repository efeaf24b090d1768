import { messageOf } from '../../core/errors.ts';
import type { Report } from '../../core/report.ts';
import { isoTime } from '../../core/time.ts';
import { rules } from '../../leaks/index.ts';
import { ApiError, ProxyError, type KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { CLUSTER_REPORT_NAME, REPORT_API } from '../../report/objects.ts';
import { accept, type Accepted, type Malformed } from './accept.ts';
import { digestOf, type Digest, type Wishes } from './digest.ts';
import { cutNode, heartbeatOf, staleSinceOf, type NodeWithConditions } from './freshness.ts';
import { withNodeReports, type NodeReports } from './merge.ts';
import { AGENT_LABELS, placementOf, type Placement } from './placement.ts';

/** `unavailable`: the CRD is not installed, or may not be read. */
export type Listing = { status: 'ok'; reports: NodeReports } | { status: 'unavailable' | 'failed'; detail: string };

/** For a group that it does not serve, the API server answers in plain text and not with a Status. */
export function isUnavailable(error: unknown): boolean {
  return (error instanceof ApiError || error instanceof ProxyError) && [403, 404].includes(error.status);
}

export async function listNodeReports(api: KubeApi, wishes: Wishes, signal: AbortSignal): Promise<Listing> {
  const add = (reports: NodeReports, body: { metadata: { name: string } }): void => {
    reports.set(body.metadata.name, digestOfNode(body, body.metadata.name, wishes));
  };
  try {
    const path = resourcePath(REPORT_API, 'nodereports');
    return { status: 'ok', reports: await api.fold(path, { signal }, (): NodeReports => new Map(), add) };
  } catch (error) {
    return {
      status: isUnavailable(error) ? 'unavailable' : 'failed',
      detail: messageOf(signal.aborted ? signal.reason : error),
    };
  }
}

function digestOfNode(body: unknown, node: string, wishes: Wishes): Digest | Malformed {
  const accepted = accept(body, node);
  return 'problem' in accepted ? accepted : digestOf(accepted, node, wishes);
}

/** Those of the agents' DaemonSets. None if they cannot be listed, which excuses no node that could run an agent. */
export function listPlacements(api: KubeApi, signal: AbortSignal): Promise<Placement[]> {
  const options = { labelSelector: AGENT_LABELS, signal };
  return api.list(resourcePath('apps/v1', 'daemonsets'), options, placementOf).catch(() => []);
}

export function listNodes(api: KubeApi, signal: AbortSignal): Promise<NodeWithConditions[]> {
  return api.list(resourcePath('v1', 'nodes'), { signal }, cutNode);
}

/** The controller's report. Nothing rests on it: the cluster can be read instead. */
export async function readClusterReport(
  api: KubeApi,
  signal: AbortSignal,
  now: () => number,
): Promise<(Accepted & { staleSince?: string }) | undefined> {
  const path = resourcePath(REPORT_API, 'clusterreports', undefined, CLUSTER_REPORT_NAME);
  const body = await api.get(path, { signal }).catch(() => undefined);
  if (body === undefined) return undefined;
  const accepted = accept(body, undefined);
  if ('problem' in accepted) return undefined;
  const times = { observedAt: Date.parse(accepted.report.observedAt), staleAfterMs: accepted.staleAfterMs };
  return { ...accepted, staleSince: staleSinceOf(times, {}, now()) };
}

/** One node's report as a scan would show it, stale or not. Undefined when it has none that may be read. */
export async function readNodeReport(
  api: KubeApi,
  node: string,
  signal: AbortSignal,
  wishes: Wishes,
): Promise<Report | undefined> {
  const get = <Body>(apiVersion: string, plural: string): Promise<Body | undefined> =>
    api.get<Body>(resourcePath(apiVersion, plural, undefined, node), { signal }).catch((error: unknown) => {
      if (isUnavailable(error)) return undefined;
      throw error;
    });
  const body = await get(REPORT_API, 'nodereports');
  if (body === undefined) return undefined;
  const apiNode = await get<NodeWithConditions>('v1', 'nodes');
  const empty: Report = {
    schemaVersion: 1,
    command: 'scan',
    observedAt: isoTime(Date.now()),
    coverage: { scopes: ['node'], context: api.context, server: api.server, node, nodes: { inspected: 0 }, rules: [] },
    findings: [],
    limits: [],
    sources: [],
    actions: [],
    notes: [],
  };
  const merged = withNodeReports(empty, {
    reports: new Map([[node, digestOfNode(body, node, wishes)]]),
    heartbeats: apiNode && new Map([[node, heartbeatOf(apiNode)]]),
    expected: rules.filter(({ id, scope }) => scope === 'node' && wishes.hasRule(id)).map(({ id }) => id),
    isRequired: false,
  });
  merged.coverage.nodes.total = undefined;
  return merged;
}
