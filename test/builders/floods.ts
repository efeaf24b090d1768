// Pods that have ended, and finished Jobs.
import { ago, changed, keep, object, ownedBy, type Body, type Changes } from './cluster.ts';

const DAY = 24 * 60;
const containers = [{ name: 'main' }];

export function endedPod(name: string, minutes: number, changes?: Changes): Body {
  const base = { metadata: { creationTimestamp: ago(minutes) }, spec: { nodeName: 'node-1', containers } };
  return changed(object('Pod', name, { ...base, status: { phase: 'Succeeded' } }), changes);
}

/** `web-0` is the newest. */
export function evicted(count: number, changes?: Changes, { minutes = 60, prefix = 'web' } = {}): Body[] {
  const status = { phase: 'Failed', reason: 'Evicted', message: 'The node was low on resource: memory.' };
  const base = { metadata: ownedBy('ReplicaSet', 'web', 'apps/v1'), status };
  return Array.from({ length: count }, (_, index) =>
    changed(endedPod(`${prefix}-${index}`, minutes + index, base), changes),
  );
}

export function finishedJob(name: string, changes?: Changes, days = 30): Body {
  const conditions = [{ type: 'Complete', status: 'True', lastTransitionTime: ago(days * DAY) }];
  const base = { metadata: { creationTimestamp: ago(99 * DAY) }, spec: { template: { spec: { containers } } } };
  return changed(object('Job', name, { ...base, status: { conditions } }), changes);
}

export function podOf(job: string, changes?: Changes): Body {
  return changed(endedPod(`${job}-pod`, 30 * DAY, { metadata: ownedBy('Job', job) }), changes);
}

export function strayOf(job: string, changes?: Changes): Body {
  const labels = { 'batch.kubernetes.io/job-name': job, 'batch.kubernetes.io/controller-uid': `uid-${job}` };
  return changed(endedPod(`${job}-pod`, 30 * DAY, { metadata: { labels } }), changes);
}

const mountsInside = [{ name: 'main', volumeMounts: [{ name: 'data', mountPropagation: 'Bidirectional' }] }];
const owners = [
  { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'uid-web', controller: true },
  { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', name: 'build', uid: 'uid-build' },
];

/** What makes a pod that has ended one that must stay, by words of the reason. */
export const OBSTACLES: [string, Changes][] = [
  ['last seen running', { status: { containerStatuses: [{ name: 'main', state: { running: {} } }] } }],
  ['claim of its volume', { spec: { volumes: [{ name: 'data', ephemeral: {} }] } }],
  ['Bidirectional', { spec: { volumes: [{ name: 'data', emptyDir: {} }], containers: mountsInside } }],
];
export const SECOND_OWNER: [string, Changes] = ['second owner', { metadata: { ownerReferences: owners } }];
export const KEPT: [string, Changes] = ['kubebilge.dev/keep', keep('true')];
export const RUNNING: [string, Changes] = ['has not finished', { status: { phase: 'Running' } }];
