import type { OldJob } from '../../model/floods.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';
import { listedBeside, uncollected } from './job-list.ts';
import type { ApiJob } from './jobs.ts';

export { uncollected };

export const oldJobs = defineSource({
  name: 'old-jobs',
  // Pods come first, so that no pod seems to have lost a Job only because it was made after the Jobs were listed.
  needs: ['pods'],
  after: ['jobs'],
  async read({ api, namespace, consistent, signal }, { pods, jobs: runs }) {
    const listed = listedBeside(runs);
    if (listed && !consistent && pods.ended?.strays.length === 0) return { jobs: listed.uncollected, deleted: [] };
    const { jobs, unseen } = await api().fold(
      resourcePath('batch/v1', 'jobs', namespace),
      { consistent, signal },
      () => ({ jobs: [] as OldJob[], unseen: new Set(pods.ended?.strays.map(({ job }) => job.uid)) }),
      (tally, body: ApiJob) => {
        tally.unseen.delete(body.metadata.uid);
        const job = uncollected(body);
        if (job) tally.jobs.push(job);
      },
    );
    return { jobs, deleted: [...unseen] };
  },
});
