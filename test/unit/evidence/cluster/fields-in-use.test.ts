import fc from 'fast-check';
import { expect, test } from 'vitest';
import { watchedLists } from '../../../../src/daemon/controller/cluster-view.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { rules } from '../../../../src/leaks/index.ts';
import {
  ago,
  changed,
  keep,
  MemoryCluster,
  node,
  object,
  ownedBy,
  type Body,
  type Changes,
} from '../../../builders/cluster.ts';
import { cronJob, finishedRun, FIXED, podWaiting, run, unscheduled, UNTOUCHABLE } from '../../../builders/cronjob.ts';
import { evicted, finishedJob, OBSTACLES, podOf, SECOND_OWNER, strayOf } from '../../../builders/floods.ts';
import { endedWith, main, OOM_KILLED, oomPod } from '../../../builders/oom-pod.ts';
import { clusterSources } from '../../../builders/sources.ts';

const LONG = `start ${'and so on '.repeat(99)}end`;
const managedFields = [
  { manager: 'kubelet', fieldsV1: { 'f:status': {} } },
  { manager: 'backup', fieldsV1: { 'f:metadata': { 'f:finalizers': { 'v:"backup.example/hold"': {} } } } },
];
const DELETED = {
  deletionTimestamp: ago(30),
  deletionGracePeriodSeconds: 0,
  finalizers: ['backup.example/hold'],
  managedFields,
};
const annotated = (annotations: object): Changes => ({ metadata: { annotations } });
const resources = { requests: { cpu: '1', memory: '1Gi' }, limits: { cpu: '2', memory: '2Gi' } };

const ordinary = object('Pod', 'web', {
  metadata: { ...ownedBy('ReplicaSet', 'web', 'apps/v1'), labels: { app: 'web' }, managedFields },
  spec: { nodeName: 'node-1', containers: [main({ env: [{ name: 'PASSWORD', value: 'hunter2' }] })] },
  status: { phase: 'Running', startTime: ago(50), containerStatuses: [{ name: 'main', state: { running: {} } }] },
});
const ANY: Changes[] = [keep('1h'), { metadata: DELETED }, { metadata: { labels: { tier: 'db' } } }];
const DEPLOYED = [
  ...['argocd.argoproj.io/tracking-id', 'meta.helm.sh/release-name', 'helm.sh/hook', 'argocd.argoproj.io/hook'].map(
    (key) => annotated({ [key]: 'shop' }),
  ),
  { metadata: { labels: { 'helm.toolkit.fluxcd.io/name': 'shop' } } },
];
const CHANGES: Record<string, Changes[]> = {
  Pod: [
    ...UNTOUCHABLE.flatMap(([, { pod }]) => pod ?? []),
    ...[...OBSTACLES, SECOND_OWNER].map(([, changes]) => changes),
    podWaiting('ErrImagePull', LONG),
    unscheduled('Unschedulable', LONG),
    endedWith({ ...OOM_KILLED, startedAt: ago(3), finishedAt: ago(2) }),
    annotated({ 'kubernetes.io/config.mirror': 'x' }),
    { metadata: ownedBy('DaemonSet', 'logs', 'apps/v1') },
    { spec: { resources, overhead: { cpu: '1' } } },
    { spec: { initContainers: [{ name: 'side', restartPolicy: 'Always', resources }] } },
    { spec: { volumes: [{ name: 'cache', emptyDir: { medium: 'Memory', sizeLimit: '8Mi' } }, { name: 'token' }] } },
    { spec: { containers: [main({ volumeMounts: [{ name: 'cache', readOnly: true }, { name: 'token' }] })] } },
    { status: { startTime: ago(5) } },
    { status: { reason: 'ProviderFailed', containerStatuses: [] } },
    { status: { message: LONG } },
    { status: { containerStatuses: [{ name: 'main', containerID: 'containerd://1' }] } },
    { status: { containerStatuses: [{ name: 'main', state: { terminated: { finishedAt: ago(9) } } }] } },
    { status: { phase: 'Pending', startTime: undefined, containerStatuses: undefined } },
    ...['PodScheduled', 'PodReadyToStartContainers', 'DisruptionTarget'].map((type) => ({
      status: { conditions: [{ type, status: 'True', reason: 'Why', message: LONG, lastTransitionTime: ago(7) }] },
    })),
  ],
  Job: [
    ...UNTOUCHABLE.flatMap(([, { job }]) => job ?? []),
    ...DEPLOYED,
    annotated({ 'batch.kubernetes.io/cronjob-scheduled-timestamp': ago(11) }),
    ...['parallelism', 'activeDeadlineSeconds', 'ttlSecondsAfterFinished'].map((key) => ({ spec: { [key]: 0 } })),
    ...['ready', 'succeeded', 'terminating'].map((key) => ({ status: { [key]: 1 } })),
  ],
  CronJob: [
    ...DEPLOYED,
    { spec: { ...FIXED, suspend: true, timeZone: 'Asia/Tokyo', concurrencyPolicy: 'Forbid' } },
    { status: { lastSuccessfulTime: ago(9) } },
  ],
  Node: [
    { spec: { unschedulable: true } },
    { spec: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } },
    { spec: { taints: [{ key: 'virtual-kubelet.io/provider', effect: 'NoSchedule' }] } },
    { metadata: { labels: { type: 'virtual-kubelet' } } },
  ],
  Namespace: [{ spec: { finalizers: ['kubernetes'] } }],
  ResourceQuota: [{ spec: { scopes: ['BestEffort'] } }, { spec: { scopeSelector: {} } }],
};

