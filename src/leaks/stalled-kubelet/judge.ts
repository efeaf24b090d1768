import { formatDuration } from '../../core/duration.ts';
import type { Leak } from '../../core/finding.ts';
import { isServerless } from '../../core/node-type.ts';
import { describeObject } from '../../core/object.ts';
import { counted } from '../../core/prose.ts';
import { kubectlCommand, operand, shellCommand } from '../../core/shell.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';

/** The pods bound to one node for which its kubelet has reported nothing. */
export interface Backlog {
  node: string;
  /** When the listing began. A pod may have been acknowledged at any time since. */
  listedAt: number;
  /** When the kubelet last took up any other pod. */
  lastAcknowledgedAt?: number;
  pods: { namespace?: string; name: string; boundAt: number }[];
}

/** Unset when there are none. */
export interface Backlogs {
  backlogs?: Backlog[];
}

const MOST_NAMED = 5;

const ON_THE_NODE = [
  shellCommand('bilge', 'scan', '--scope', 'node', '--min-age', '0s'),
  shellCommand('journalctl', '--unit', 'kubelet', '--lines', '100'),
];

export function judgeStalledKubelet({
  parts,
  origin,
  minAgeMs,
  thresholds,
}: RuleInput<Given<'nodes'> & { pods: Backlogs }, 'silence'>): RuleResult {
  const nodes = new Map(parts.nodes.map((node) => [node.name, node]));
  const leaks = (parts.pods.backlogs ?? []).flatMap(({ node, listedAt, lastAcknowledgedAt = 0, pods }): Leak | [] => {
    const { type, ready, readySince = 0 } = nodes.get(node) ?? {};
    const waiting = pods.toSorted((a, b) => a.boundAt - b.boundAt);
    if (!ready || !waiting[0] || isServerless(type)) return [];
    // A kubelet that has just come back, or is working through a burst, is slow and not stalled.
    const silentMs = listedAt - Math.max(waiting[0].boundAt, readySince, lastAcknowledgedAt);
    if (silentMs < Math.max(minAgeMs, thresholds.silence)) return [];
    const isLinux = type === undefined;
    return {
      severity: 'critical',
      node,
      subject: { kind: 'Node', name: node },
      drives: [`kubelet on ${node}`],
      suffers: [`kubelet on ${node}`],
      summary: `This node is Ready, but its kubelet has taken up no pod for ${formatDuration(silentMs)}, with ${counted(pods.length, 'pod')} waiting.`,
      cause:
        "the kubelet's heartbeat runs apart from the loop that starts pods, and that loop does not move; a hung mount is one thing that blocks it",
      evidence: waiting
        .slice(0, MOST_NAMED)
        .map(
          (pod) =>
            `${describeObject({ kind: 'Pod', ...pod })} was bound ${formatDuration(listedAt - pod.boundAt)} ago, and has no status from the kubelet`,
        ),
      victims: waiting.map(({ namespace, name }) => ({
        subject: { kind: 'Pod', namespace, name },
        what: 'waiting to start',
      })),
      held: { pods: pods.length },
      remedy: {
        summary: `cordon the node so that no more pods are sent there, then ${isLinux ? 'run the last two commands on it' : "read its kubelet's log"}`,
        steps: [],
        commands: [kubectlCommand(origin.context, 'cordon', operand(node)), ...(isLinux ? ON_THE_NODE : [])],
      },
      prevention: "alert on pods that have a nodeName and no startTime: the Node's conditions do not show this",
    };
  });
  return { leaks };
}
