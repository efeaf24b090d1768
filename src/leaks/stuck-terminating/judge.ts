import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Condition, Leak } from '../../core/finding.ts';
import { namespacesIn } from '../../core/namespaces.ts';
import { describeObject, sharedLabels } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import {
  blockerOfPod,
  blockersOfNamespace,
  overdueMsOf,
  type Blockage,
  type Blocker,
  type StuckNamespace,
  type StuckPod,
  type Surroundings,
} from './blockers.ts';
import type { DeletionParts } from './deletions.ts';
import { DIAGNOSES } from './diagnoses.ts';

const MOST_NAMED = 5;

export function judgeStuckTerminating({
  parts,
  origin,
  now,
  minAgeMs,
  thresholds,
}: Omit<
  RuleInput<Given<never, 'namespaces' | 'nodes'> & Pick<DeletionParts, 'pods'> & Partial<DeletionParts>, 'overdue'>,
  'isExcluded'
>): RuleResult {
  const { terminating } = parts.pods;
  // Without its pods, a namespace that waits for a grace period would look stuck.
  if (!terminating) return { leaks: [] };
  const chosen = origin.isIncidental ? [] : namespacesIn(origin.namespace);
  if (chosen.length > 1) {
    const each = chosen.map((namespace) => ({ parts, origin: { ...origin, namespace }, now, minAgeMs, thresholds }));
    return { leaks: each.flatMap((input) => judgeStuckTerminating(input).leaks) };
  }
  const floorMs = Math.max(minAgeMs, thresholds.overdue);
  const nodes = parts.nodes && new Map(parts.nodes.map((node) => [node.name, node]));
  // A saved snapshot may hold more than was asked for. A dump of several namespaces names them all.
  const only = origin.namespace?.includes(',') ? undefined : origin.namespace;
  const surroundings: Surroundings = { ...parts.deletions, nodes, context: origin.context, only };

  const blockages = new Map<string, Blockage>();
  const blockageOf = (blocker: Blocker): Blockage => {
    const key = `${blocker.kind} ${blocker.name}`;
    const blockage = blockages.get(key) ?? { ...blocker, pods: [], namespaces: [] };
    blockages.set(key, blockage);
    return blockage;
  };

  const pods = terminating
    .filter(({ namespace }) => namespace === (only ?? namespace))
    .map((pod) => ({ ...pod, overdueMs: overdueMsOf(pod, surroundings) }))
    .sort(longestFirst)
    .map((pod) => ({ pod, blocker: pod.overdueMs >= floorMs ? blockerOfPod(pod, surroundings) : undefined }));
  for (const { pod, blocker } of pods) if (blocker) blockageOf(blocker).pods.push(pod);

  const podsOf = groupBy(pods, ({ pod }) => pod.namespace);
  const { readAt = now, namespaces: states } = surroundings;
  const namespaces = (parts.namespaces ?? []).flatMap(({ name, deletedAt }) => {
    if (name !== (only ?? name) || deletedAt === undefined || readAt - deletedAt < floorMs) return [];
    const state = states?.find((each) => each.name === name);
    const hasGoneSince = states && !state;
    return hasGoneSince ? [] : [{ name, overdueMs: readAt - deletedAt, state }];
  });
  for (const namespace of namespaces.sort(longestFirst)) {
    const ofPods = (podsOf.get(namespace.name) ?? []).map(({ blocker }) => blocker);
    for (const blockage of new Set(blockersOfNamespace(namespace, ofPods, surroundings).map(blockageOf)))
      blockage.namespaces.push(namespace);
  }

  return { leaks: [...blockages.values()].map((blockage) => leakOf(blockage, surroundings)) };
}

function longestFirst(a: { overdueMs: number }, b: { overdueMs: number }): number {
  return b.overdueMs - a.overdueMs;
}

