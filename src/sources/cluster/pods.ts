import type { NodeLoad, PodCensus } from '../../model/cluster.ts';
import { isOomKill } from '../../model/oom-loop.ts';
import { isUnfinished } from '../../model/pod.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';
import { addToBacklog, type Backlogs } from './backlog.ts';
import { trimPod, type ApiPod } from './trim-pod.ts';

type Tally = Omit<PodCensus, 'loads' | 'backlogs'> & { loads: Map<string, NodeLoad>; backlogs: Backlogs };

export const pods = defineSource({
  name: 'pods',
  // Jobs come first, so that no Job seems to lack a pod only because it was made after the pods were listed.
  after: ['jobs'],
  async read({ api, namespace, consistent, signal, now }, { jobs = [] }) {
    const unfinishedJobs = new Set(jobs.filter((job) => !job.finished).map((job) => job.uid));
    const listedAt = now();
    const { loads, backlogs, ...kept } = await api().fold(
      resourcePath('v1', 'pods', namespace),
      { consistent, signal },
      (): Tally => ({ ofJobs: [], oomKilled: [], loads: new Map(), backlogs: new Map() }),
      (tally, pod: ApiPod) => {
        const owner = pod.metadata.ownerReferences?.find((reference) => reference.controller);
        if (owner && unfinishedJobs.has(owner.uid)) tally.ofJobs.push({ ...trimPod(pod), labels: undefined });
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

function hasRestartedWithMemoryVolume({ spec, status }: ApiPod): boolean {
  if (!spec.volumes?.some(({ emptyDir }) => emptyDir?.medium === 'Memory')) return false;
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return statuses.some(({ restartCount }) => restartCount);
}
