import { CLAIM_FIELDS, METADATA, POD } from '../../evidence/cluster/fields-in-use.ts';
import { all, watch } from '../../evidence/cluster/shape.ts';
import { namespaces, nodes, objectsWith, podsWith, waitingPods } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { LOOK_AT_OBJECTS } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { withholdLostNodes } from './deletions.ts';
import { judgeStuckTerminating } from './judge.ts';

const DELETED_METADATA = {
  ...METADATA,
  ...all('deletionGracePeriodSeconds finalizers'),
  managedFields: { manager: true, fieldsV1: { 'f:metadata': all('f:finalizers') } },
} as const;

const isDeleted = ({ metadata }: ApiObject): boolean => metadata.deletionTimestamp !== undefined;

const terminatingPods = podsWith({
  watches: [watch('v1', 'pods', { metadata: DELETED_METADATA, spec: CLAIM_FIELDS, status: POD.status }, isDeleted)],
  text: { claims: 'word' },
  withhold: withholdLostNodes,
  load: async () => (await import('./collect.ts')).tallyTerminating,
});

const terminatingObjects = objectsWith({
  text: { owners: 'word' },
  load: async () => (await import('./collect-objects.ts')).tallyTerminatingObjects,
});

/** The kinds that the controller may list for the census. To list Secrets or ConfigMaps is to read them. */
const KINDS = [
  ...['persistentvolumeclaims', 'replicationcontrollers', 'serviceaccounts', 'services', 'replicasets.apps'],
  ...['customresourcedefinitions.apiextensions.k8s.io', 'ingresses.networking.k8s.io', 'storageclasses.storage.k8s.io'],
];

const WATCHED = [
  ['batch/v1', 'cronjobs'],
  ['batch/v1', 'jobs'],
  ['v1', 'nodes'],
  ['v1', 'resourcequotas'],
] as const;

const deletions = defineSource({
  name: 'deletions',
  role: 'other',
  needs: [terminatingPods],
  after: [namespaces, terminatingObjects],
  text: {
    remaining: 'word',
    contentFinalizers: 'word',
    undiscovered: 'word',
    failedWebhooks: 'word',
    configuration: 'word',
    outage: 'own-words',
    pods: 'word',
    finalizer: 'word',
    failedPolicies: 'word',
    unconverted: 'word',
    claim: 'word',
    gone: 'word',
  },
  watches: [
    watch('v1', 'namespaces', { metadata: METADATA }),
    watch('v1', 'namespaces', { metadata: DELETED_METADATA, ...all('spec status') }, isDeleted),
    // The census reads these kinds from the informers that other sources keep.
    ...WATCHED.flatMap(([apiVersion, plural]) => [
      watch(apiVersion, plural, { metadata: { ownerReferences: all('uid') } }),
      watch(apiVersion, plural, { metadata: DELETED_METADATA }, isDeleted),
    ]),
    watch('v1', 'persistentvolumes', {
      metadata: DELETED_METADATA,
      spec: { claimRef: all('namespace name uid') },
      status: all('phase message'),
    }),
    watch('storage.k8s.io/v1', 'volumeattachments', {
      metadata: DELETED_METADATA,
      spec: { nodeName: true, source: all('persistentVolumeName') },
      status: all('detachError'),
    }),
  ],
  rights: [
    ...KINDS.map((resource) => `list ${resource}` as const),
    ...['mutating', 'validating'].flatMap((sort) =>
      ['policies', 'policybindings'].map(
        (plural) => `list ${sort}admission${plural}.admissionregistration.k8s.io` as const,
      ),
    ),
    'get customresourcedefinitions.apiextensions.k8s.io',
    'list events',
    'list apiservices.apiregistration.k8s.io',
    'list mutatingwebhookconfigurations.admissionregistration.k8s.io',
    'list validatingwebhookconfigurations.admissionregistration.k8s.io',
    'list endpointslices.discovery.k8s.io',
    'get services',
    'list daemonsets.apps',
    'list deployments.apps',
    'list statefulsets.apps',
  ],
  load: async () => (await import('./read.ts')).readDeletions,
});

export const stuckTerminating = defineRule({
  id: 'stuck-terminating',
  title: 'Objects of any kind long past their deletion, and what blocks them',
  scope: 'cluster',
  needs: [terminatingPods, waitingPods],
  wants: [namespaces, nodes, terminatingObjects, deletions],
  thresholds: {
    overdue: {
      default: 60_000,
      unit: 'duration',
      description: 'The least that a deletion must be overdue, however low --min-age is.',
    },
  },
  judge: judgeStuckTerminating,
});

export default defineLeak({
  rules: [stuckTerminating],
  advises: [LOOK_AT_OBJECTS, 'bilge scan --scope node(?: --min-age 0s)?'],
});
