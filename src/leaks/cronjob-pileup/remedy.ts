import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Remedy, Spared } from '../../core/finding.ts';
import { whyKept, type KeepBearer } from '../../core/keep.ts';
import { describeObject, refOf, type Meta, type ObjectRef } from '../../core/object.ts';
import { counted } from '../../core/prose.ts';
import { DEFAULT_MAX_ACTIONS } from '../../core/settings.ts';
import { kubectlCommand, operand, shellCommand } from '../../core/shell.ts';
import type { Step } from '../../core/step.ts';
import { isoSeconds } from '../../core/time.ts';
import type { CronJob } from '../../evidence/jobs/batch.ts';
import { isOldEnough, type Pileup, type StuckPileup } from './pileup.ts';
import type { Criteria, StuckRun } from './runs.ts';

export interface DeleteJobStep extends Step {
  action: 'delete-job';
  job: ObjectRef;
}

export interface SuspendCronJobStep extends Step {
  action: 'suspend-cronjob';
  cronJob: ObjectRef;
  /** The digest of the pod template whose runs pile up. */
  template: string;
}

export interface PlannedRemedy {
  remedy: Remedy;
  /** The stuck runs that stay, and the CronJob if it is not to be suspended. */
  spared: Spared[];
}

/** Why a stuck run is not deleted. */
interface Stay extends Spared {
  code: 'guarded' | 'newest' | 'young';
}

const SUSPEND_PATCH = '{"spec":{"suspend":true}}';

export function planRemedy(
  pileup: Pileup,
  namespace: Meta | undefined,
  context: string | undefined,
  criteria: Criteria,
): PlannedRemedy {
  const { cronJob } = pileup;
  const commands = commandsFor(pileup, context);
  if (pileup.kind === 'running') {
    const summary = 'find out why the runs do not end, and delete those that have hung; they may be doing work';
    return { remedy: { summary, steps: [], commands }, spared: [] };
  }
  if (pileup.kind === 'overdue') {
    const summary =
      'find out what keeps the runs from finishing, which stuck-terminating tells for a pod; deleting a Job does not stop its pods';
    return { remedy: { summary, steps: [], commands }, spared: [] };
  }
  if (pileup.kind === 'recurring') {
    const summary = 'fix the cause, or suspend the CronJob until then; deleting runs does not stop new ones';
    return { remedy: { summary, steps: [], commands }, spared: [] };
  }

  const owners = [bearer('CronJob', cronJob), ...(namespace ? [bearer('Namespace', namespace)] : [])];
  const verdicts = pileup.runs.map((run) => ({ run, stay: whyStays(run, pileup, owners, criteria) }));
  const deletes = inOrder(verdicts.flatMap(({ run, stay }) => (stay ? [] : run))).map(deleteStep);
  const stays = verdicts.flatMap(({ stay }) => stay ?? []);
  const spared = stays.map(({ identity, reason }) => ({ identity, reason }));
  const since = pileup.runs[0]?.job.createdAt ?? criteria.now;
  const notSuspended = whyNotSuspended(pileup) ?? whyKept(owners, since, criteria.now);
  // Suspending goes first: once the Jobs are gone there is no finding left to call for it.
  const steps = [...(notSuspended ? [] : [suspendStep(cronJob, since)]), ...deletes];

  const remedy = { ...summarize(pileup, steps, stays), steps };
  return {
    remedy: { ...remedy, commands: steps.length === 0 || cronJob.deployedBy ? commands : undefined },
    spared: notSuspended ? [...spared, { identity: cronJob.uid, reason: notSuspended }] : spared,
  };
}

/** The oldest first. A large pile goes node by node, so that its steps can share their reads of each. */
function inOrder(runs: StuckRun[]): StuckRun[] {
  return runs.length > DEFAULT_MAX_ACTIONS ? [...groupBy(runs, ({ pods }) => pods[0]?.node).values()].flat() : runs;
}

function bearer(kind: string, object: Meta): KeepBearer {
  return { what: describeObject({ kind, ...object }), keep: object.keep };
}

function whyStays(run: StuckRun, pileup: StuckPileup, owners: KeepBearer[], criteria: Criteria): Stay | undefined {
  const { job, pods, doubt } = run;
  const bearers = [...pods.map((pod) => bearer('Pod', pod)), bearer('Job', job), ...owners];
  const reason = doubt ?? whyKept(bearers, job.createdAt, criteria.now);
  const identity = job.uid;
  if (reason) return { identity, code: 'guarded', reason };
  if (run === pileup.runs.at(-1) && job.template === pileup.cronJob.template)
    return { identity, code: 'newest', reason: "it is the newest run, and has the CronJob's current template" };
  if (isOldEnough(run, criteria)) return undefined;
  return { identity, code: 'young', reason: `it is less than ${formatDuration(criteria.minAgeMs)} old (--min-age)` };
}

