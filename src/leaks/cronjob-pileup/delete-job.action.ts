import type { ActionContext, Prepare } from '../../actions/action.ts';
import { readNode } from '../../actions/bulk/index.ts';
import { listNamespace } from '../../actions/dependents/index.ts';
import { readAgain } from '../../actions/objects/api-object.ts';
import { prepareDeletion, whyAnyWipes } from '../../actions/objects/deletion.ts';
import { readPods } from '../../actions/objects/job-pods.ts';
import { whyKept } from '../../core/keep.ts';
import { describeObject } from '../../core/object.ts';
import { trimNode } from '../../evidence/cluster/read.ts';
import type { Job } from '../../evidence/jobs/batch.ts';
import {
  blockerOf,
  hazardOfDeleting,
  NO_KUBELET,
  NODES_UNSEEN,
  silentNodeReason,
  whatStarted,
  whyMayHaveRun,
  whyNotARun,
} from '../../evidence/jobs/job-run.ts';
import { trimJob, type ApiJob } from '../../evidence/jobs/jobs.ts';
import type { Pod } from '../../evidence/pods/pod.ts';
import { trimPod, type ApiPod } from '../../evidence/pods/trim-pod.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { readWarnings, unexplained } from './read.ts';
import type { DeleteJobStep } from './remedy.ts';

export const prepareDeleteJob: Prepare<DeleteJobStep> = async (step, context) => {
  const listings = await listNamespace(step.job.namespace, context);
  const body = await readAgain<ApiJob>(step.job, context);
  if ('refused' in body) return body;
  const job = trimJob(body);
  // A Job's resourceVersion does not change when its pod starts, so the preconditions cannot stand in for this.
  const podBodies = await readPods(body, fullCountOf(body), listings, context);
  const pods = podBodies.map(trimPod);
  const refused =
    whyNotARun(job, pods) ??
    whyMayHaveRun(job, pods) ??
    whyPodsKept(job, pods, context.now()) ??
    (await whyNotStuck(step, job, pods, context)) ??
    (await whyStatusIsStale(step, pods, context)) ??
    (await whyAnyWipes(podBodies, context));
  if (refused) return { refused };

  const whyPodStays = (pod: ApiPod): string | undefined =>
    whatStarted(trimPod(pod)) ?? whyPodsKept(job, [trimPod(pod)], context.now());
  const perform = prepareDeletion({ ref: step.job, body, pods, whyPodStays, since: job.createdAt }, listings, context);
  if ('refused' in perform) return perform;
  return { record: { apiVersion: 'v1', kind: 'List', items: [body, ...podBodies] }, perform };
};

/** A Job that has all the pods that it may run at once gets another only when one of those ends or goes. */
function fullCountOf({ spec: { parallelism = 1 }, status }: ApiJob): number | undefined {
  return status?.active === parallelism ? parallelism : undefined;
}

function whyPodsKept(job: Job, pods: Pod[], now: number): string | undefined {
  const bearers = pods.map((pod) => ({ what: describeObject({ kind: 'Pod', ...pod }), keep: pod.keep }));
  return whyKept(bearers, job.createdAt, now);
}

async function whyNotStuck(
  { risk }: DeleteJobStep,
  job: Job,
  pods: Pod[],
  { api, signal }: ActionContext,
): Promise<string | undefined> {
  const warnings = risk === 'safe' ? [] : await readWarnings(api(), unexplained(job, pods), signal);
  const blocker = blockerOf(job, pods, (uid) => warnings.find((warning) => warning.uid === uid));
  if (risk !== 'safe') return blocker ? undefined : 'it is starting: nothing holds it back any more';
  if (blocker?.kind !== 'image') return 'it is no longer stuck on its image';
  const hazard = hazardOfDeleting(blocker, pods);
  return hazard && `it ${hazard}`;
}

/** A pod's status is only as fresh as its kubelet. To take that on trust is disruptive. */
async function whyStatusIsStale(
  { risk }: DeleteJobStep,
  pods: Pod[],
  context: ActionContext,
): Promise<string | undefined> {
  for (const name of new Set(pods.flatMap(({ node }) => node ?? []))) {
    try {
      const node = await (context.bulk?.node(name) ?? readNode(name, context));
      if (!node || !trimNode(node).ready) return silentNodeReason(name);
      if (risk === 'safe' && trimNode(node).type === 'virtual') return `it ${NO_KUBELET}`;
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 403)) throw error;
      if (risk === 'safe') return `it ${NODES_UNSEEN}: ${error.message}`;
    }
  }
  return undefined;
}
