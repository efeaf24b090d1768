import { changed, object, ownedBy, type Body, type Changes } from './cluster.ts';

export const OOM_KILLED = { reason: 'OOMKilled', message: 'token=hunter2' };
export const START_ERROR = {
  reason: 'StartError',
  message: 'runc create failed: container init was OOM-killed (memory limit too low?)',
  startedAt: '1970-01-01T00:00:00Z',
};

export function main(fields: object = {}): object {
  return { name: 'main', resources: { limits: { memory: '48Mi' } }, volumeMounts: [{ name: 'cache' }], ...fields };
}

export function endedWith(terminated: object, fields: object = {}): Changes {
  const state = { waiting: { reason: 'CrashLoopBackOff' } };
  return {
    status: { containerStatuses: [{ name: 'main', restartCount: 5, state, lastState: { terminated }, ...fields }] },
  };
}

/** Unless changed, a ReplicaSet's pod whose full memory volume keeps its container from starting. */
export function oomPod(changes?: Changes, name = 'web-1'): Body {
  const pod = object('Pod', name, {
    metadata: ownedBy('ReplicaSet', 'web', 'apps/v1'),
    spec: { nodeName: 'node-1', containers: [main()], volumes: [{ name: 'cache', emptyDir: { medium: 'Memory' } }] },
    status: { phase: 'Running', ...endedWith(START_ERROR).status },
  });
  return changed(pod, changes);
}

export function kubeletReporting(mebibytes: number): Record<string, unknown> {
  const pods = [{ podRef: { uid: 'uid-web-1' }, volume: [{ name: 'cache', usedBytes: mebibytes * 2 ** 20 }] }];
  return { '/api/v1/nodes/node-1/proxy/stats/summary': { pods } };
}
