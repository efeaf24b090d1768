import { formatDuration } from '../../core/duration.ts';
import { listed } from '../../core/prose.ts';
import type { Pod } from '../../evidence/pods/pod.ts';
import type { Stoppage } from './stoppage.ts';

export interface Diagnosis {
  cause: string;
  evidence?: string[];
  advice: string;
  prevention: string;
}

const SET_A_DEADLINE = 'set spec.jobTemplate.spec.activeDeadlineSeconds to longer than any healthy run takes';
const ALERT = "alert on the age of the CronJob's status.lastSuccessfulTime";
const FORBID = 'and concurrencyPolicy is Forbid';

/** `hasEvents` is false when they could not be read. */
export function diagnose({ cause, history }: Stoppage, now: number, hasEvents: boolean): Diagnosis {
  const { cronJob, stale, jobs } = history;
  switch (cause.type) {
    case 'sidecar': {
      const { names, main, endedAt, areNamedSo } = cause.sidecars;
      return {
        cause: `${areNamedSo ? 'sidecar' : 'container'} ${listed(names)} still runs after container ${main} has ended, so Job ${cause.job.name} cannot finish, ${FORBID}`,
        evidence: [
          `container ${main} of pod ${cause.pod.name} ended ${formatDuration(now - endedAt)} ago`,
          ...(areNamedSo
            ? []
            : ['it is taken for a sidecar by its place in the pod; it could be a later stage of the work']),
        ],
        advice: `check that ${listed(names)} has nothing left to do, then delete the Job. The next run starts at once, and will stick in the same way until the spec is changed`,
        prevention: `make ${listed(names)} a native sidecar, which ends with the pod: an init container with restartPolicy: Always, or that setting of whatever injects it. Or ${SET_A_DEADLINE}`,
      };
    }
    case 'cannot-start': {
      const { job, pod, container, why } = cause;
      return {
        cause: `${container === undefined ? '' : `container ${container} of `}pod ${pod.name} is held up by ${why.reason}, so Job ${job.name} cannot do its work${why.message ? ` (${why.message})` : ''}`,
        advice:
          'repair what the pod waits for. If that takes a change to the CronJob, delete the Job afterwards: it keeps the old template',
        prevention: job.deadlineMs === undefined && cronJob.concurrency === 'Forbid' ? SET_A_DEADLINE : ALERT,
      };
    }
    case 'hung': {
      const { job, pods, tookMs, usualMs } = cause;
      const usual =
        usualMs === undefined
          ? 'no run that succeeded is left to compare it with'
          : `the longest run that succeeded took ${formatDuration(usualMs)}`;
      return {
        cause: `Job ${job.name} has not ended in ${formatDuration(tookMs)}, ${FORBID}; ${describeWork(pods)}`,
        evidence: [usual],
        advice:
          'read its log to see whether it is still at work. Deleting the Job stops that work, and the next run starts at once',
        prevention: SET_A_DEADLINE,
      };
    }
    case 'held':
      return {
        cause: `Job ${cause.job.name} is ${cause.job.suspended ? 'suspended' : 'held at a scheduling gate'}, which still counts as active, ${FORBID}`,
        evidence: cause.job.managedBy === undefined ? [] : [`it is managed by ${cause.job.managedBy}`],
        advice: 'let the Job go on, or delete it; the next run then starts at once',
        prevention: 'to pause a schedule, suspend the CronJob and not its Job',
      };
    case 'ending':
      return {
        cause: `Job ${cause.job.name} ${cause.job.deletedAt === undefined ? 'is over but has not finished' : 'was deleted but has not gone'}, ${FORBID}`,
        advice: 'repair what holds the Job or its pods, which the rule stuck-terminating names',
        prevention: ALERT,
      };
    case 'cut-short':
      return {
        cause: `its last run, Job ${cause.job.name}, was ended by its activeDeadlineSeconds of ${formatDuration(cause.job.deadlineMs ?? 0)}`,
        advice:
          'see whether its runs are slow, cannot start or are kept alive by a sidecar. Raise the deadline only if they are slow',
        prevention: `${SET_A_DEADLINE}; it counts the time spent Pending too`,
      };
    case 'refused': {
      const isQuota = /(exceeded|failed) quota/.test(cause.event.message);
      return {
        cause: `${isQuota ? "the namespace's quota" : 'the API server'} refuses its Jobs: ${cause.event.message}`,
        advice: isQuota
          ? 'delete the Jobs that are no longer needed, or raise the quota'
          : 'change the jobTemplate to pass, or repair the webhook or policy that the error names',
        prevention: isQuota
          ? 'give finished Jobs a ttlSecondsAfterFinished, and leave room in the quota'
          : 'try a new policy against the jobTemplates of CronJobs too',
      };
    }
    case 'unreadable':
      return {
        cause: `the controller cannot read its ${cause.event.reason === 'UnknownTimeZone' ? 'time zone' : 'schedule'}: ${cause.event.message}`,
        advice:
          'correct spec.schedule or spec.timeZone, or give kube-controller-manager a time zone database that has the zone',
        prevention: 'name the zone in spec.timeZone, by its canonical name, and not in the schedule',
      };
    case 'missed-starts':
      return {
        cause: `the controller has given up on it: ${cause.event.message}`,
        advice: 'set spec.startingDeadlineSeconds, so that older ticks are no longer counted',
        prevention: 'set spec.startingDeadlineSeconds to a few minutes',
      };
    case 'starting-deadline':
      return {
        cause: `its startingDeadlineSeconds is ${(cronJob.startingDeadlineMs ?? 0) / 1000}, and each tick is older than that by the time the controller sees it`,
        advice: 'raise spec.startingDeadlineSeconds to a minute or more, or remove it',
        prevention:
          'startingDeadlineSeconds bounds how late a run may start; activeDeadlineSeconds bounds how long it may take',
      };
    case 'stale': {
      const { name = '', uid } = stale[0] ?? {};
      const isFinished = jobs.some((job) => job.uid === uid);
      return {
        cause: `its status.active still lists Job ${name}, which ${isFinished ? 'has finished' : 'is gone or no longer belongs to it'}, ${FORBID}`,
        evidence: [
          'the controller keeps such an entry while a Job of that name exists without its owner, while its writes to the status are refused, or while it is down',
        ],
        advice:
          "delete that Job if it exists and has ended. Otherwise check kube-controller-manager, and any webhook on cronjobs/status; as a last resort take the entry out of the CronJob's status",
        prevention: "keep the ownerReferences of a CronJob's Jobs, and restore CronJobs without their status",
      };
    }
    case 'silent':
      return {
        cause: `the controller makes runs for other CronJobs but none for this one, and ${hasEvents ? 'no Event says why' : 'its Events could not be read'}`,
        advice: "look for its name in kube-controller-manager's log. Events last only an hour",
        prevention: ALERT,
      };
  }
}

function describeWork(pods: Pod[]): string {
  const [work] = pods.flatMap(({ name, containers }) => {
    const running = containers.filter((container) => container.running).map((container) => container.name);
    return running.length > 0 ? `container ${listed(running)} of pod ${name} still runs` : [];
  });
  return work ?? 'no container of it runs';
}