function whyNotSuspended({ cronJob, growth }: StuckPileup): string | undefined {
  if (cronJob.suspended) return 'it is already suspended';
  if (!growth) return 'it is no longer adding a stuck run at every tick';
  return cronJob.deployedBy && `${cronJob.deployedBy} owns it, and would undo the change`;
}

function deleteStep({ job, hazard, scheduledAt }: StuckRun): DeleteJobStep {
  const ref = refOf('batch/v1', 'Job', job);
  return {
    action: 'delete-job',
    risk: hazard ? 'disruptive' : 'safe',
    target: describeObject(ref),
    identity: job.uid,
    detail: `drops the run scheduled for ${isoSeconds(scheduledAt)}`,
    keep: { object: ref, namespace: job.namespace, since: job.createdAt },
    job: ref,
  };
}

function suspendStep(cronJob: CronJob, since: number): SuspendCronJobStep {
  const ref = refOf('batch/v1', 'CronJob', cronJob);
  return {
    action: 'suspend-cronjob',
    risk: 'disruptive',
    target: describeObject(ref),
    identity: cronJob.uid,
    detail: 'no run is made until spec.suspend is set back to false',
    keep: { object: ref, namespace: cronJob.namespace, since },
    cronJob: ref,
    template: cronJob.template,
  };
}

function summarize(
  { kind, runs, cronJob }: StuckPileup,
  steps: (DeleteJobStep | SuspendCronJobStep)[],
  stays: Stay[],
): Pick<Remedy, 'summary' | 'further'> {
  const { length: safe } = steps.filter((step) => step.risk === 'safe');
  const { length: deleted } = steps.filter((step) => step.action === 'delete-job');
  const keepsNewest = stays.some(({ code }) => code === 'newest');
  const left = stays.length - Number(keepsNewest);
  if (steps.length === 0) {
    const reason = stays[0]?.reason ?? '';
    if (left > 0) return { summary: `fix the cause, then decide which Jobs can go; of the oldest, ${reason}` };
    return { summary: "fix the cause; if that changes the CronJob's template, delete the stuck Job too" };
  }

  const going = new Set(steps.map(({ identity }) => identity));
  const hazards = runs.flatMap(({ job, hazard }) => (hazard && going.has(job.uid) ? hazard : []));
  const disruptive = [
    ...[...groupBy(hazards, (each) => each)].map(
      ([hazard, { length }]) => `deletes ${counted(length, 'Job')} that ${hazard}`,
    ),
    steps.length > deleted && 'suspends the CronJob',
  ];
  const rest = [
    deleted > 0 && keepsNewest && 'keeps the newest',
    deleted > 0 && left > 0 && `leaves ${counted(left, 'other')}`,
    kind === 'blocked' && deleted === runs.length && `lets ${cronJob.name} run again, at once if a run is overdue`,
  ];
  const clause = (parts: (string | false)[]): string => parts.filter(Boolean).join(', ');
  if (safe === 0) return { summary: clause([...disruptive, ...rest]) };
  return { summary: clause([`deletes ${counted(safe, 'Job')}`, ...rest]), further: clause(disruptive) || undefined };
}

function commandsFor({ kind, cronJob, runs, growth }: Pileup, context: string | undefined): string[] {
  const kubectl = (...words: string[]): string => kubectlCommand(context, '-n', cronJob.namespace ?? '', ...words);
  const oldest = runs[0]?.job.name ?? '';
  const inspect = kind === 'running' ? kubectl('logs', `job/${oldest}`) : kubectl('describe', 'job', operand(oldest));
  if (kind === 'overdue')
    return [inspect, ...(runs[0]?.pods.slice(0, 1) ?? []).map(({ name }) => kubectl('describe', 'pod', operand(name)))];
  const { deployedBy } = cronJob;
  if (!deployedBy) {
    const suspend = kubectl('patch', 'cronjob', operand(cronJob.name), '--type', 'merge', '-p', SUSPEND_PATCH);
    return (kind === 'running' && growth) || kind === 'recurring' ? [inspect, suspend] : [inspect];
  }
  const deadline = '{"spec":{"jobTemplate":{"spec":{"activeDeadlineSeconds":3600}}}}';
  const [purpose, patch] =
    growth || kind === 'recurring' ? ['stop new runs', SUSPEND_PATCH] : ['end any run after an hour', deadline];
  return [inspect, `# To ${purpose}, patch the CronJob in ${shellCommand(...deployedBy.split(' '))}: ${patch}`];
}
