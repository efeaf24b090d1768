import { lostAtOf } from '../../commands/fleet/freshness.ts';
import { listed } from '../../core/prose.ts';
import type { Report } from '../../core/report.ts';
import { isoSeconds } from '../../core/time.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { HEARTBEAT_MS, NODE_CONDITION } from '../../report/objects.ts';
import { plainText } from '../../report/plain-text.ts';
import { verdictOf as judge } from '../../report/verdict.ts';
import { blamedLimits } from '../../report/wording/accounts.ts';
import type { ReportContent } from '../report-object.ts';
import type { ReportWriter } from '../write-report.ts';
import type { NodeCondition, WatchedNode } from './node-view.ts';

type Verdict = Pick<NodeCondition, 'status' | 'reason' | 'message'>;

const MOST_BLAMED = 3;

/** With this verdict, a heartbeat does not vouch for the stored report. */
const NOT_WRITTEN: Verdict = {
  status: 'Unknown',
  reason: 'ReportNotWritten',
  message: "the agent cannot write this node's report; see its log",
};

/** Writes a node's report, and then the condition that vouches for it. */
export async function publishNode(
  api: KubeApi,
  node: WatchedNode,
  reports: ReportWriter,
  content: ReportContent,
  signal: AbortSignal,
): Promise<void> {
  const { name, uid } = node.metadata;
  const setCondition = async (verdict: Verdict): Promise<void> => {
    const current = node.status?.conditions?.find(({ type }) => type === NODE_CONDITION);
    const condition = nextCondition(current, verdict, Date.now(), lostAtOf(node));
    if (!condition) return;
    const path = `${resourcePath('v1', 'nodes', undefined, name)}/status`;
    await api.send('PATCH', path, { status: { conditions: [condition] } }, { signal, strategic: true });
  };
  try {
    await reports.write(content, signal, { apiVersion: 'v1', kind: 'Node', name, uid });
  } catch (error) {
    await setCondition(NOT_WRITTEN).catch(() => undefined);
    throw error;
  }
  await setCondition(verdictOf(content.report));
}

/** Its words hold no figure that moves, since every change of a Node goes to all who watch Nodes. */
export function verdictOf(report: Report): Verdict {
  const { findings } = report;
  const { status, doubts } = judge(report, 'warning');
  const leaking = new Set(findings.filter(({ severity }) => severity !== 'info').map(({ rule }) => rule));
  const blame = blamedLimits(report)
    .slice(0, MOST_BLAMED)
    .map(({ name, topHolder = '' }) => `; the top holder of ${name} is ${plainText(topHolder)}`)
    .join('');
  if (status === 'found') {
    const reason = findings.some(({ severity }) => severity === 'critical') ? 'CriticalLeaks' : 'Leaks';
    return { status: 'True', reason, message: `bilge found ${listed([...leaking].sort(), Infinity)}${blame}` };
  }
  if (status === 'unknown') return { status: 'Unknown', reason: 'RulesBlind', message: listed(doubts, Infinity) };
  return { status: 'False', reason: 'NoLeaks', message: `bilge found no leak${blame}` };
}

/** The condition to write, or undefined while the current one will do. An agent that outlives its kubelet says so. */
export function nextCondition(
  current: NodeCondition | undefined,
  { status, reason, message }: Verdict,
  now: number,
  lostAt = -Infinity,
): NodeCondition | undefined {
  const isSame = current?.status === status && current.reason === reason && current.message === message;
  const beatAt = Date.parse(current?.lastHeartbeatTime ?? '');
  if (isSame && Math.abs(now - beatAt) < HEARTBEAT_MS + 1000 && beatAt >= lostAt) return undefined;
  const time = isoSeconds(now);
  const lastTransitionTime = (current?.status === status ? current.lastTransitionTime : undefined) ?? time;
  return { type: NODE_CONDITION, status, reason, message, lastHeartbeatTime: time, lastTransitionTime };
}