const BODIES: Body[] = [
  ordinary,
  oomPod(),
  ...evicted(2),
  cronJob(),
  ...run(90),
  ...finishedRun(80, 1),
  finishedJob('once'),
  podOf('once'),
  strayOf('gone'),
  node('node-1'),
  object('Namespace', 'default', {
    status: { conditions: [{ type: 'NamespaceContentRemaining', status: 'True', message: LONG }] },
  }),
  object('ResourceQuota', 'few', { status: { hard: { pods: '9' }, used: { pods: '3' } } }),
  object('PersistentVolume', 'data', {
    spec: {
      capacity: { storage: '1Gi' },
      storageClassName: 'ssd',
      persistentVolumeReclaimPolicy: 'Retain',
      claimRef: { namespace: 'a', name: 'b' },
    },
    status: { phase: 'Released', message: LONG, lastPhaseTransitionTime: ago(8) },
  }),
  object('VolumeAttachment', 'csi-1', {
    spec: { attacher: 'disk.example', nodeName: 'gone', source: { persistentVolumeName: 'data' } },
    status: { detachError: { message: LONG } },
  }),
];

const LISTS = watchedLists(rules);

function cutDown(body: Body): Body {
  const { cut } = LISTS.find(({ path }) => path.endsWith(`/${body.kind.toLowerCase()}s`))!;
  return { kind: body.kind, ...JSON.parse(JSON.stringify(cut(body))) };
}

function read(bodies: Body[]) {
  const wanted = clusterSources.filter(({ name }) => name !== 'object-counts');
  return readSnapshot(wanted, new MemoryCluster(bodies).environment(), { scopes: ['cluster'] });
}

test('the sources make the same of cut-down objects as of whole ones', async () => {
  const varied = BODIES.map((body) =>
    fc
      .shuffledSubarray([...ANY, ...(CHANGES[body.kind] ?? [])], { maxLength: 3 })
      .map((all) => all.reduce<Body>((each, changes) => changed(each, changes), body)),
  );
  const property = fc.asyncProperty(fc.tuple(...varied), async (bodies) => {
    const whole = await read(bodies);
    expect(
      whole.sources.filter(
        ({ name, status }) => status !== 'ok' && !['volume-usage', 'object-counts', 'swollen-objects'].includes(name),
      ),
    ).toEqual([]);
    expect(await read(bodies.map(cutDown))).toEqual(whole);
  });
  await fc.assert(property, { seed: 76570, numRuns: 200, endOnFailure: true });
}, 60_000);

test("a pod's or a template's environment is never held, and little of a pod that simply runs", () => {
  expect(JSON.stringify(BODIES)).toContain('hunter2');
  const withEnvironment = [ordinary, cronJob(), ...run(90)];
  expect(JSON.stringify(withEnvironment.map(cutDown))).not.toContain('hunter2');
  expect(JSON.stringify(cutDown(ordinary)).length).toBeLessThan(250);
});

test('only the lists that the running rules read are watched', () => {
  const pathsFor = (id: string) => watchedLists(rules.filter((rule) => rule.id === id)).map(({ path }) => path);
  expect(pathsFor('object-flood')).toEqual(['/api/v1/namespaces']);
  expect(pathsFor('stalled-kubelet').sort()).toEqual(['/api/v1/nodes', '/api/v1/pods', '/apis/batch/v1/jobs']);
});
