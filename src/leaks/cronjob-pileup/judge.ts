import { groupBy } from '../../core/collections.ts';
import type { Schedule } from '../../core/cron.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Condition, Leak, Spared, Victim } from '../../core/finding.ts';
import type { Held } from '../../core/held.ts';
import { counted, listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { isoSeconds } from '../../core/time.ts';
import type { CronJob } from '../../evidence/jobs/batch.ts';
import type { Blocker, Warning } from '../../evidence/jobs/job-run.ts';
import { sidecarsOf } from '../../evidence/jobs/sidecars.ts';
import { missedRuns, schedulesOf } from '../../evidence/jobs/ticks.ts';
import { heldByPods, type Pod } from '../../evidence/pods/pod.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import { surveyCapacity, type Capacity, type Quota } from './capacity.ts';
import { pileupOf, type Pileup, type StuckPileup } from './pileup.ts';
import { planRemedy, type PlannedRemedy } from './remedy.ts';
import { runsByCronJob, type Criteria, type StuckRun } from './runs.ts';
import type { Growth } from './schedule.ts';

type Evidence = Given<'cronjobs' | 'jobs' | 'pods', 'nodes' | 'namespaces'> & { quotas?: Quota[]; events?: Warning[] };
type Threshold = Exclude<keyof Criteria, 'now' | 'minAgeMs'>;

const CRITICAL_WITHIN_MS = 86_400_000;
const CRITICAL_PODS = 100;
const MOST_EXAMPLES = 5;

const BLOCKED_BY: Record<Exclude<Blocker['kind'], 'image'>, string> = {
  config: 'a Secret, ConfigMap or setting that its pods need is missing or wrong',
  container: 'the runtime cannot create its container',
  volume: 'a volume is not available',
  sandbox: "its pods' sandboxes cannot be created",
  scheduling: 'its pods cannot be scheduled',
  quota: "the namespace's quota refuses its pods",
  admission: 'the API server refuses its pods',
  unknown: 'its pods do not start, and neither their status nor an Event says why',
};

const NAMED_INTERVALS = new Map([
  [60_000, 'minute'],
  [3_600_000, 'hour'],
  [86_400_000, 'day'],
]);

export function judgeCronjobPileup({
  parts,
  origin,
  now,
  minAgeMs,
  thresholds,
}: RuleInput<Evidence, Threshold>): RuleResult {
  const criteria = { now, minAgeMs, ...thresholds };
  const runsOf = runsByCronJob(parts, criteria);
  const scheduleOf = schedulesOf(parts.cronjobs, parts.jobs);
  const judged = parts.cronjobs.map((cronJob) => {
    const runs = runsOf.get(cronJob.uid) ?? [];
    return { cronJob, runs, pileup: pileupOf({ cronJob, runs, schedule: scheduleOf(cronJob), criteria }) };
  });
  const pileups = judged.flatMap(({ pileup }) => pileup ?? []);
  const capacity = surveyCapacity(pileups, parts, now);
  const namespaces = new Map(parts.namespaces?.map((namespace) => [namespace.name, namespace]));
  const planned = pileups.map((pileup) => ({
    pileup,
    ...planRemedy(pileup, namespaces.get(pileup.cronJob.namespace ?? ''), origin.context, criteria),
  }));

  const tooFew = `fewer than ${thresholds.stuckRuns} of the CronJob's runs are stuck`;
  const leftAlone = judged.flatMap(({ cronJob, runs, pileup }) => {
    const isPile = pileup?.kind === 'stuck' || pileup?.kind === 'blocked';
    const others = runs.filter((run) => run.state !== 'stuck' || !isPile);
    return [
      ...others.map((run) => ({ identity: run.job.uid, reason: run.state === 'stuck' ? tooFew : run.why })),
      ...(isPile ? [] : [{ identity: cronJob.uid, reason: tooFew }]),
    ];
  });
  return {
    leaks: planned.map(({ pileup, ...plan }) => ({
      ...describePileup(pileup, plan, capacity, now),
      victims: victimsOf(pileup, scheduleOf(pileup.cronJob), now),
    })),
    limits: capacity.limits,
    spared: [...leftAlone, ...planned.flatMap(({ spared }) => spared)],
  };
}

function describePileup(pileup: Pileup, plan: PlannedRemedy, capacity: Capacity, now: number): Leak {
  const { cronJob, runs, growth } = pileup;
  const pods = runs.flatMap((run) => run.pods);
  const idleNodes = capacity.nodesHeldBy(pods);
  const held = { ...heldByPods(pods), jobs: runs.length, nodes: idleNodes?.length ? idleNodes.length : undefined };
  const limit = capacity.firstToRunOut(pileup);
  const isUrgent = pods.length >= CRITICAL_PODS || (limit !== undefined && limit.at - now < CRITICAL_WITHIN_MS);
  const policy = describePolicy(cronJob, runs.at(-1)?.job.deadlineMs);
  const addressed = pods.flatMap(({ node, hasSandbox }) => (hasSandbox ? (node ?? []) : []));
  const times = [...new Set([runs[0], runs.at(-1)])].map((run) => isoSeconds(run?.scheduledAt ?? now));

  return {
    severity: isUrgent ? 'critical' : 'warning',
    subject: { kind: 'CronJob', namespace: cronJob.namespace, name: cronJob.name, uid: cronJob.uid },
    labels: cronJob.labels,
    drives: [
      `schedule of ${cronJob.uid}`,
      ...new Set(addressed.map((node) => `addresses on ${node}` as const)),
      ...(runs.length >= CRITICAL_PODS ? (['count of pods', 'count of jobs.batch'] as const) : []),
    ],
    suffers: pileup.kind === 'overdue' ? pods.flatMap(conditionsThatHold) : undefined,
    summary: [
      `${describeRuns(pileup)}${describeCost(runs.length, pods, held)}.`,
      held.nodes && `${counted(held.nodes, 'node carries', 'nodes carry')} nothing else.`,
      growth && describeRate(growth),
      pileup.kind === 'recurring' && 'The next tick will add another.',
      (pileup.kind === 'blocked' || pileup.nextDueAt !== undefined) && describeBlock(pileup, now),
    ]
      .filter(Boolean)
      .join(' '),
    cause: `${causeOf(pileup)}; ${policy}`,
    evidence: [
      `schedule "${cronJob.schedule}"${cronJob.timeZone ? ` in ${cronJob.timeZone}` : ''}; due at ${times.join(' to ')}`,
      ...evidenceOf(pileup, plan.spared, now),
      ...(idleNodes?.length ? [`only DaemonSets and static pods share ${listed(idleNodes)} with these pods`] : []),
      ...(cronJob.deployedBy ? [`${cronJob.deployedBy} owns the CronJob, so changes belong there`] : []),
    ],
    held,
    outlook:
      limit && `${limit.what} ${limit.at > now ? `run out in about ${roughly(limit.at - now)}` : 'have run out'}`,
    growsBySchedule: limit && true,
    remedy: plan.remedy,
    prevention: preventionFor(pileup),
  };
}

function victimsOf({ kind, cronJob, runs, nextDueAt }: Pileup, schedule: Schedule | undefined, now: number): Victim[] {
  const waiting = kind === 'running' || kind === 'overdue' ? [] : runs;
  return [
    ...missedRuns(cronJob, schedule, nextDueAt ?? Infinity, now),
    ...waiting.map(({ job: { namespace, name, uid } }) => ({
      subject: { kind: 'Job', namespace, name, uid },
      what: 'waiting to start',
    })),
  ];
}

function conditionsThatHold({ uid, node }: Pod): Condition[] {
  return node === undefined ? [] : [`volumes of ${uid}`, `kubelet on ${node}`];
}

function causeOf(pileup: Pileup): string {
  if (pileup.kind === 'running') {
    const [first] = pileup.runs.flatMap(({ pods }) => pods.flatMap((pod) => sidecarsOf(pod) ?? []));
    return `its runs start but do not end${first ? `, since ${listed(first.names)} lives on after container ${first.main}` : ''}`;
  }
  if (pileup.kind !== 'overdue') return mainCause(pileup);
  return pileup.runs.some(({ pods }) => pods.length > 0)
    ? 'its pods do not go, and a Job stays active until they have, even past its deadline'
    : 'no pod is left to wait for, but the Job controller has not marked its Jobs finished';
}

function evidenceOf(pileup: Pileup, spared: Spared[], now: number): string[] {
  if (pileup.kind === 'running') return [];
  if (pileup.kind !== 'overdue') return stuckEvidence(pileup, spared);
  return pileup.runs.slice(0, MOST_EXAMPLES).map(({ job: { name, ending }, pods }) => {
    const condition = ending?.succeeded ? 'SuccessCriteriaMet' : 'FailureTarget';
    const awaited = listed(pods.map((pod) => `pod ${pod.name}${pod.node ? ` on ${pod.node}` : ''}`));
    return `${name} has been at ${condition} for ${roughly(now - (ending?.at ?? now))}${awaited && `, waiting for ${awaited}`}`;
  });
}

function roughly(ms: number): string {
  return formatDuration(Math.max(1, Math.floor(ms / 60_000)) * 60_000);
}

function describeRuns({ kind, runs }: Pileup): string {
  if (kind === 'running') return `${counted(runs.length, 'run is', 'runs are')} still running`;
  if (kind === 'overdue') return `${counted(runs.length, 'run is', 'runs are')} over but still active`;
  if (runs.some(({ doubt }) => doubt)) return `${counted(runs.length, 'run is', 'runs are')} stuck waiting to start`;
  return `${counted(runs.length, 'run has', 'runs have')} never started`;
}

function describeCost(runs: number, pods: Pod[], { cpuMillicores, requestedMemoryBytes }: Held): string {
  const placed = pods.flatMap(({ node }) => node ?? []);
  const waiting = pods.length - placed.length;
  const holdings = [
    placed.length > 0 && `${counted(placed.length, 'pod slot')} on ${counted(new Set(placed).size, 'node')}`,
    waiting > 0 && counted(waiting, 'unscheduled pod'),
  ].filter((each) => each !== false);
  if (holdings.length === 0) return '';
  const requests = [
    ...(cpuMillicores ? [`${cpuMillicores / 1000} CPU`] : []),
    ...(requestedMemoryBytes ? [`${formatBytes(requestedMemoryBytes)} of memory`] : []),
  ];
  const requested = requests.length > 0 ? `, requesting ${listed(requests)}` : '';
  return `, and ${runs === 1 ? 'holds' : 'hold'} ${listed(holdings)}${requested}`;
}

function describeBlock({ nextDueAt = Infinity }: Pileup, now: number): string {
  return nextDueAt <= now
    ? `Every run due since ${isoSeconds(nextDueAt)} has been blocked.`
    : 'Every later run will be blocked.';
}

/** The commonest first. */
function byCause(runs: StuckRun[]): [string, StuckRun[]][] {
  return [...groupBy(runs, (run) => nameBlocker(run.blocker))].sort(([, a], [, b]) => b.length - a.length);
}

function mainCause({ runs }: StuckPileup): string {
  const [[cause, sharing] = ['', []], ...others] = byCause(runs);
  const { kind, message } = sharing.at(-1)?.blocker ?? {};
  const detail = message && kind !== 'image' ? ` (${message})` : '';
  return `${cause}${detail}${others.length > 0 ? `, among ${counted(others.length + 1, 'cause')}` : ''}`;
}

function stuckEvidence({ runs, cronJob }: StuckPileup, spared: Spared[]): string[] {
  const names = new Map(runs.map(({ job }) => [job.uid, job.name]));
  const staying = groupBy(
    spared.filter(({ identity }) => names.has(identity)),
    ({ reason }) => reason,
  );
  const outdated = runs.filter(({ job }) => job.template !== cronJob.template);
  return [
    ...byCause(runs)
      .slice(0, MOST_EXAMPLES)
      .map(([cause, sharing]) => `${counted(sharing.length, 'run')}: ${sharing.at(-1)?.blocker.message ?? cause}`),
    ...(outdated.length > 0 ? [`the CronJob's template has changed since ${counted(outdated.length, 'run')}`] : []),
    ...[...staying]
      .slice(0, MOST_EXAMPLES)
      .map(([reason, jobs]) => `leaves ${listed(jobs.map(({ identity }) => names.get(identity) ?? ''))}: ${reason}`),
  ];
}

function preventionFor({ kind, cronJob, runs }: Pileup): string {
  if (kind === 'overdue')
    return 'no deadline ends such a run; remove nodes that are lost, or set concurrencyPolicy: Replace if runs may overlap';
  const verb = runs.at(-1)?.job.deadlineMs === undefined ? 'set' : 'shorten';
  const where = cronJob.deployedBy ? `in ${cronJob.deployedBy}, ` : '';
  return `${where}${verb} spec.jobTemplate.spec.activeDeadlineSeconds, or ${verb === 'set' ? '' : 'set '}concurrencyPolicy: Replace`;
}

/** The same for all runs that share a cause. */
function nameBlocker({ kind, image = '' }: Blocker): string {
  return kind === 'image' ? `image ${image} cannot be pulled` : BLOCKED_BY[kind];
}

function describePolicy({ concurrency, suspended }: CronJob, deadlineMs: number | undefined): string {
  const deadline = deadlineMs === undefined ? 'no deadline' : `a deadline of ${formatDuration(deadlineMs)}`;
  return `${suspended ? 'the CronJob is suspended' : `concurrencyPolicy is ${concurrency}`}, with ${deadline}`;
}

function describeRate({ intervalMs, isRegular }: Growth): string {
  const interval = NAMED_INTERVALS.get(intervalMs) ?? formatDuration(intervalMs);
  return `One more is added every ${interval}${isRegular ? '' : ' on average'}.`;
}
