import { whyKept } from '../../core/keep.ts';
import { describeObject, type Meta, type ObjectRef, type Owner } from '../../core/object.ts';
import { listed } from '../../core/prose.ts';
import type { Step } from '../../core/step.ts';
import type { PartialDump } from '../../evidence/cluster/partial-dump.ts';
import type { OldJob } from '../../evidence/jobs/batch.ts';
import { ownerOf } from '../../evidence/objects/names.ts';
import { isUnfinished } from '../../evidence/pods/pod.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';

/** As little of a pod as will do: a cluster may have 100,000 of these. */
export interface BriefPod extends Pick<Meta, 'name' | 'uid' | 'createdAt' | 'keep'> {
  /** Unset while it may still run. */
  endedAt?: number;
  /** Why bilge will not delete it. */
  obstacle?: string;
  /** Set on a stray that waits for its image, and would run outside any Job if that came. */
  isStuck?: boolean;
}

export interface PodGroup<Member extends BriefPod = BriefPod> {
  namespace: string;
  /** Those that all of its pods share. */
  labels: Record<string, string>;
  pods: Member[];
}

export interface Casualty extends BriefPod {
  endedAt: number;
  reason: string;
  node?: string;
}

/** The evicted, rejected and shut-down pods of one controller, or those of a namespace that have none. */
export interface Casualties extends PodGroup<Casualty> {
  owner?: Owner;
  /** The kubelet's latest words for each reason. */
  explanations: { reason: string; message: string; at: number }[];
}

/** Pods with no owner, whose labels name the Job that made them. */
export interface Strays extends PodGroup {
  job: { name: string; uid: string };
}

/** The pods of one Job that no CronJob controls. */
export interface JobPods {
  jobUid: string;
  count: number;
  /** Those that may stand in the way of deleting it. */
  notable?: BriefPod[];
}

/** A namespace's pods that ended by themselves, and whose owners are of one kind other than Job, or that have none. */
export interface Runs {
  namespace: string;
  /** Those that all of them share. */
  labels: Record<string, string>;
  /** The name of one, with its owner and its field manager. */
  example: string;
  owner?: Owner;
  manager?: string;
  /** The earliest first. */
  endedAt: number[];
}

interface EndedPods {
  /** Every pod that has succeeded or failed. */
  count: number;
  casualties: Casualties[];
  strays: Strays[];
  byJob: JobPods[];
  /** Unset in an older snapshot. */
  runs?: Runs[];
}

export interface FloodParts {
  /** `ended` is unset in a snapshot that did not look for them. */
  pods: { ended?: EndedPods };
  'terminated-pods': {
    /** Unset unless the whole cluster was read. */
    count?: number;
    /** The UIDs of owners that are known to make no more pods. */
    stopped: string[];
  };
  'old-jobs': {
    jobs: OldJob[];
    /** The UIDs of the strays' Jobs that are known to be gone. */
    deleted: string[];
  };
}

export interface DeletePodStep extends Step {
  action: 'delete-pod';
  pod: ObjectRef;
  /** Its controller when it was judged. Unset for a pod that a deleted Job left behind. */
  ownerUid?: string;
}

export interface DeleteFinishedJobStep extends Step {
  action: 'delete-finished-job';
  job: ObjectRef;
  /** How many pods it has. A finished Job gets no more, so a consistent reading has counted them all. */
  fullCount?: number;
}

/** These replace a pod that has ended and never look at it again. Other groups have kinds of the same names. */
export function forgetsEndedPods(owner: Owner | undefined): boolean {
  return owner?.apiVersion === 'apps/v1' && ['ReplicaSet', 'DaemonSet', 'StatefulSet'].includes(owner.kind);
}

export function isJob(owner: Owner | undefined): boolean {
  return owner?.apiVersion === 'batch/v1' && owner.kind === 'Job';
}

/** Why a pod must stay, by its own state or by the keep annotation on it or on its namespace. */
export function whyPodStays(pod: BriefPod, namespace: Meta | undefined, now: number): string | undefined {
  const bearers = [
    { what: `Pod ${pod.name}`, keep: pod.keep },
    { what: `Namespace ${namespace?.name ?? ''}`, keep: namespace?.keep },
  ];
  return pod.obstacle ?? whyKept(bearers, pod.endedAt ?? pod.createdAt, now);
}

export function whyPodsHoldJob(pods: readonly BriefPod[], now: number): string | undefined {
  for (const pod of pods) {
    const reason = whyPodStays(pod, undefined, now);
    if (reason) return `its pod ${pod.name} must stay: ${reason}`;
  }
  return undefined;
}

export function deletePodStep(pod: BriefPod, namespace: string, owner?: Owner): DeletePodStep {
  const ref = { apiVersion: 'v1', kind: 'Pod', namespace, name: pod.name, uid: pod.uid };
  return {
    action: 'delete-pod',
    risk: forgetsEndedPods(owner) ? 'safe' : 'disruptive',
    target: describeObject(ref),
    identity: pod.uid,
    keep: { object: ref, namespace, since: pod.endedAt ?? pod.createdAt },
    pod: ref,
    ownerUid: owner?.uid,
  };
}

/** Deleting a Job without its pods takes their owner reference away, and leaves their labels. */
export function formerJobOf({ metadata: { ownerReferences = [], labels = {} } }: ApiPod): Strays['job'] | undefined {
  const [name, uid] = ['job-name', 'controller-uid'].map((key) => labels[`batch.kubernetes.io/${key}`] ?? labels[key]);
  return ownerReferences.length === 0 && name && uid ? { name, uid } : undefined;
}

export function hasEndedOrIsOfJob(pod: ApiPod): boolean {
  const isOfJob = pod.metadata.ownerReferences?.some(isJob) === true || formerJobOf(pod) !== undefined;
  return isOfJob || !isUnfinished(pod.status ?? {});
}

export function hasEndedOutsideJob({ metadata, status = {} }: ApiPod): boolean {
  return !isUnfinished(status) && !isJob(ownerOf(metadata));
}

/** A Job that is not in a dump is not known to be gone. */
export function withholdDeletedJobs({ pods, 'old-jobs': part }: Partial<FloodParts>, dump: PartialDump): void {
  if (!part) return;
  const filtered = dump.whyFiltered('jobs');
  if (filtered !== undefined) dump.note('old-jobs', filtered, 'error');
  const strays = pods?.ended?.strays ?? [];
  const [withoutJobs, withoutPods] = [dump.lacking('jobs', strays), dump.lacking('pods', part.jobs)];
  const unknown = new Set(strays.flatMap(({ namespace, job }) => (withoutJobs.includes(namespace) ? job.uid : [])));
  part.deleted = filtered === undefined ? part.deleted.filter((uid) => !unknown.has(uid)) : [];
  if (withoutJobs.length > 0)
    dump.note('old-jobs', `pods in ${listed(withoutJobs)} were not judged: the dump has no jobs there`);
  if (withoutPods.length > 0)
    dump.note('old-jobs', `Jobs' pods in ${listed(withoutPods)} were not counted: the dump has none there`);
}
