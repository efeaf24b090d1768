import { timeOf, trimMetadata, type ApiMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ReadContext } from '../source.ts';
import type { Job, OldJob } from './batch.ts';
import { deployerOf } from './cronjobs.ts';
import { templateDigest, type ApiPodTemplate } from './template-digest.ts';

export interface ApiJob extends ApiObject {
  metadata: ApiMetadata & { generation?: number };
  spec: {
    template: ApiPodTemplate;
    selector?: { matchLabels?: Record<string, string> };
    parallelism?: number;
    activeDeadlineSeconds?: number;
    ttlSecondsAfterFinished?: number;
    suspend?: boolean;
    managedBy?: string;
    podFailurePolicy?: { rules?: { action: string }[] };
  };
  status?: {
    active?: number;
    ready?: number;
    succeeded?: number;
    failed?: number;
    terminating?: number;
    uncountedTerminatedPods?: { succeeded?: string[]; failed?: string[] };
    conditions?: { type: string; status: string; reason?: string; lastTransitionTime?: string }[];
  };
}

/** What else the list of Jobs showed, for later sources of the same reading. It is no part of the snapshot. */
interface OtherJobs {
  uncollected: OldJob[];
  /** The namespaces of Jobs whose pods may have none of `JOB_LABELS`. */
  unlabelledIn: Set<string | undefined>;
}

/** One of these is in the selector of every Job that does not choose its own, and so on each of its pods. */
export const JOB_LABELS = ['batch.kubernetes.io/controller-uid', 'controller-uid'] as const;

const HOOKS = { 'argocd.argoproj.io/hook': 'an Argo CD hook', 'helm.sh/hook': 'a Helm hook' };

const OTHERS = new WeakMap<Job[], OtherJobs>();

export function trimJob({ metadata, spec, status = {} }: ApiJob): Job {
  const meta = trimMetadata(metadata);
  const { conditions = [], uncountedTerminatedPods: uncounted } = status;
  const outcome = (success: string, failure: string): Job['finished'] => {
    const found = conditions.find((each) => each.status === 'True' && [success, failure].includes(each.type));
    return (
      found && {
        at: timeOf(found.lastTransitionTime) ?? meta.createdAt,
        succeeded: found.type === success,
        ...(found.reason === 'DeadlineExceeded' && { isCutShort: true }),
      }
    );
  };
  const finished = outcome('Complete', 'Failed');
  const counts = [status.ready, status.succeeded, status.failed, status.terminating];
  const queue = metadata.labels?.['kueue.x-k8s.io/queue-name'] && 'Kueue';
  return {
    ...meta,
    labels: undefined,
    scheduledAt: scheduledTime(metadata, meta.controller?.name),
    template: templateDigest(spec.template),
    deadlineMs: spec.activeDeadlineSeconds === undefined ? undefined : spec.activeDeadlineSeconds * 1000,
    suspended: spec.suspend === true || spec.parallelism === 0,
    managedBy: spec.managedBy && spec.managedBy !== 'kubernetes.io/job-controller' ? spec.managedBy : queue,
    finished,
    ending: finished ? undefined : outcome('SuccessCriteriaMet', 'FailureTarget'),
    activePods: status.active ?? 0,
    hasHistory: [...counts, uncounted?.succeeded?.length, uncounted?.failed?.length].some(Boolean),
    edited: (metadata.generation ?? 1) > 1 || conditions.some(({ type }) => type === 'Suspended'),
    ignoresFailures: spec.podFailurePolicy?.rules?.some(({ action }) => action === 'Ignore') ?? false,
  };
}

/** The controller names a Job for its scheduled minute. A copy made by hand can keep the annotation, but not the name. */
function scheduledTime({ name, annotations = {} }: ApiMetadata, cronJob: string | undefined): number | undefined {
  const [, prefix, minute] = /^(.+)-(\d{8})$/.exec(name) ?? [];
  if (!minute || prefix !== cronJob || annotations['cronjob.kubernetes.io/instantiate'] === 'manual') return undefined;
  return timeOf(annotations['batch.kubernetes.io/cronjob-scheduled-timestamp']) || Number(minute) * 60_000;
}

export function listedBeside(runs: Job[] | undefined): OtherJobs | undefined {
  return runs && OTHERS.get(runs);
}

export async function readJobs({ api, namespace, consistent, signal }: ReadContext): Promise<Job[]> {
  const { runs, ...rest } = await api().fold(
    resourcePath('batch/v1', 'jobs', namespace),
    { consistent, signal },
    (): OtherJobs & { runs: Job[] } => ({ runs: [], uncollected: [], unlabelledIn: new Set() }),
    (tally, job: ApiJob) => {
      const { metadata, spec } = job;
      if (metadata.ownerReferences?.some((owner) => owner.controller && owner.kind === 'CronJob'))
        tally.runs.push(trimJob(job));
      const old = uncollected(job);
      if (old) tally.uncollected.push(old);
      if (!JOB_LABELS.some((label) => spec.selector?.matchLabels?.[label])) tally.unlabelledIn.add(metadata.namespace);
    },
  );
  OTHERS.set(runs, rest);
  return runs;
}

/** The Job, if it has finished and nothing else is in charge of its end. */
export function uncollected(body: ApiJob): OldJob | undefined {
  const { metadata, spec } = body;
  if (metadata.ownerReferences?.length || spec.ttlSecondsAfterFinished !== undefined) return undefined;
  const { finished, managedBy, deletedAt, namespace, name, uid, createdAt, keep } = trimJob(body);
  if (!finished || managedBy || deletedAt !== undefined) return undefined;
  const hook = Object.entries(HOOKS).find(([annotation]) => metadata.annotations?.[annotation])?.[1];
  const ending = { finishedAt: finished.at, succeeded: finished.succeeded };
  const deployedBy = deployerOf(metadata) ?? hook;
  return { namespace, name, uid, createdAt, keep, labels: metadata.labels, ...ending, deployedBy };
}
