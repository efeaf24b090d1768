// The census's tally of pods that have ended, and of what Jobs leave behind.
import { sharedLabels, type Meta } from '../../core/object.ts';
import { hazardOfDeleting, podBlocker, whatStarted } from '../../evidence/jobs/job-run.ts';
import type { MakerMetadata } from '../../evidence/objects/maker-tally.ts';
import { creatorOf, ownerOf } from '../../evidence/objects/names.ts';
import { byName, type Listing, type Tally } from '../../evidence/pods/census.ts';
import { isUnfinished, shortMessage } from '../../evidence/pods/pod.ts';
import { statusesOf, trimPod, type ApiPod } from '../../evidence/pods/trim-pod.ts';
import { timeOf, trimMetadata } from '../../platform/kube/metadata.ts';
import {
  forgetsEndedPods,
  formerJobOf,
  isJob,
  type BriefPod,
  type Casualties,
  type FloodParts,
  type JobPods,
  type PodGroup,
  type Runs,
  type Strays,
} from './parts.ts';

export function tallyEndedPods({ jobs }: Listing): Tally<FloodParts['pods']> {
  const cronJobRuns = new Set(jobs.map((job) => job.uid));
  const casualties = new Map<string, Casualties>();
  const strays = new Map<string, Strays>();
  const byJob = new Map<string, JobPods>();
  const runs = new Map<string, Runs>();
  let count = 0;
  return {
    add(pod) {
      const meta = trimMetadata(pod.metadata);
      const { controller, namespace = '', labels = {} } = meta;
      const hasEnded = !isUnfinished(pod.status ?? {});
      if (hasEnded) count++;
      if (controller && isJob(controller) && !cronJobRuns.has(controller.uid)) addToJob(byJob, controller.uid, pod);
      if (meta.deletedAt !== undefined) return;

      const job = formerJobOf(pod);
      if (job)
        groupIn(strays, `${namespace}/${job.uid}`, { namespace, labels, job, pods: [] }).pods.push(briefStray(pod));
      else if (hasEnded && !addCasualty(casualties, pod, meta)) addRun(runs, pod, meta);
    },
    result: () => ({
      ended: {
        count,
        casualties: [...casualties.values()],
        strays: [...strays.values()],
        byJob: [...byJob.values()],
        runs: [...runs]
          .sort(([a], [b]) => (a < b ? -1 : 1))
          .map(([, group]) => ({ ...group, endedAt: group.endedAt.sort((a, b) => a - b) })),
      },
    }),
    sort({ ended }) {
      for (const { notable } of ended?.byJob ?? []) notable?.sort(byName);
      sortGroups(ended?.casualties ?? []);
      sortGroups(ended?.strays ?? []);
    },
  };
}

function sortGroups(groups: PodGroup[]): void {
  for (const { pods } of groups) pods.sort(byName);
  const firstOf = ({ namespace, pods }: PodGroup): Pick<Meta, 'namespace' | 'name'> => ({
    namespace,
    name: pods[0]?.name ?? '',
  });
  groups.sort((a, b) => byName(firstOf(a), firstOf(b)));
}

export function briefPod(pod: ApiPod): BriefPod {
  const { name, uid, createdAt, keep } = trimMetadata(pod.metadata);
  const endedAt = isUnfinished(pod.status ?? {}) ? undefined : endOf(pod, createdAt);
  return { name, uid, createdAt, keep, endedAt, obstacle: obstacleOf(pod) };
}

/** A delete of a stuck run that is cut short after its Job has gone leaves one that has not ended, and may go too. */
export function briefStray(body: ApiPod): BriefPod {
  const brief = briefPod(body);
  if (brief.endedAt !== undefined) return brief;
  const pod = trimPod(body);
  const blocker = whatStarted(pod) === undefined ? podBlocker(pod, undefined) : undefined;
  return blocker && !hazardOfDeleting(blocker, [pod]) ? { ...brief, obstacle: undefined, isStuck: true } : brief;
}