function leakOf(blockage: Blockage, surroundings: Surroundings): Leak {
  const { type, kind, name, pods, namespaces } = blockage;
  const { cause, evidence, advice, inspect, prevention } = DIAGNOSES[type](blockage, surroundings);
  const hasFailed = namespaces.some(({ state }) => state?.conditions.some((each) => each.type.endsWith('Failure')));
  return {
    // With no blocker and no failure, a namespace may only be large.
    severity: type === 'unknown' && !hasFailed ? 'info' : 'warning',
    node: kind === 'Node' ? name : undefined,
    subject: subjectOf(blockage, surroundings),
    labels: sharedLabels(pods),
    suffers:
      type === 'kubelet' ? [...pods.map(({ uid }): Condition => `volumes of ${uid}`), `kubelet on ${name}`] : undefined,
    summary: summaryOf(blockage),
    cause,
    evidence: [
      ...evidence,
      ...possibleWebhooks(blockage, surroundings),
      ...pods.slice(0, MOST_NAMED).map(describePod),
      ...namespaces.slice(0, MOST_NAMED).map(describeNamespace),
    ],
    held: pods.length > 0 ? { pods: pods.length } : {},
    remedy: {
      summary: advice,
      steps: [],
      commands: [...inspect, ...inspectOldest(blockage)].map((words) => kubectlCommand(surroundings.context, ...words)),
    },
    prevention,
  };
}

/** `-n` selects findings by their subjects' namespace, which a blocker does not have. */
function subjectOf({ kind, name, pods: [pod] }: Blockage, { only }: Surroundings): Leak['subject'] {
  if (only === undefined) return { kind, name };
  return pod ? { kind: 'Pod', namespace: only, name: pod.name, uid: pod.uid } : { kind, namespace: only, name };
}

function summaryOf({ pods, namespaces }: Blockage): string {
  const total = pods.length + namespaces.length;
  const what = [
    ...(pods.length > 0 ? [counted(pods.length, 'pod')] : []),
    ...(namespaces.length > 0 ? [counted(namespaces.length, 'namespace')] : []),
  ];
  const longest = formatDuration(Math.max(pods[0]?.overdueMs ?? 0, namespaces[0]?.overdueMs ?? 0));
  return `${listed(what)} ${total === 1 ? 'is still Terminating, and is' : 'are still Terminating, and are up to'} ${longest} overdue.`;
}

function possibleWebhooks({ type, pods }: Blockage, { webhooks = [] }: Surroundings): string[] {
  if (!['kubelet', 'provider', 'finalizer'].includes(type)) return [];
  const uids = new Set(pods.map(({ uid }) => uid));
  return webhooks
    .filter((webhook) => webhook.outage && webhook.pods.some((uid) => uids.has(uid)))
    .map(
      ({ name }) => `webhook ${name} fails closed and is unreachable: it is the blocker if its matchConditions apply`,
    );
}

function describePod(pod: StuckPod): string {
  const { overdueMs, running, finalizers } = pod;
  return [
    `${describeObject({ kind: 'Pod', ...pod })} is ${formatDuration(overdueMs)} overdue`,
    ...(running.length > 0 ? [`last seen running: ${listed(running)}`] : []),
    ...(finalizers.length > 0 ? [`finalizers: ${listed(finalizers.map(({ name }) => name))}`] : []),
  ].join('; ');
}

function describeNamespace({ name, overdueMs, state }: StuckNamespace): string {
  const messages = state?.conditions.map(({ message }) => message) ?? [];
  return [`Namespace ${name} was deleted ${formatDuration(overdueMs)} ago`, ...messages].join('; ');
}

function inspectOldest({ type, pods: [pod], namespaces: [namespace] }: Blockage): string[][] {
  if (pod) return [['describe', '-n', pod.namespace ?? '', 'pod', operand(pod.name)]];
  if (!namespace) return [];
  const remaining = type === 'finalizer' ? (namespace.state?.remaining ?? []) : [];
  return [
    ['describe', 'namespace', operand(namespace.name)],
    ...(remaining.length > 0 ? [['get', '-n', namespace.name, operand(remaining.join(','))]] : []),
  ];
}
