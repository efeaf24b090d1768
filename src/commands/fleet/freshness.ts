import { nodeTypeOf, type NodeType } from '../../core/node-type.ts';
import { isoTime } from '../../core/time.ts';
import { NODE_CONDITION } from '../../report/objects.ts';
import { isTargeted, type PlacedNode, type Placement } from './placement.ts';

interface Condition {
  type: string;
  status: string;
  reason?: string;
  lastHeartbeatTime?: string | null;
  lastTransitionTime?: string | null;
}

export interface NodeWithConditions extends PlacedNode {
  metadata: PlacedNode['metadata'] & { creationTimestamp?: string };
  status?: { conditions?: Condition[] };
}

/** What a Node says of its agent. */
export interface Heartbeat {
  at?: number;
  /** The agent lives, but could not write what it last saw. */
  isBehind?: boolean;
  /** No agent is meant to run there. */
  isUntargeted?: boolean;
  /** Set if none can. */
  nodeType?: NodeType;
  joinedAt?: number;
  lostAt?: number;
}

/** For a new node to pull the image, and its agent to take a first reading. */
const JOINING_MS = 5 * 60_000;

function isLoss({ type, status, reason }: Condition): boolean {
  return type === 'Ready' && status === 'Unknown' && reason !== 'NodeStatusNeverUpdated';
}

/** When the control plane gave up on the node's kubelet. The machine may be off, so no word from before then counts. */
export function lostAtOf({ status }: Pick<NodeWithConditions, 'status'>): number | undefined {
  const since = status?.conditions?.find(isLoss)?.lastTransitionTime;
  return since ? Date.parse(since) : undefined;
}

/** All that `heartbeatOf` reads. */
export function cutNode({ metadata, spec, status }: NodeWithConditions): NodeWithConditions {
  const { name, labels, creationTimestamp } = metadata;
  const conditions = status?.conditions?.filter((each) => each.type === NODE_CONDITION || isLoss(each));
  return { metadata: { name, labels, creationTimestamp }, spec: { taints: spec?.taints }, status: { conditions } };
}

export function heartbeatOf(node: NodeWithConditions, placements: Placement[] = []): Heartbeat {
  const { metadata, status } = node;
  const condition = status?.conditions?.find(({ type }) => type === NODE_CONDITION);
  return {
    at: condition?.lastHeartbeatTime ? Date.parse(condition.lastHeartbeatTime) : undefined,
    isBehind: condition?.status === 'Unknown' && condition.reason === 'ReportNotWritten',
    isUntargeted: !isTargeted(node, placements),
    nodeType: nodeTypeOf(node),
    joinedAt: metadata.creationTimestamp ? Date.parse(metadata.creationTimestamp) : undefined,
    lostAt: lostAtOf(node),
  };
}

/** Why a node has no report. Only `missing` is a fault. */
export function absenceOf(heartbeat: Heartbeat, now: number): 'untargeted' | 'joining' | 'missing' {
  const { at, lostAt, isUntargeted, joinedAt = -Infinity } = heartbeat;
  if (isUntargeted) return 'untargeted';
  return (at ?? lostAt) === undefined && Math.abs(now - joinedAt) < JOINING_MS ? 'joining' : 'missing';
}

/** When a stale report was last vouched for, in RFC 3339. Undefined while it is current. */
export function staleSinceOf(
  { observedAt, staleAfterMs }: { observedAt: number; staleAfterMs: number },
  { at, isBehind = false, lostAt = -Infinity }: Heartbeat,
  now: number,
): string | undefined {
  // A time from a clock that is far ahead would vouch for good.
  const times = [observedAt, ...(at === undefined || isBehind ? [] : [at])].filter(
    (time) => time <= now + staleAfterMs,
  );
  const latest = Math.max(...times);
  if (!isBehind && now - latest <= staleAfterMs && latest >= lostAt) return undefined;
  return isoTime(times.length > 0 ? latest : observedAt);
}
