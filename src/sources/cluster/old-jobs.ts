import type { OldJob } from '../../model/floods.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';
import { deployerOf } from './cronjobs.ts';
import { trimJob, type ApiJob } from './jobs.ts';

const HOOKS = { 'argocd.argoproj.io/hook': 'an Argo CD hook', 'helm.sh/hook': 'a Helm hook' };

export const oldJobs = defineSource({
  name: 'old-jobs',
  // Pods come first, so that no pod seems to have lost a Job only because it was made after the Jobs were listed.
  needs: ['pods'],
  async read({ api, namespace, consistent, signal }, { pods }) {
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

/** The Job, if it has finished and nothing else is in charge of its end. */
export function uncollected(body: ApiJob): OldJob | undefined {
  const { metadata, spec } = body;
  if (metadata.ownerReferences?.length || spec.ttlSecondsAfterFinished !== undefined) return undefined;
  const { finished, managedBy, deletedAt, namespace, name, uid, createdAt, keep } = trimJob(body);
  if (!finished || managedBy || deletedAt !== undefined) return undefined;
  const hook = Object.entries(HOOKS).find(([annotation]) => metadata.annotations?.[annotation])?.[1];
  const ending = { finishedAt: finished.at, succeeded: finished.succeeded };
  const deployedBy = deployerOf(metadata) ?? hook;
  return { namespace, name, uid, createdAt, keep, labels: metadata.labels, ...ending, deployedBy };
}
