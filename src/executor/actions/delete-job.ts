import type { Job } from '../../model/batch.ts';
import { blockerOf, riskOfDeleting, silentNodeReason, whyMayHaveRun, whyNotARun } from '../../model/job-run.ts';
import { whyKept } from '../../model/keep.ts';
import { describeObject } from '../../model/object.ts';
import { heldByPods, type Pod } from '../../model/pod.ts';
import { listed } from '../../model/prose.ts';
import type { DeleteJobStep } from '../../model/step.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { readWarnings, unexplained } from '../../sources/cluster/events.ts';
import { trimJob, type ApiJob } from '../../sources/cluster/jobs.ts';
import { trimNode, type ApiNode } from '../../sources/cluster/nodes.ts';
import { trimPod } from '../../sources/cluster/trim-pod.ts';
import type { Action, ActionContext, Measurement, Performed } from '../action.ts';
import { pathOf, preconditionsOf, readAgain, refusalFor, stillThere } from './api-object.ts';
import { readPods } from './job-pods.ts';

export const deleteJob: Action<DeleteJobStep> = async (step, context) => {
  const body = await readAgain<ApiJob>(step.job, context);
  if ('refused' in body) return body;
  const job = trimJob(body);
  // A Job's resourceVersion does not change when its pod starts, so the preconditions cannot stand in for this.
  const podBodies = await readPods(body, fullCountOf(body), context);
  const pods = podBodies.map(trimPod);
  const bearers = pods.map((pod) => ({ what: describeObject({ kind: 'Pod', ...pod }), keep: pod.keep }));
  const refused =
    whyNotARun(job, pods) ??
    whyMayHaveRun(job, pods) ??
    whyKept(bearers, job.createdAt, context.now()) ??
    (await whyNotStuck(step, job, pods, context)) ??
    (await whyStatusIsStale(pods, context));
  if (refused) return { refused };

  return {
    record: { apiVersion: 'v1', kind: 'List', items: [body, ...podBodies] },
    async perform() {
      // Without a propagation policy, deleting a Job leaves its pods behind.
      const options = { propagationPolicy: 'Background', preconditions: preconditionsOf(body) };
      try {
        await context.api().send('DELETE', pathOf(step.job), options, { signal: context.signal });
      } catch (error) {
        return refusalFor(error);
      }
      return deleted(job, pods, context);
    },
  };
};

/** A Job that has all the pods that it may run at once gets another only when one of those ends or goes. */
function fullCountOf({ spec: { parallelism = 1 }, status }: ApiJob): number | undefined {
  return status?.active === parallelism ? parallelism : undefined;
}

async function whyNotStuck(
  { risk }: DeleteJobStep,
  job: Job,
  pods: Pod[],
  { api, signal }: ActionContext,
): Promise<string | undefined> {
  const warnings = risk === 'safe' ? [] : await readWarnings(api(), unexplained(job, pods), signal);
  const blocker = blockerOf(job, pods, (uid) => warnings.find((warning) => warning.uid === uid));
  if (risk === 'safe' && (!blocker || riskOfDeleting(blocker) !== 'safe')) return 'it is no longer stuck on its image';
  return blocker ? undefined : 'it is starting: nothing holds it back any more';
}

/** A pod's status is only as fresh as its kubelet. A user who may not read Nodes has to take it on trust. */
async function whyStatusIsStale(pods: Pod[], { api, signal }: ActionContext): Promise<string | undefined> {
  for (const name of new Set(pods.flatMap(({ node }) => node ?? []))) {
    try {
      const node = await api().get<ApiNode>(resourcePath('v1', 'nodes', undefined, name), { signal });
      if (!node || !trimNode(node).ready) return silentNodeReason(name);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 403)) throw error;
    }
  }
  return undefined;
}

/** Made out here, so that it holds on to no body until its batch is measured. */
function deleted(job: Job, pods: Pod[], context: ActionContext): Performed {
  return { measure: (settleBy) => measure(job, pods, settleBy, context) };
}

async function measure(job: Job, pods: Pod[], settleBy: number, context: ActionContext): Promise<Measurement> {
  const podsLeft = await stillThere({ apiVersion: 'v1', kind: 'Pod' }, pods, settleBy, context);
  const jobsLeft = await stillThere({ apiVersion: 'batch/v1', kind: 'Job' }, [job], settleBy, context);
  const left = [...jobsLeft.map(({ name }) => `Job ${name}`), ...podsLeft.map(({ name }) => `pod ${name}`)];
  return {
    freed: { ...heldByPods(pods.filter((pod) => !podsLeft.includes(pod))), jobs: 1 - jobsLeft.length },
    remains: left.length > 0 ? `still being deleted: ${listed(left)}` : undefined,
  };
}
