import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Leak } from '../../core/finding.ts';
import { whyKept } from '../../core/keep.ts';
import { describeObject, refOf, sharedLabels } from '../../core/object.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import type { OldJob } from '../../evidence/jobs/batch.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import { judgeRuns } from './judge-runs.ts';
import {
  deletePodStep,
  whyPodsHoldJob,
  whyPodStays,
  type BriefPod,
  type DeleteFinishedJobStep,
  type FloodParts,
} from './parts.ts';

interface Judged {
  namespace: string;
  name: string;
  labels?: Record<string, string>;
  /** Why bilge will not delete it. */
  stays?: string;
}

type JudgedJob = OldJob & Judged & { pods: number; fullCount?: number };
type JudgedStray = BriefPod & Judged & { job: string };

interface Family<Member> {
  namespace: string;
  name: string;
  members: Member[];
}

type Input = RuleInput<
  Given<never, 'namespaces'> & Pick<FloodParts, 'pods' | 'old-jobs'>,
  'age' | 'pods' | 'anyAge' | 'failedJobs'
>;

const WARNING_OBJECTS = 100;
const MOST_EXAMPLES = 5;

export function judgeFinishedJobs(input: Input): RuleResult {
  const { parts, now, minAgeMs, thresholds } = input;
  const namespaces = new Map(parts.namespaces?.map((namespace) => [namespace.name, namespace]));
  const podsByJob = new Map(parts.pods.ended?.byJob.map((pods) => [pods.jobUid, pods]));
  const deleted = new Set(parts['old-jobs'].deleted);
  const isOld = (since: number): boolean => now - since >= Math.max(thresholds.age, minAgeMs);

  function judge(job: OldJob): JudgedJob {
    const { namespace = '', name, uid, keep, finishedAt } = job;
    const { count = 0, notable = [] } = podsByJob.get(uid) ?? {};
    const bearers = [
      { what: `Job ${name}`, keep },
      { what: `Namespace ${namespace}`, keep: namespaces.get(namespace)?.keep },
    ];
    const stays = whyKept(bearers, finishedAt, now) ?? whyPodsHoldJob(notable, now);
    return { ...job, namespace, pods: count, fullCount: parts.pods.ended && count, stays };
  }

  const jobs = parts['old-jobs'].jobs.filter(({ finishedAt }) => isOld(finishedAt)).map(judge);
  const recent = parts['old-jobs'].jobs
    .filter(({ finishedAt }) => !isOld(finishedAt) && (minAgeMs === 0 || now - finishedAt >= minAgeMs))
    .map(judge)
    .filter(({ stays }) => !stays);
  const floods = [...groupBy(recent, ({ namespace }) => namespace)].filter(
    ([, alike]) =>
      alike.length >= thresholds.anyAge || alike.filter(({ succeeded }) => !succeeded).length >= thresholds.failedJobs,
  );
  const strays = (parts.pods.ended?.strays ?? [])
    .filter(({ job }) => deleted.has(job.uid))
    .flatMap(({ namespace, labels, job, pods }) =>
      pods
        .filter(({ endedAt, createdAt, isStuck }) =>
          isStuck ? now - createdAt >= minAgeMs : isOld(endedAt ?? createdAt),
        )
        .map((pod): JudgedStray => {
          const stays = whyPodStays(pod, namespaces.get(namespace), now);
          return { ...pod, namespace, labels, job: job.name, stays };
        }),
    );

  return {
    leaks: [
      ...families(jobs, ({ name }) => name).map((family) => describeJobs(family, input)),
      ...families(strays, ({ job }) => `${job}-*`).map((family) => describeStrays(family, input)),
      ...floods.map(([namespace, members]) => describeRecentJobs({ namespace, name: '*', members }, input)),
      ...judgeRuns(input),
    ],
    spared: [...jobs, ...strays].flatMap(({ uid, stays }) => (stays ? { identity: uid, reason: stays } : [])),
  };
}

function families<Member extends { namespace: string }>(
  members: Member[],
  jobOf: (member: Member) => string,
): Family<Member>[] {
  return [...groupBy(members, (member) => `${member.namespace}/${familyOf(jobOf(member))}`)].map(([key, alike]) => {
    const [namespace = '', name = ''] = key.split('/');
    return { namespace, name, members: alike };
  });
}

/** Runs of one task differ in their last words: a number, a date, a hash, or `generateName`'s five letters. */
function familyOf(name: string): string {
  const words = name.split('-');
  const last = words.findLastIndex((word) => !/[\d*]|^[bcdfghj-np-tv-xz]{5}$/.test(word));
  const stem = words.slice(0, Math.max(last, 0) + 1);
  return stem.length === words.length ? name : `${stem.join('-')}-*`;
}

