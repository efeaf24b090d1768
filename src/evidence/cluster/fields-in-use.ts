// The fields that the shared readers use, for sources and collectors to declare. A reader that starts to use another
// field must name it here.
import { KEEP_ANNOTATION } from '../../core/keep.ts';
import { TYPE_LABELS } from '../../core/node-type.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { templateDigest } from '../jobs/template-digest.ts';
import { shortMessage } from '../pods/pod.ts';
import type { ApiPod } from '../pods/trim-pod.ts';
import { CORDON_ANNOTATION } from './cordon.ts';
import { all, pick, watch } from './shape.ts';

/** What `trimMetadata` reads. */
export const METADATA = {
  ...all('namespace name uid creationTimestamp deletionTimestamp labels'),
  ownerReferences: all('apiVersion kind name uid controller'),
  annotations: all(KEEP_ANNOTATION),
};

export const CONDITION = all('type status lastTransitionTime');
export const EXPLANATION = { reason: true, message: shortMessage } as const;

const RESOURCES = { requests: all('cpu memory'), limits: all('cpu memory') };
const STATE = {
  waiting: EXPLANATION,
  running: all('startedAt'),
  terminated: { ...EXPLANATION, ...all('startedAt finishedAt exitCode') },
};
const STATUS = { ...all('name restartCount'), containerID: Boolean, state: STATE, lastState: STATE };
const CONTAINER = {
  ...all('name image restartPolicy'),
  resources: RESOURCES,
  lifecycle: { postStart: {} },
  volumeMounts: (mounts: { name: string }[], pod: ApiPod) =>
    pick(
      mounts.filter((mount) => scratchVolumesOf(pod).some(({ name }) => name === mount.name)),
      all('name readOnly mountPropagation'),
    ),
};

/** What `trimPod` reads. */
export const POD = {
  metadata: METADATA,
  spec: {
    ...all('nodeName overhead'),
    resources: RESOURCES,
    initContainers: CONTAINER,
    containers: CONTAINER,
    ephemeralContainers: all('name'),
    volumes: (_: unknown, pod: ApiPod) => pick(scratchVolumesOf(pod), { ...all('name emptyDir'), ephemeral: {} }),
  },
  status: {
    phase: true,
    conditions: { ...CONDITION, ...EXPLANATION },
    initContainerStatuses: STATUS,
    containerStatuses: STATUS,
    ephemeralContainerStatuses: STATUS,
  },
} as const;

/** What `claimsOf` reads of a pod's spec. */
export const CLAIM_FIELDS = {
  volumes: { name: true, persistentVolumeClaim: all('claimName'), ephemeral: {} },
} as const;

const DEPLOYED_METADATA = {
  ...METADATA,
  annotations: all(`${KEEP_ANNOTATION}
    cronjob.kubernetes.io/instantiate batch.kubernetes.io/cronjob-scheduled-timestamp
    argocd.argoproj.io/tracking-id argocd.argoproj.io/hook meta.helm.sh/release-name helm.sh/hook`),
};
const TEMPLATE = (template: object): object => ({ digest: templateDigest(template) });

export const JOB_WATCH = watch('batch/v1', 'jobs', {
  metadata: { ...DEPLOYED_METADATA, generation: true },
  spec: {
    ...all('parallelism activeDeadlineSeconds ttlSecondsAfterFinished suspend managedBy'),
    template: TEMPLATE,
    podFailurePolicy: { rules: all('action') },
  },
  status: {
    ...all('active ready succeeded failed terminating uncountedTerminatedPods'),
    conditions: { ...CONDITION, reason: true },
  },
});

export const CRONJOB_WATCH = watch('batch/v1', 'cronjobs', {
  metadata: { ...DEPLOYED_METADATA, generation: true, managedFields: all('time subresource') },
  spec: {
    ...all('schedule timeZone concurrencyPolicy suspend startingDeadlineSeconds'),
    jobTemplate: { spec: { template: TEMPLATE } },
  },
  status: { ...all('lastSuccessfulTime lastScheduleTime'), active: all('name uid') },
});

export const POD_WATCHES = [
  // Of a pod that simply runs, as nearly all do, the census wants only that it takes a slot.
  watch('v1', 'pods', {
    metadata: { ...all('namespace name'), ownerReferences: all('kind controller') },
    spec: all('nodeName'),
    status: all('phase'),
  }),
  watch('v1', 'pods', POD, ({ metadata }: ApiObject) => metadata.ownerReferences?.some(({ kind }) => kind === 'Job')),
];

const CORDONED_METADATA = {
  uid: true,
  annotations: all(CORDON_ANNOTATION),
  managedFields: {
    fieldsV1: { 'f:metadata': { 'f:annotations': all(`f:${CORDON_ANNOTATION}`) }, 'f:spec': all('f:unschedulable') },
  },
} as const;

export const NODE_WATCHES = [
  watch('v1', 'nodes', {
    metadata: { name: true, labels: all(TYPE_LABELS.join(' ')) },
    spec: { unschedulable: true, taints: all('key effect') },
    status: { allocatable: all('pods'), conditions: CONDITION },
  }),
  watch('v1', 'nodes', { metadata: CORDONED_METADATA }, ({ metadata }: ApiObject) =>
    Object.hasOwn(metadata.annotations ?? {}, CORDON_ANNOTATION),
  ),
];

function scratchVolumesOf({ spec: { volumes = [] } }: ApiPod): { name: string }[] {
  return volumes.filter((volume) => 'emptyDir' in volume || 'ephemeral' in volume);
}
