// The actions that the agents and the controller still list in their report objects.
import { messageOf } from '../../core/errors.ts';
import { counted, listed } from '../../core/prose.ts';
import type { SourceStatus } from '../../core/report.ts';
import { failureCodeOf } from '../../evidence/read.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { CLUSTER_REPORT_NAME, REPORT_API } from '../../report/objects.ts';
import { accept } from '../fleet/accept.ts';
import { ownIdOf, pastActionsOf } from '../fleet/actions.ts';
import type { Entry } from './entry.ts';

export interface Published {
  entries: Entry[];
  source: SourceStatus;
  /** By the node, or undefined for the controller: how many it has done or failed, listed or not. */
  totals: Map<string | undefined, number>;
}

interface Tally extends Omit<Published, 'source'> {
  malformed: string[];
}

interface Named {
  metadata: { name: string };
}

export function readControllersPast(api: KubeApi, signal: AbortSignal): Promise<Published> {
  const path = resourcePath(REPORT_API, 'clusterreports', undefined, CLUSTER_REPORT_NAME);
  return published('cluster-report', signal, async () => tallyOf(await api.get(path, { signal }), undefined));
}

/** Of one node, or of all. */
export function readAgentsPast(api: KubeApi, node: string | undefined, signal: AbortSignal): Promise<Published> {
  const path = resourcePath(REPORT_API, 'nodereports', undefined, node);
  return published('node-reports', signal, async () =>
    node === undefined
      ? api.fold(path, { signal }, newTally, (tally, body: Named) => add(tally, body, body.metadata.name))
      : tallyOf(await api.get(path, { signal }), node),
  );
}

async function published(name: string, signal: AbortSignal, read: () => Promise<Tally>): Promise<Published> {
  try {
    const { entries, totals, malformed } = await read();
    const detail = `${counted(malformed.length, 'report')} could not be used: ${listed(malformed)}`;
    if (malformed.length > 0) return { entries, totals, source: { name, status: 'failed', code: 'error', detail } };
    return { entries, totals, source: { name, status: totals.size > 0 ? 'ok' : 'absent' } };
  } catch (error) {
    const detail = messageOf(signal.aborted ? signal.reason : error);
    // bilge is not installed. For a group that it does not serve, the API server answers in plain text.
    const isAbsent = (error as { status?: number }).status === 404;
    const failure = { name, status: 'failed', code: failureCodeOf(error), detail } as const;
    return { ...newTally(), source: isAbsent ? { name, status: 'absent' } : failure };
  }
}

function newTally(): Tally {
  return { entries: [], totals: new Map(), malformed: [] };
}

function tallyOf(body: unknown, node: string | undefined): Tally {
  const tally = newTally();
  if (body !== undefined) add(tally, body, node);
  return tally;
}

function add({ entries, totals, malformed }: Tally, body: unknown, node: string | undefined): void {
  const accepted = accept(body, node);
  if ('problem' in accepted) {
    malformed.push(`${node ?? CLUSTER_REPORT_NAME} (${accepted.problem})`);
    return;
  }
  const { report } = accepted;
  const witness = node === undefined ? 'controller' : 'node';
  const stamped = new Set(report.actions.map(ownIdOf));
  for (const action of pastActionsOf(report, node))
    entries.push({ action, witness, endedAt: Date.parse(action.at), isUnstamped: !stamped.has(action.id) });
  totals.set(node, (report.actionTotals?.done ?? 0) + (report.actionTotals?.failed ?? 0));
}
