import { NODE_CONDITION } from '../model/fleet.ts';

export interface NodeWithConditions {
  metadata: { name: string };
  status?: { conditions?: { type: string; status: string; reason?: string; lastHeartbeatTime?: string | null }[] };
}

/** What a Node says of its agent. */
export interface Heartbeat {
  at?: number;
  /** The agent lives, but could not write what it last saw. */
  isBehind?: boolean;
}

export function heartbeatOf({ status }: NodeWithConditions): Heartbeat {
  const condition = status?.conditions?.find(({ type }) => type === NODE_CONDITION);
  return {
    at: condition?.lastHeartbeatTime ? Date.parse(condition.lastHeartbeatTime) : undefined,
    isBehind: condition?.status === 'Unknown' && condition.reason === 'ReportNotWritten',
  };
}

/** When a stale report was last vouched for, in RFC 3339. Undefined while it is current. */
export function staleSinceOf(
  { observedAt, staleAfterMs }: { observedAt: number; staleAfterMs: number },
  { at, isBehind = false }: Heartbeat,
  now: number,
): string | undefined {
  // A time from a clock that is far ahead would vouch for good.
  const times = [observedAt, ...(at === undefined || isBehind ? [] : [at])].filter(
    (time) => time <= now + staleAfterMs,
  );
  const latest = Math.max(...times);
  if (!isBehind && now - latest <= staleAfterMs) return undefined;
  return new Date(times.length > 0 ? latest : observedAt).toISOString();
}
