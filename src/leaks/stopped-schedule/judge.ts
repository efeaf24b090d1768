import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Condition, Leak, Victim } from '../../core/finding.ts';
import { namespacesIn } from '../../core/namespaces.ts';
import { describeObject, sharedLabels } from '../../core/object.ts';
import { counted } from '../../core/prose.ts';
import { kubectlCommand } from '../../core/shell.ts';
import { isoSeconds } from '../../core/time.ts';
import type { Job } from '../../evidence/jobs/batch.ts';
import { missedRuns } from '../../evidence/jobs/ticks.ts';
import { heldByPods, isUnfinished, type Pod } from '../../evidence/pods/pod.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import { diagnose } from './diagnoses.ts';
import { historiesOf, type LateSchedules } from './history.ts';
import { stoppageOf, type Stoppage } from './stoppage.ts';

type Input = RuleInput<
  Given<'cronjobs' | 'jobs' | 'pods'> & { 'late-schedules'?: LateSchedules },
  'overdue' | 'runningFor' | 'unprovenFor'
>;

export function judgeStoppedSchedule(input: Input): RuleResult {
  const { parts, now, minAgeMs, thresholds } = input;
  const { events, unsure = [] } = parts['late-schedules'] ?? {};
  const eventsOf = groupBy(events ?? [], ({ uid }) => uid);
  const byJob = groupBy(parts.pods.ofJobs.filter(isUnfinished), ({ controller }) => controller?.uid);
  const podsOf = ({ uid }: Job): Pod[] => byJob.get(uid) ?? [];
  const criteria = { ...thresholds, now, floorMs: Math.max(minAgeMs, thresholds.overdue), podsOf };
  const stoppages = historiesOf(parts)
    .filter(({ cronJob }) => !unsure.includes(cronJob.uid))
    .flatMap((history) => stoppageOf(history, { ...criteria, events: eventsOf.get(history.cronJob.uid) ?? [] }) ?? []);

  // The controller has shown no sign of life since these fell due.
  const seenAt = [
    ...parts.cronjobs.map(({ lastScheduledAt = 0 }) => lastScheduledAt),
    ...(events ?? []).map(({ at }) => at),
  ].reduce((latest, at) => Math.max(latest, at), 0);
  const unserved = stoppages.filter(({ cause, since }) => ['silent', 'stale'].includes(cause.type) && seenAt < since);
  const outage = unserved.some(({ cause }) => cause.type === 'silent') ? unserved : [];
  const others = stoppages.filter((stoppage) => !outage.includes(stoppage));
  return { leaks: [...describeOutage(outage, input), ...others.map((each) => describeStoppage(each, podsOf, input))] };
}

function isFruitless({ history, since }: Stoppage): boolean {
  return since < history.dueAt;
}

function victimsOf({ history: { cronJob, schedule }, since }: Stoppage, now: number): Victim[] {
  return missedRuns(cronJob, schedule, since, now);
}

function describeStoppage(stoppage: Stoppage, podsOf: (job: Job) => Pod[], { parts, now, origin }: Input): Leak {
  const { history, since } = stoppage;
  const { namespace = '', name, uid, labels, schedule, timeZone, deployedBy, lastSucceededAt } = history.cronJob;
  const job = 'job' in stoppage.cause ? stoppage.cause.job : undefined;
  const pods = job ? podsOf(job) : [];
  const hasEvents = parts['late-schedules']?.events !== undefined;
  const { cause, evidence = [], advice, prevention } = diagnose(stoppage, now, hasEvents);
  const look = (verb: string, what: string): string => kubectlCommand(origin.context, verb, '-n', namespace, what);
  return {
    severity: 'warning',
    subject: { kind: 'CronJob', namespace, name, uid },
    labels,
    echoes: [`schedule of ${uid}`],
    suffers: [
      ...(job ? [describeObject({ kind: 'Job', ...job })] : []),
      ...pods.map((pod) => describeObject({ kind: 'Pod', ...pod })),
    ].map((what): Condition => `deletion of ${what}`),
    summary: isFruitless(stoppage)
      ? `Runs are made, but none has succeeded for ${formatDuration(now - since)}.`
      : `The schedule has stopped: no run has been made for the ticks of the last ${formatDuration(now - since)}.`,
    cause,
    evidence: [
      `schedule "${schedule}"${timeZone ? ` in ${timeZone}` : ''}; ${lastSucceededAt ? `last succeeded at ${isoSeconds(lastSucceededAt)}` : 'no success is recorded'}`,
      ...evidence,
      ...(deployedBy ? [`${deployedBy} owns the CronJob, so changes belong there`] : []),
    ],
    victims: victimsOf(stoppage, now),
    held: pods.length > 0 ? { ...heldByPods(pods), jobs: 1 } : {},
    remedy: {
      summary: advice,
      steps: [],
      commands: [
        look('describe', job ? `job/${job.name}` : `cronjob/${name}`),
        ...pods.slice(0, 1).flatMap((pod) => ['describe', 'logs'].map((verb) => look(verb, `pod/${pod.name}`))),
      ],
    },
    prevention,
  };
}

function describeOutage(stoppages: Stoppage[], { parts, now, origin }: Input): Leak[] {
  const sorted = stoppages.toSorted((a, b) => a.since - b.since);
  const [first] = sorted;
  if (!first) return [];
  const { namespace = '', name } = first.history.cronJob;
  const hasEvents = parts['late-schedules']?.events !== undefined;
  // `-n` selects findings by their subjects' namespace.
  const chosen = namespacesIn(origin.namespace);
  const only =
    origin.isIncidental && chosen.length > 1 ? undefined : (chosen.find((each) => each === namespace) ?? chosen[0]);
  const leak: Leak = {
    severity: 'warning',
    subject: { kind: 'Controller', namespace: only, name: 'cronjob-controller' },
    labels: sharedLabels(sorted.map(({ history }) => history.cronJob)),
    summary: `${counted(sorted.length, 'schedule has', 'schedules have')} stopped, for up to ${formatDuration(now - first.since)}.`,
    cause: `no CronJob${only === undefined ? '' : ' here'} has had a run since ${isoSeconds(first.since)}, when one was due, and ${hasEvents ? 'no Event says why' : 'Events could not be read'}; the CronJob controller in kube-controller-manager seems to be down or turned off`,
    evidence: [],
    victims: sorted.flatMap((stoppage) => victimsOf(stoppage, now)),
    held: {},
    remedy: {
      summary:
        'check that kube-controller-manager runs and leads, and its --controllers, then read its log. Once it is back, each CronJob makes up for its latest tick at once',
      steps: [],
      commands: [
        kubectlCommand(origin.context, 'get', '-n', 'kube-system', 'leases,pods'),
        kubectlCommand(origin.context, 'describe', '-n', namespace, `cronjob/${name}`),
      ],
    },
    prevention: "alert on kube-controller-manager's health, and on the age of each CronJob's status.lastScheduleTime",
  };
  return [leak];
}
