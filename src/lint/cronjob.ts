import { parseSchedule } from '../core/cron.ts';
import type { Fix } from './check.ts';
import { choiceAt, numberAt, textAt, valueAt } from './fields.ts';
import type { Workload } from './workload.ts';

export const JOB_SPEC = ['spec', 'jobTemplate', 'spec'];
export const CONCURRENCY_POLICIES = ['Allow', 'Forbid', 'Replace'];

const DAY = 86_400_000;
// A fixed start, so that a verdict does not change with the day on which CI runs.
const A_MONDAY = Date.UTC(2024, 0, 1);

/** Undefined unless it is a CronJob whose Jobs have no deadline. */
export function policyWithoutDeadline({ object, batchKind }: Workload): string | undefined {
  if (batchKind !== 'CronJob' || valueAt(object, ...JOB_SPEC, 'activeDeadlineSeconds') !== undefined) return undefined;
  const written = textAt(object, 'spec', 'concurrencyPolicy') ?? 'Allow';
  return choiceAt(CONCURRENCY_POLICIES, written) ?? written;
}

/** Milliseconds from a first run until `runs` more have started. Undefined for a schedule that is invalid or never due. */
export function timeForRuns({ object }: Workload, runs: number): number | undefined {
  const next = parseSchedule(textAt(object, 'spec', 'schedule') ?? '');
  const first = next?.(A_MONDAY - 1);
  if (!next || first === undefined) return undefined;
  let time: number | undefined = first;
  for (let run = 0; run < runs && time !== undefined; run++) time = next(time);
  return time === undefined ? undefined : time - first;
}

export function deadlineFix(workload: Workload): Fix {
  const interval = timeForRuns(workload, 1) ?? DAY;
  // The author has said that a pod may take this long, and it must first be scheduled and pulled.
  const podSeconds = numberAt(workload.object, ...workload.podSpec, 'activeDeadlineSeconds') ?? 0;
  return {
    field: [...JOB_SPEC, 'activeDeadlineSeconds'],
    value: Math.max(podSeconds + 600, Math.min(interval, DAY) / 1000),
    risk: 'disruptive',
    caveat: 'choose more seconds than the longest healthy run takes',
  };
}

export function podDeadlineEvidence({ object, podSpec }: Workload): string[] {
  return valueAt(object, ...podSpec, 'activeDeadlineSeconds') === undefined
    ? []
    : ["the pod template's activeDeadlineSeconds does not count while a pod waits for a node; the Job's does"];
}
