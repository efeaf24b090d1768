// Makes a deleted Job again, from the body that the journal kept.
import { describeObject, type ObjectRef } from '../../core/object.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { trimMetadata, type ApiMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext, PlanReverse, Prepare, Refusal } from '../action.ts';
import { readMetadata, refusalFor } from './api-object.ts';
import { pathOf } from './path.ts';
import type { CreateJobStep, JournalledJob } from './step.ts';

interface Owning extends ApiObject {
  spec?: { concurrencyPolicy?: string };
  status?: { active?: unknown[] };
}

/** The server derives them from a Job's UID, and refuses a Job that brings another's. */
const UID_LABELS = ['controller-uid', 'batch.kubernetes.io/controller-uid'];

export const planCreateJob: PlanReverse<CreateJobStep> = ({ record, isThisCluster }) => {
  const { items = [record] } = (record ?? {}) as { items?: unknown[] };
  const [job, ...pods] = items as [Partial<JournalledJob> | undefined, ...ApiPod[]];
  if (!job?.metadata || !job.spec?.template) return { refused: "the journal does not have the Job's whole body" };

  const { namespace, name, createdAt, controller } = trimMetadata(job.metadata);
  const subject = { kind: 'Job', namespace, name };
  const start = job.spec.suspend === true ? 'once it is resumed, ' : '';
  return {
    action: 'create-job',
    risk: 'disruptive',
    target: describeObject(subject),
    identity: job.metadata.uid,
    detail: `${start}it will run again from the start, with the template that it had; its old pods, logs and status do not come back`,
    keep: { object: controller && { ...controller, namespace }, namespace, since: createdAt },
    subject,
    job: { metadata: job.metadata, spec: job.spec },
    pods,
    isThisCluster: isThisCluster === true,
  };
};

export const prepareCreateJob: Prepare<CreateJobStep> = async (step, context) => {
  const { api, signal } = context;
  const { namespace, name } = step.job.metadata;
  const path = resourcePath('batch/v1', 'jobs', namespace);
  const body = afresh(step.job);
  const create = (dryRun: boolean): Promise<ApiObject | Refusal> =>
    api().send<ApiObject>('POST', path, body, { signal, dryRun }).catch(refusalToCreate);

  const refused =
    (await whyNameIsTaken(step.job, context)) ??
    (await whyNamespaceDiffers(step.job, context)) ??
    (await whyOwnersObject(step.job, context)) ??
    (await whyClusterMayDiffer(step, context)) ??
    (await whyOldPodsRun(step.pods, context));
  if (refused) return { refused };
  const trial = await create(true);
  if ('refused' in trial) return trial;

  return {
    async perform() {
      const made = await create(false);
      if ('refused' in made) return made;
      const ref = { apiVersion: 'batch/v1', kind: 'Job', namespace, name, uid: made.metadata.uid };
      return { alsoTouched: ref, measure: () => Promise.resolve({ freed: {} }) };
    },
  };
};

/** Only what a person would write. Finalizers are left to whoever added them. */
function afresh({ metadata, spec }: JournalledJob): object {
  const { namespace, name, annotations, ownerReferences } = metadata;
  const isManual = spec.manualSelector === true;
  const labelsOf = ({ labels = {} }: Pick<ApiMetadata, 'labels'> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(labels).filter(([key]) => isManual || !UID_LABELS.includes(key)));
  const { template } = spec;
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { namespace, name, labels: labelsOf(metadata), annotations, ownerReferences },
    spec: {
      ...spec,
      selector: isManual ? spec.selector : undefined,
      template: { ...template, metadata: { ...template.metadata, labels: labelsOf(template.metadata) } },
    },
  };
}

function refusalToCreate(error: unknown): Refusal {
  if (error instanceof ApiError && !error.isDenial && error.status === 409) return { refused: 'its name is taken' };
  if (error instanceof ApiError && [403, 422].includes(error.status))
    return { refused: `the API server refused it: ${error.message}` };
  return refusalFor(error);
}

async function whyNameIsTaken({ metadata }: JournalledJob, context: ActionContext): Promise<string | undefined> {
  const found = await metadataAt(resourcePath('batch/v1', 'jobs', metadata.namespace, metadata.name), context);
  if (found?.uid === metadata.uid) return 'it has not gone yet';
  return found && 'a Job of that name has been made since';
}

async function whyNamespaceDiffers({ metadata }: JournalledJob, context: ActionContext): Promise<string | undefined> {
  const found = await metadataAt(resourcePath('v1', 'namespaces', undefined, metadata.namespace), context);
  if (!found) return 'its namespace no longer exists';
  return isYounger(found, metadata) ? 'its namespace has been deleted and made again since' : undefined;
}

async function whyOwnersObject({ metadata }: JournalledJob, context: ActionContext): Promise<string | undefined> {
  for (const reference of metadata.ownerReferences ?? []) {
    const ref: ObjectRef = { ...reference, namespace: metadata.namespace };
    const what = `its owner ${describeObject(ref)}`;
    // Another kind of owner would take the Job for a step of its own, or delete it.
    if (ref.apiVersion !== 'batch/v1' || ref.kind !== 'CronJob') return `only ${what} should make it`;
    const owner = await context.api().get<Owning>(pathOf(ref), { signal: context.signal });
    if (owner?.metadata.uid !== ref.uid || owner.metadata.deletionTimestamp !== undefined)
      return `${what} has gone since, so the garbage collector would delete it at once`;
    const { concurrencyPolicy: policy = 'Allow' } = owner.spec ?? {};
    if (policy !== 'Allow' && owner.status?.active?.length)
      return `${what} has a run under way, and its concurrencyPolicy ${policy} allows no second one`;
  }
  return undefined;
}

/** Where the journal does not name the cluster, an owner's UID shows that this is it, or a node on which the Job ran. */
async function whyClusterMayDiffer(
  { job, pods, isThisCluster }: CreateJobStep,
  context: ActionContext,
): Promise<string | undefined> {
  if (isThisCluster || job.metadata.ownerReferences?.length) return undefined;
  const pod = pods.find(({ spec }) => spec.nodeName);
  const node = pod && (await metadataAt(resourcePath('v1', 'nodes', undefined, pod.spec.nodeName), context));
  return node && !isYounger(node, pod.metadata) ? undefined : 'the journal does not show that it was in this cluster';
}

async function whyOldPodsRun(pods: ApiPod[], context: ActionContext): Promise<string | undefined> {
  for (const { metadata, status } of pods) {
    const { namespace, name, uid } = metadata;
    const hadEnded = ['Succeeded', 'Failed'].includes(status?.phase ?? '');
    if (!hadEnded && (await readMetadata({ apiVersion: 'v1', kind: 'Pod', namespace, name, uid }, context)))
      return `its old pod ${name} is still there, so the work could run twice at once`;
  }
  return undefined;
}

async function metadataAt(path: string, { api, signal }: ActionContext): Promise<ApiMetadata | undefined> {
  return (await api().get<ApiObject>(path, { metadataOnly: true, signal }))?.metadata;
}

function isYounger(one: ApiMetadata, other: ApiMetadata): boolean {
  return Date.parse(one.creationTimestamp) > Date.parse(other.creationTimestamp);
}