function describeJobs({ namespace, name, members }: Family<JudgedJob>, { now, origin }: Input): Leak {
  const jobs = members.toSorted((a, b) => a.finishedAt - b.finishedAt);
  const deletable = jobs.filter(({ stays }) => !stays);
  const pods = jobs.reduce((sum, job) => sum + job.pods, 0);
  const failed = jobs.filter(({ succeeded }) => !succeeded).length;
  const deployers = listed([...new Set(jobs.flatMap(({ deployedBy }) => deployedBy ?? []))]);
  const rerun = `${deployers || 'whatever applied them'} may run a deleted Job again`;
  const deletes = `deletes ${counted(deletable.length, 'finished Job')}, pods and logs included; ${rerun}`;
  return {
    severity: jobs.length + pods >= WARNING_OBJECTS ? 'warning' : 'info',
    subject: { kind: 'Job', namespace, name },
    labels: sharedLabels(jobs),
    drives: ['count of jobs.batch'],
    summary: `Nothing will collect ${counted(jobs.length, 'finished Job')} and ${counted(pods, 'pod')}.`,
    cause: 'a finished Job with no ttlSecondsAfterFinished and no owner stays until someone deletes it',
    evidence: [
      `${formatCount(jobs.length - failed)} succeeded and ${formatCount(failed)} failed: ${listed(jobs.map((job) => job.name))}`,
      `the oldest finished ${formatDuration(now - (jobs[0]?.finishedAt ?? now))} ago`,
      ...(deployers ? [`deployed by ${deployers}`] : []),
      ...whyLeft(jobs),
    ],
    held: { jobs: jobs.length, pods: pods || undefined },
    remedy:
      deletable.length > 0
        ? { summary: deletes, steps: deletable.map(deleteJobStep) }
        : byHand(origin.context, namespace, 'job', jobs),
    prevention: deployers
      ? `take finished Jobs out of what ${deployers} applies, or make them hooks with a delete policy; a TTL may make them run again`
      : 'set ttlSecondsAfterFinished on the Job',
  };
}

/** Their number makes them a finding. Their age still decides whether they may be deleted. */
function describeRecentJobs(family: Family<JudgedJob>, input: Input): Leak {
  const stays = `they finished less than ${formatDuration(input.thresholds.age)} ago, and bilge deletes none before that`;
  const examples = family.members
    .toSorted((a, b) => Number(a.succeeded) - Number(b.succeeded))
    .map((job) => ({ ...job, stays }));
  return { ...describeJobs(family, input), remedy: byHand(input.origin.context, family.namespace, 'job', examples) };
}

function describeStrays({ namespace, name, members }: Family<JudgedStray>, { origin }: Input): Leak {
  const steps = members.filter(({ stays }) => !stays).map((pod) => deletePodStep(pod, namespace));
  const jobs = [...new Set(members.map(({ job }) => job))];
  const stuck = members.filter(({ isStuck }) => isStuck).map((pod) => pod.name);
  const deletes = `deletes ${counted(steps.length, stuck.length > 0 ? 'pod' : 'finished pod')}, logs included`;
  return {
    severity: members.length >= WARNING_OBJECTS || stuck.length > 0 ? 'warning' : 'info',
    subject: { kind: 'Pod', namespace, name },
    labels: sharedLabels(members),
    drives: ['count of pods'],
    summary: `${counted(members.length, 'pod')} outlived ${counted(jobs.length, 'deleted Job')}.`,
    cause:
      'a Job that is deleted through the API with no propagation policy, or with --cascade=orphan, leaves its pods',
    evidence: [
      `no owner, and labels that name a Job that is gone: ${listed(jobs)}`,
      ...(stuck.length > 0 ? [`never started, and will run if the image comes: ${listed(stuck)}`] : []),
      ...whyLeft(members),
    ],
    held: { pods: members.length },
    remedy: steps.length > 0 ? { summary: deletes, steps } : byHand(origin.context, namespace, 'pod', members),
    prevention: 'delete Jobs with propagationPolicy: Background, or set ttlSecondsAfterFinished',
  };
}

function whyLeft(members: Judged[]): string[] {
  return members.flatMap(({ name, stays }) => (stays ? `${name} is left: ${stays}` : [])).slice(0, MOST_EXAMPLES);
}

function byHand(context: string | undefined, namespace: string, kind: string, [first]: Judged[]): Leak['remedy'] {
  return {
    summary: `decide by hand: ${first?.stays ?? ''}`,
    steps: [],
    commands: [kubectlCommand(context, '-n', namespace, 'describe', kind, operand(first?.name ?? ''))],
  };
}

function deleteJobStep(job: JudgedJob): DeleteFinishedJobStep {
  const ref = refOf('batch/v1', 'Job', job);
  return {
    action: 'delete-finished-job',
    risk: 'disruptive',
    target: describeObject(ref),
    identity: job.uid,
    detail: job.deployedBy && `${job.deployedBy} may run it again`,
    keep: { object: ref, namespace: job.namespace, since: job.finishedAt },
    job: ref,
    fullCount: job.fullCount,
  };
}
