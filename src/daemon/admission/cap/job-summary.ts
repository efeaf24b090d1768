import { listAt, textAt, valueAt } from '../../../lint/fields.ts';
import { cronJobOwnerOf } from '../cronjob-of.ts';

export interface JobSummary {
  namespace: string;
  name: string;
  uid: string;
  /** The UID of the CronJob that controls it. */
  cronJob?: string;
  /** False too once it is being deleted. */
  isUnfinished: boolean;
}

export function summaryOf(job: unknown): JobSummary {
  const metadata = valueAt(job, 'metadata');
  const hasEnded = listAt(job, 'status', 'conditions').some(
    (each) => ['Complete', 'Failed'].includes(textAt(each, 'type') ?? '') && textAt(each, 'status') === 'True',
  );
  return {
    namespace: textAt(metadata, 'namespace') ?? '',
    name: textAt(metadata, 'name') ?? '',
    uid: textAt(metadata, 'uid') ?? '',
    cronJob: cronJobOwnerOf(job)?.uid,
    isUnfinished: !hasEnded && valueAt(metadata, 'deletionTimestamp') === undefined,
  };
}

export function unfinishedOf(jobs: readonly JobSummary[], cronJob: string): JobSummary[] {
  return jobs.filter((job) => job.isUnfinished && job.cronJob === cronJob);
}
