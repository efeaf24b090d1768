import { counted, formatCount } from '../../core/prose.ts';
import { defineCheck } from '../check.ts';
import { JOB_SPEC } from '../cronjob.ts';
import { numberAt, valueAt } from '../fields.ts';

const HISTORIES = [
  { outcome: 'successful', usual: 3 },
  { outcome: 'failed', usual: 1 },
];

export const cronJobLargeHistory = defineCheck({
  id: 'cronjob-large-history',
  title: 'A CronJob that keeps very many finished Jobs',
  thresholds: {
    mostJobs: { default: 100, unit: 'count', description: 'The largest history limit that passes.' },
  },
  find({ object, batchKind }, { mostJobs }) {
    if (batchKind !== 'CronJob' || valueAt(object, ...JOB_SPEC, 'ttlSecondsAfterFinished') !== undefined) return [];
    return HISTORIES.flatMap(({ outcome, usual }) => {
      const name = `${outcome}JobsHistoryLimit`;
      const limit = numberAt(object, 'spec', name);
      if (limit === undefined || limit <= mostJobs) return [];
      return {
        severity: 'warning',
        part: [outcome],
        at: ['spec', name],
        summary: `It keeps up to ${counted(limit, `${outcome} Job`)}, each with its pods and their logs.`,
        cause: `${name} is ${formatCount(limit)}, and its Jobs have no ttlSecondsAfterFinished`,
        fix: { field: ['spec', name], value: Math.min(usual, mostJobs), risk: 'disruptive' },
        prevention: 'keep the record of runs in a log store, and only the last few Jobs in the cluster',
      };
    });
  },
});
