import { groupBy } from '../model/collections.ts';
import type { Leak, Spared } from '../model/finding.ts';
import { forgetsEndedPods, whyPodStays, type Casualty } from '../model/floods.ts';
import { defineRule } from './rule.ts';
import { describeFlood } from './terminated-pod-flood/leak.ts';

/** One replacement that failed is bad luck. */
const FEWEST_IN_A_LOOP = 3;

export const terminatedPodFlood = defineRule({
  id: 'terminated-pod-flood',
  title: 'Evicted, rejected and shut-down pods that pile up in the API',
  scope: 'cluster',
  needs: ['pods', 'terminated-pods'],
  wants: ['namespaces'],
  thresholds: {
    pods: { default: 20, unit: 'count', description: 'How many such pods of one owner make a flood' },
    newest: { default: 3, unit: 'count', description: 'How many pods of each reason are left for diagnosis' },
    recent: {
      default: 10 * 60_000,
      unit: 'duration',
      description: 'An owner is still at it if three pods that it made within this time have ended',
    },
    podGc: { default: 12_500, unit: 'count', description: "The controller manager's --terminated-pod-gc-threshold" },
  },
  find({ parts, origin, now, minAgeMs, thresholds }) {
    const namespaces = new Map(parts.namespaces?.map((namespace) => [namespace.name, namespace]));
    const { count, stopped } = parts['terminated-pods'];
    const isOld = ({ endedAt }: Casualty): boolean => minAgeMs === 0 || now - endedAt >= minAgeMs;
    const leaks: Leak[] = [];
    const spared: Spared[] = [];

    for (const group of parts.pods.ended?.casualties ?? []) {
      const { owner, namespace } = group;
      if (group.pods.length < thresholds.pods || !group.pods.some(isOld)) continue;
      const pods = group.pods.toSorted((a, b) => b.endedAt - a.endedAt || (a.uid < b.uid ? -1 : 1));
      const byReason = groupBy(pods, ({ reason }) => reason);
      const samples = new Set([...byReason.values()].flatMap((alike) => alike.slice(0, thresholds.newest)));

      function whyStays(pod: Casualty): string | undefined {
        if (!forgetsEndedPods(owner)) return 'it does not belong to a ReplicaSet, DaemonSet or StatefulSet';
        if (samples.has(pod)) return 'it is among the newest, which are left for diagnosis';
        return isOld(pod) ? whyPodStays(pod, namespaces.get(namespace), now) : 'it is younger than the minimum age';
      }

      const verdicts = pods.map((pod) => ({ pod, reason: whyStays(pod) }));
      const staying = verdicts.flatMap(({ pod, reason }) => (reason ? { identity: pod.uid, reason } : []));
      const deletable = verdicts.flatMap(({ pod, reason }) => (reason ? [] : pod)).reverse();
      const fresh = pods.filter(({ createdAt }) => now - createdAt < thresholds.recent);
      const isProducing = fresh.length >= FEWEST_IN_A_LOOP && !stopped.includes(owner?.uid ?? '');
      const recent = isProducing ? { pods: fresh, withinMs: thresholds.recent } : undefined;
      leaks.push(describeFlood({ ...group, pods, deletable, staying, recent }, now, origin.context));
      for (const each of staying) spared.push(each);
    }

    const detail = 'pod GC deletes none below this, and then any finished pod';
    const isShown = count !== undefined && count > 0 && origin.namespace === undefined && thresholds.podGc > 0;
    const limits = isShown ? [{ name: 'terminated-pods', used: count, limit: thresholds.podGc, detail }] : [];
    return { leaks, spared, limits };
  },
});
