import { groupBy } from '../../core/collections.ts';
import { namespacesIn } from '../../core/namespaces.ts';
import type { WaitingPods } from '../../evidence/pods/claims.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import { surroundingsOf, type Blockage, type Blocker, type Surroundings } from './blockage.ts';
import { chainsIn, overdueMsOf } from './chain.ts';
import type { DeletionParts } from './deletions.ts';
import { leakOf } from './describe.ts';
import { blockersOfNamespace } from './namespaces.ts';
import { victimsOf } from './victims.ts';

type Parts = Given<never, 'namespaces' | 'nodes'> &
  Partial<DeletionParts> & { pods: DeletionParts['pods'] & WaitingPods };

export function judgeStuckTerminating(input: Omit<RuleInput<Parts, 'overdue'>, 'isExcluded'>): RuleResult {
  const { parts, origin, now, minAgeMs, thresholds } = input;
  const chosen = origin.isIncidental ? [] : namespacesIn(origin.namespace);
  if (chosen.length > 1) {
    const each = chosen.map((namespace) => ({ ...input, origin: { ...origin, namespace } }));
    return { leaks: each.flatMap((narrow) => judgeStuckTerminating(narrow).leaks) };
  }
  const { terminating } = parts.pods;
  // Without its pods, a namespace that waits for a grace period would look stuck.
  if (!terminating) return { leaks: [] };
  const floorMs = Math.max(minAgeMs, thresholds.overdue);
  const nodes = parts.nodes && new Map(parts.nodes.map((node) => [node.name, node]));
  // A saved snapshot may hold more than was asked for. A dump of several namespaces names them all.
  const only = origin.namespace?.includes(',') ? undefined : origin.namespace;
  const surroundings: Surroundings = { ...surroundingsOf(parts.deletions), nodes, context: origin.context, only };
  const { readAt = now, namespaces: states } = surroundings;

  const isAsked = ({ namespace }: { namespace?: string }): boolean => namespace === (only ?? namespace);
  const gone = new Set(surroundings.gone);
  const pods = terminating
    .filter(isAsked)
    .map((pod) => ({ ...pod, overdueMs: overdueMsOf(pod, surroundings) }))
    .sort(longestFirst);
  const objects = (parts.objects?.terminating ?? [])
    .filter(
      (object) => (isAsked(object) || (origin.isIncidental === true && !object.namespaced)) && !gone.has(object.uid),
    )
    .map((object) => ({ ...object, overdueMs: (parts.objects?.listedAt ?? now) - object.deletedAt }))
    .sort(longestFirst);
  const deleted = (parts.namespaces ?? []).flatMap(({ name, uid, deletedAt }) => {
    const state = states?.find((each) => each.name === name);
    const hasGoneSince = states && !state;
    if (name !== (only ?? name) || deletedAt === undefined || hasGoneSince) return [];
    return { name, uid, overdueMs: readAt - deletedAt, state };
  });
  const deletedNamespaces = new Set(deleted.map(({ name }) => name));
  const blockerOf = chainsIn({ pods, objects, deletedNamespaces, floorMs }, surroundings);

  const blockages = new Map<string, Blockage>();
  const blockageOf = (blocker: Blocker): Blockage => {
    const key = [blocker.kind, blocker.namespace, blocker.name].join(' ');
    const blockage = blockages.get(key) ?? { ...blocker, pods: [], objects: [], namespaces: [], ends: new Set() };
    blockages.set(key, blockage);
    blockage.ends.add(blocker.at);
    return blockage;
  };
  const contents = [...pods, ...objects].map((each) => {
    const blocker = blockerOf(each);
    if (blocker && 'released' in each) blockageOf(blocker).pods.push(each);
    else if (blocker && 'resource' in each) blockageOf(blocker).objects.push(each);
    return { namespace: each.namespace, isPod: 'released' in each, finalizers: each.finalizers, blocker };
  });
  const contentsOf = groupBy(contents, ({ namespace }) => namespace);
  for (const namespace of deleted.filter(({ overdueMs }) => overdueMs >= floorMs).sort(longestFirst)) {
    const blockers = blockersOfNamespace(namespace, contentsOf.get(namespace.name) ?? [], surroundings);
    for (const blockage of new Set(blockers.map(blockageOf))) blockage.namespaces.push(namespace);
  }

  return {
    leaks: [...blockages.values()].map((blockage) => ({
      ...leakOf(blockage, surroundings),
      victims: victimsOf(blockage, surroundings, parts.pods),
    })),
  };
}

function longestFirst(a: { overdueMs: number }, b: { overdueMs: number }): number {
  return b.overdueMs - a.overdueMs;
}
