import { formatDuration } from '../../core/duration.ts';
import { counted } from '../../core/prose.ts';
import { defineCheck } from '../check.ts';
import { deadlineFix, JOB_SPEC, podDeadlineEvidence, policyWithoutDeadline, timeForRuns } from '../cronjob.ts';
import { flagAt, numberAt, textAt } from '../fields.ts';

const DAY = 86_400_000;

export const cronJobUnboundedRuns = defineCheck({
  id: 'cronjob-unbounded-runs',
  title: 'A CronJob whose stuck runs would pile up without bound',
  thresholds: {
    podsPerNode: { default: 110, unit: 'count', description: 'The pod slots of one node.' },
    criticalWithin: { default: DAY, unit: 'duration', description: 'Critical if they would fill within this time.' },
    warningWithin: {
      default: 7 * DAY,
      unit: 'duration',
      description: 'A warning if they would fill within this time.',
    },
  },
  find(workload, { podsPerNode, criticalWithin, warningWithin }) {
    if (policyWithoutDeadline(workload) !== 'Allow') return [];
    const { object } = workload;
    const [parallelism = 1, completions = Infinity] = ['parallelism', 'completions'].map((field) =>
      numberAt(object, ...JOB_SPEC, field),
    );
    const podsPerRun = Math.max(1, Math.min(parallelism, completions));
    const fillsIn = timeForRuns(workload, Math.max(1, Math.ceil(podsPerNode / podsPerRun)));
    const mitigations = [
      ...podDeadlineEvidence(workload),
      ...(flagAt(object, 'spec', 'suspend') === true ? ['it is suspended, so nothing starts for now'] : []),
      ...(fillsIn === undefined ? ['its schedule is not valid, or is never due'] : []),
    ];
    const urgency = mitigations.length > 0 ? Infinity : (fillsIn ?? Infinity);
    const isExplicit = textAt(object, 'spec', 'concurrencyPolicy') !== undefined;
    return [
      {
        severity: urgency <= criticalWithin ? 'critical' : urgency <= warningWithin ? 'warning' : 'info',
        at: ['spec', isExplicit ? 'concurrencyPolicy' : 'schedule'],
        summary: `If its runs get stuck, as on an image that cannot be pulled, each adds ${counted(podsPerRun, 'pod')} and nothing ends them.`,
        cause: `concurrencyPolicy is Allow${isExplicit ? '' : ' by default'}, and its Jobs have no activeDeadlineSeconds`,
        evidence: [`its schedule is ${textAt(object, 'spec', 'schedule') ?? 'not text'}`, ...mitigations],
        outlook:
          fillsIn === undefined
            ? undefined
            : `stuck runs would fill a node's ${counted(podsPerNode, 'pod slot')} in about ${formatDuration(fillsIn)}`,
        fix: deadlineFix(workload),
        prevention: 'give every CronJob a deadline for its Jobs, or concurrencyPolicy: Replace',
      },
    ];
  },
});