function obstacleOf(pod: ApiPod): string | undefined {
  const { metadata, spec, status = {} } = pod;
  if (isUnfinished(status)) return 'it has not finished';
  // The control plane fails the pods of a lost node without the kubelet's word that they have stopped.
  if (statusesOf(pod).some(({ state }) => state?.running)) return 'a container of it was last seen running';
  if ((metadata.ownerReferences?.length ?? 0) > 1) return 'it has a second owner, which may still need it';
  const claim = spec.volumes?.find((volume) => 'ephemeral' in volume);
  if (claim) return `the claim of its volume ${claim.name} would be deleted with it`;
  const volume = spec.volumes?.some(({ emptyDir }) => emptyDir) ? trimPod(pod).propagatingVolume : undefined;
  return volume && `whatever is mounted in its Bidirectional emptyDir ${volume} would be wiped`;
}

/** A pod has no time of ending, so this is the latest time in its status. */
function endOf(pod: ApiPod, createdAt: number): number {
  const times = [
    pod.status?.startTime,
    ...(pod.status?.conditions ?? []).map(({ lastTransitionTime }) => lastTransitionTime),
    ...statusesOf(pod).map(({ state }) => state?.terminated?.finishedAt),
  ];
  return Math.max(createdAt, ...times.map((time) => timeOf(time) ?? 0));
}

function addToJob(byJob: Map<string, JobPods>, jobUid: string, pod: ApiPod): void {
  const pods = byJob.get(jobUid) ?? { jobUid, count: 0 };
  byJob.set(jobUid, pods);
  pods.count++;
  const brief = briefPod(pod);
  if (brief.keep !== undefined || brief.obstacle !== undefined) (pods.notable ??= []).push(brief);
}

function addRun(
  runs: Map<string, Runs>,
  pod: ApiPod,
  { namespace = '', name, labels = {}, createdAt, keep }: Meta,
): void {
  const owner = ownerOf(pod.metadata);
  if (isJob(owner) || (keep !== undefined && keep !== 'false')) return;
  const sample = { example: name, owner, manager: creatorOf((pod.metadata as MakerMetadata).managedFields) };
  const key = `${namespace}/${owner?.kind ?? ''}`;
  const group = runs.get(key) ?? { namespace, labels, ...sample, endedAt: [] };
  runs.set(key, group);
  if (name < group.example) Object.assign(group, sample);
  group.labels = sharedLabels([group, { labels }]);
  group.endedAt.push(endOf(pod, createdAt));
}

/** False for a pod that is none. */
function addCasualty(
  casualties: Map<string, Casualties>,
  pod: ApiPod,
  { controller: owner, namespace = '', labels = {} }: Meta,
): boolean {
  const { reason: given, message, phase, conditions } = pod.status ?? {};
  const disruption = conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  // A pod that ran past its own deadline ended as its spec asked. A replica is never meant to end at all.
  const imposed = given === 'DeadlineExceeded' ? undefined : (given ?? disruption?.reason);
  const reason = imposed ?? (forgetsEndedPods(owner) ? (given ?? phase) : undefined);
  if (!reason) return false;

  const empty = { namespace, labels, owner, pods: [], explanations: [] };
  const { pods, explanations } = groupIn(casualties, `${namespace}/${owner?.uid ?? ''}`, empty);
  const brief = briefPod(pod);
  const at = brief.endedAt ?? brief.createdAt;
  pods.push({ ...brief, endedAt: at, reason, node: pod.spec.nodeName });

  const words = message ?? disruption?.message;
  if (!words) return true;
  const known = explanations.find((each) => each.reason === reason);
  if (!known) explanations.push({ reason, message: shortMessage(words), at });
  else if (at > known.at) Object.assign(known, { message: shortMessage(words), at });
  return true;
}

function groupIn<Group extends PodGroup>(groups: Map<string, Group>, key: string, empty: NoInfer<Group>): Group {
  const group = groups.get(key) ?? empty;
  groups.set(key, group);
  group.labels = sharedLabels([group, empty]);
  return group;
}
