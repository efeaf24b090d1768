// Objects as kubectl prints them.
const START = Date.parse('2026-03-01T10:00:00Z');

const timeAt = (minute: number) => new Date(START + minute * 60_000).toISOString().replace('.000', '');
const spec = { containers: [{ name: 'main', image: 'registry.example/app:nope' }] };

function object(apiVersion: string, kind: string, namespace: string | undefined, name: string, minute = 0) {
  const uid = `${kind}-${namespace}-${name}`;
  return { apiVersion, kind, metadata: { creationTimestamp: timeAt(minute), name, namespace, uid } };
}

function ownedBy<Child extends ReturnType<typeof object>>(owner: ReturnType<typeof object>, child: Child) {
  const { apiVersion, kind, metadata } = owner;
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  return { ...child, metadata: { ...child.metadata, ownerReferences } };
}

/** A CronJob with a run a minute, none of which can pull its image. */
export function pileup(namespace: string, runs = 30) {
  const cronJob = {
    ...object('batch/v1', 'CronJob', namespace, 'hello'),
    spec: { schedule: '* * * * *', jobTemplate: { spec: { template: { spec } } } },
  };
  const jobs = Array.from({ length: runs }, (_, run) => ({
    ...ownedBy(cronJob, object('batch/v1', 'Job', namespace, `hello-${START / 60_000 + run}`, run)),
    spec: { template: { spec } },
    status: { active: 1 },
  }));
  const waiting = { reason: 'ImagePullBackOff', message: 'Back-off pulling image “app”' };
  const pods = jobs.map((job, run) => ({
    ...ownedBy(job, object('v1', 'Pod', namespace, `${job.metadata.name}-x`, run)),
    spec: { ...spec, nodeName: 'node-1' },
    status: { phase: 'Pending', startTime: timeAt(run), containerStatuses: [{ name: 'main', state: { waiting } }] },
  }));
  return { cronJob, jobs, pods, all: [cronJob, ...jobs, ...pods] };
}

export const node = {
  ...object('v1', 'Node', undefined, 'node-1'),
  status: { allocatable: { pods: '110' }, conditions: [{ type: 'Ready', status: 'True' }] },
};

/** Copied, so that no two items share an object, for which YAML would be given an anchor. */
export function list(items: object[], kind = 'List') {
  return JSON.parse(JSON.stringify({ apiVersion: 'v1', items, kind, metadata: { resourceVersion: '' } }));
}
