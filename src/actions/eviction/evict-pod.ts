import { messageOf } from '../../core/errors.ts';
import { KEEP_ANNOTATION, whyKept } from '../../core/keep.ts';
import { aboutNode, describeObject, type Meta, type ObjectRef } from '../../core/object.ts';
import { trimNodePod } from '../../evidence/node/node-pods.ts';
import { ephemeralClaimsOf, type Pod } from '../../evidence/pods/pod.ts';
import { trimPod, type ApiPod } from '../../evidence/pods/trim-pod.ts';
import { ApiError } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext, Measurement, Prepare, Refusal } from '../action.ts';
import { dependentsIn, listNamespace, valuable, whyDependentsKept, type Dependents } from '../dependents/index.ts';
import { keepGuard } from '../keep-guard.ts';
import { preconditionsOf, readAgain, refusalFor, remnantsOf } from '../objects/api-object.ts';
import { pathOf } from '../objects/path.ts';
import { whyDeletionWipes } from '../objects/wiped-mounts.ts';
import { underCordon } from './cordon.ts';
import { whyNeverEvicted, type EvictPodStep } from './step.ts';

const CLAIM = 'PersistentVolumeClaim';
/** A pod owns one of these as its leader's lock, which is meant to go with it. */
const LOCKS = ['ConfigMap', 'Lease'];

export const prepareEvictPod: Prepare<EvictPodStep> = async (step, context) => {
  const { pod: ref, together = [] } = step;
  // If one of the pods that the target needs must stay, evicting the others only does harm.
  let companion: Refusal | undefined;
  for (const other of together) {
    const found = await check(other, step, context);
    if (!('refused' in found)) continue;
    companion = { refused: `it would not be enough without ${describeObject(other)}, and ${found.refused}` };
    break;
  }
  // Its own check comes last, to be the freshest.
  const body = await check(ref, step, context);
  if ('refused' in body) return body;
  if (companion) return companion;

  const pod = trimNodePod(body);
  const evict = (): Promise<Refusal | undefined> =>
    sendEviction(ref, { preconditions: preconditionsOf(body) }, context);
  const node = pod.controller && step.cordon;
  const detail = `its emptyDir data went with it${node === undefined ? '' : `, and ${node} is cordoned`}`;
  return {
    record: body,
    async perform() {
      const refusal = await (node === undefined ? evict() : underCordon(node, evict, context));
      if (refusal) return refusal;
      return {
        alsoTouched: node === undefined ? undefined : aboutNode(node),
        measure: async (settleBy) => ({ ...(await measureEviction(pod, settleBy, context)), detail }),
      };
    },
  };
};

/** The purpose decides only whether an eviction would help. What keeps it from doing harm is the same for all. */
async function check(ref: ObjectRef, step: EvictPodStep, context: ActionContext): Promise<ApiPod | Refusal> {
  const dependents = dependentsIn(await listNamespace(ref.namespace, context), [ref.uid]);
  const body = await readAgain<ApiPod>(ref, context);
  if ('refused' in body) return body;
  const pod = trimNodePod(body);
  const refused =
    whyNeverEvicted(pod) ??
    (await step.purpose.whyNoHelp(body, step, context)) ??
    (await keepGuard(context)({ keep: { object: ref, since: pod.createdAt } })) ??
    (await whyDependentsStay(trimPod(body), dependents, context)) ??
    (await whyDeletionWipes(body, context, step.purpose.remoteRule)) ??
    (await sendEviction(ref, { preconditions: { uid: ref.uid }, dryRun: ['All'] }, context))?.refused;
  return refused === undefined ? body : { refused };
}

/**
 * With `dryRun`, the server runs every check, the disruption budget's included, and changes nothing. Webhooks learn of
 * it only from the query, and some move the workload when they see a real eviction.
 */
async function sendEviction(
  pod: ObjectRef,
  deleteOptions: { preconditions: object; dryRun?: ['All'] },
  { api, signal }: ActionContext,
): Promise<Refusal | undefined> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace: pod.namespace, name: pod.name },
    deleteOptions,
  };
  try {
    await api().send('POST', `${pathOf(pod)}/eviction`, eviction, {
      signal,
      dryRun: deleteOptions.dryRun !== undefined,
    });
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.causes.includes('DisruptionBudget'))
      return { refused: `a PodDisruptionBudget does not allow it: ${error.message}` };
    return refusalFor(error);
  }
}

/** It claims no bytes: from the API there is no second reading of the node's memory. */
async function measureEviction(pod: Meta, settleBy: number, context: ActionContext): Promise<Measurement> {
  const left = await remnantsOf({ apiVersion: 'v1', kind: 'Pod' }, [pod], settleBy, context);
  return left.length > 0 ? { freed: {}, remains: 'the pod is still terminating' } : { freed: { pods: 1 } };
}

/** Why what the garbage collector takes with an evicted pod must stay. Its ephemeral volumes are scratch space. */
async function whyDependentsStay(
  pod: Pod,
  { found, unseen }: Dependents,
  context: ActionContext,
): Promise<string | undefined> {
  const scratch = ephemeralClaimsOf(pod);
  const lost = valuable(found).find(({ kind, name }) =>
    kind === CLAIM ? !scratch.includes(name) : !LOCKS.includes(kind),
  );
  if (lost) return `it owns ${lost.what}, which would be deleted with it`;
  if (unseen?.isForbidden === false) return `what it owns cannot be listed: ${unseen.reason}`;
  return (
    whyDependentsKept(found, pod.createdAt, context.now()) ?? (unseen && (await whyClaimsKept(pod, scratch, context)))
  );
}

/** With no right to list every kind, these are the dependents that the pod itself names. */
async function whyClaimsKept(
  { namespace, createdAt }: Pod,
  names: string[],
  { api, signal, now }: ActionContext,
): Promise<string | undefined> {
  try {
    const bearers = [];
    for (const name of names) {
      const path = resourcePath('v1', 'persistentvolumeclaims', namespace, name);
      const claim = await api().get<ApiObject>(path, { metadataOnly: true, signal });
      const what = `its dependent ${describeObject({ kind: CLAIM, namespace, name })}`;
      bearers.push({ what, keep: claim?.metadata.annotations?.[KEEP_ANNOTATION] });
    }
    return whyKept(bearers, createdAt, now());
  } catch (error) {
    return `cannot tell whether ${KEEP_ANNOTATION} protects its ephemeral volumes: ${messageOf(error)}`;
  }
}
