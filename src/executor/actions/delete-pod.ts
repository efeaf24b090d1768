import type { DeletePodStep } from '../../model/floods.ts';
import type { Meta } from '../../model/object.ts';
import { trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { briefPod, formerJobOf } from '../../sources/cluster/ended-pods.ts';
import type { ApiPod } from '../../sources/cluster/trim-pod.ts';
import type { Action, ActionContext, Performed } from '../action.ts';
import { deleteAlone, pathOf, preconditionsOf, readAgain, stillThere } from './api-object.ts';

export const deletePod: Action<DeletePodStep> = async (step, context) => {
  const body = await readAgain<ApiPod>(step.pod, context);
  if ('refused' in body) return body;
  const pod = trimMetadata(body.metadata);
  if (pod.deletedAt !== undefined) return { refused: 'it is already being deleted' };
  if (pod.controller?.uid !== step.ownerUid) return { refused: 'its owner has changed' };
  const refused = briefPod(body).obstacle ?? (pod.controller ? undefined : await whyNotAStray(body, context));
  if (refused) return { refused };

  return {
    record: body,
    async perform() {
      const refusal = await deleteAlone(step.pod, preconditionsOf(body), context);
      return refusal ?? deleted(step, pod, context);
    },
  };
};

/** Made out here, so that it holds on to no body until its batch is measured. */
function deleted(step: DeletePodStep, pod: Meta, context: ActionContext): Performed {
  return {
    async measure(settleBy) {
      const { length: left } = await stillThere(step.pod, [pod], settleBy, context);
      return { freed: { pods: 1 - left }, remains: left > 0 ? 'it is still being deleted' : undefined };
    },
  };
}

async function whyNotAStray(pod: ApiPod, { api, signal }: ActionContext): Promise<string | undefined> {
  const job = formerJobOf(pod);
  if (!job) return 'it is no longer a pod that a Job left behind';
  const path = pathOf({ apiVersion: 'batch/v1', kind: 'Job', namespace: pod.metadata.namespace, ...job });
  const found = await api().get<ApiObject>(path, { metadataOnly: true, signal });
  return found?.metadata.uid === job.uid ? `its Job ${job.name} exists` : undefined;
}
