// Where tools put their lists. An empty list does not say its namespace, and a bare array does not say its kind.
import type { Listing } from './dump.ts';

/** By the name of a file or a folder. Troubleshoot has names of its own for two. */
const KINDS = new Map([
  ['cronjobs', { apiVersion: 'batch/v1', kind: 'CronJob' }],
  ['jobs', { apiVersion: 'batch/v1', kind: 'Job' }],
  ['deployments', { apiVersion: 'apps/v1', kind: 'Deployment' }],
  ['replicasets', { apiVersion: 'apps/v1', kind: 'ReplicaSet' }],
  ['pods', { apiVersion: 'v1', kind: 'Pod' }],
  ['nodes', { apiVersion: 'v1', kind: 'Node' }],
  ['namespaces', { apiVersion: 'v1', kind: 'Namespace' }],
  ['events', { apiVersion: 'v1', kind: 'Event' }],
  ['resource-quota', { apiVersion: 'v1', kind: 'ResourceQuota' }],
  ['pvs', { apiVersion: 'v1', kind: 'PersistentVolume' }],
  ['volumeattachments', { apiVersion: 'storage.k8s.io/v1', kind: 'VolumeAttachment' }],
]);
const IN_CLUSTER_INFO = [
  'pods',
  'events',
  'deployments',
  'replicasets',
  'daemonsets',
  'services',
  'replication-controllers',
];

/** From the file up. */
function namesOf(path: string[]): string[] {
  return path.toReversed().map((name, index) => (index === 0 ? name.replace(/\.\w+(\.gz)?$/, '') : name));
}

export function listingOf(path: string[]): Listing {
  const [file = '', folder, above, top] = namesOf(path);
  // A Troubleshoot support bundle: cluster-resources/nodes.json, and cluster-resources/pods/NAMESPACE.json.
  if (folder === 'cluster-resources') return { of: KINDS.get(file) };
  if (above === 'cluster-resources') return { of: KINDS.get(folder ?? ''), namespace: file };
  // must-gather and `oc adm inspect`: namespaces/NAMESPACE/GROUP/pods.yaml.
  if (top === 'namespaces') return { namespace: above };
  // `kubectl cluster-info dump`: NAMESPACE/pods.json.
  return IN_CLUSTER_INFO.includes(file) ? { namespace: folder } : {};
}

/** Whether the name of a file, or of its folder, is that of a kind that rules read. */
export function isNamedForKind(path: string[]): boolean {
  return namesOf(path)
    .slice(0, 2)
    .some((name) => KINDS.has(name));
}
