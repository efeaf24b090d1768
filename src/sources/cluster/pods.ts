import type { NodeLoad, PodCensus } from '../../model/cluster.ts';
import { isOomKill } from '../../model/oom-loop.ts';
import { isUnfinished } from '../../model/pod.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';
import { addToBacklog, type Backlogs } from './backlog.ts';
import { addToEnded, endedPodsOf, newEndedTally, type EndedTally } from './ended-pods.ts';
import { trimTerminating } from './terminating.ts';
import { trimPod, type ApiPod } from './trim-pod.ts';

type Tally = Omit<PodCensus, 'loads' | 'backlogs' | 'ended'> & {
  ended: EndedTally;
  loads: Map<string, NodeLoad>;
  backlogs: Backlogs;
};

export const pods = defineSource({
  name: 'pods',
  // Jobs come first, so that no Job seems to lack a pod only because it was made after the pods were listed.
  after: ['jobs'],
  async read({ api, namespace, consistent, signal, now }, { jobs = [] }) {
    const unfinishedJobs = new Set(jobs.filter((job) => !job.finished).map((job) => job.uid));
    const cronJobRuns = new Set(jobs.map((job) => job.uid));
    const listedAt = now();
    const { loads, backlogs, ended, ...kept } = await api().fold(
      resourcePath('v1', 'pods', namespace),
      { consistent, signal },
      (): Tally => ({
        ofJobs: [],
        oomKilled: [],
        terminating: [],
        loads: new Map(),
        backlogs: new Map(),
        ended: newEndedTally(),
      }),
      (tally, pod: ApiPod) => {
        const owner = pod.metadata.ownerReferences?.find((reference) => reference.controller);
        if (owner && unfinishedJobs.has(owner.uid)) tally.ofJobs.push({ ...trimPod(pod), labels: undefined });
        const overdue = trimTerminating(pod, listedAt);
        if (overdue) tally.terminating?.push(overdue);
        addToEnded(tally.ended, pod, cronJobRuns);
        addToBacklog(tally.backlogs, pod);
        if (!isUnfinished(pod.status ?? {})) return;
        if (pod.spec.nodeName) addLoad(tally.loads, pod.spec.nodeName, owner?.kind);
        if (!hasRestartedWithMemoryVolume(pod)) return;
        const trimmed = trimPod(pod);
        if (trimmed.containers.some(({ endings }) => endings.some(isOomKill))) tally.oomKilled.push(trimmed);
      },
    );
    const waiting = [...backlogs.values()].filter((backlog) => backlog.pods.length > 0);
    return {
      ...kept,
      ended: endedPodsOf(ended),
      loads: namespace === undefined ? [...loads.values()] : undefined,
      backlogs: waiting.length > 0 ? waiting.map((backlog) => ({ ...backlog, listedAt })) : undefined,
    };
  },
});

function addLoad(loads: Tally['loads'], node: string, ownerKind: string | undefined): void {
  const load = loads.get(node) ?? { node, pods: 0, workloads: 0 };
  loads.set(node, load);
  load.pods++;
  if (ownerKind !== 'DaemonSet' && ownerKind !== 'Node') load.workloads++;
}

export function hasRestartedWithMemoryVolume({ spec, status }: ApiPod): boolean {
  if (!spec.volumes?.some(({ emptyDir }) => emptyDir?.medium === 'Memory')) return false;
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return statuses.some(({ restartCount }) => restartCount);
}
