// Fills the lab with a large cluster's objects: `test/lab/lab exec node bench/crowd.mjs FLAGS`.
// It clones objects that the real controllers and kubelet made, and writes the clones straight into etcd.
// The controllers, scheduler and kubelet are left stopped, so the picture stays still. A second run replaces the pods.
//
//   --pods N      N pods, 30 to a node. All are healthy but those of the CronJobs crowd-0/pileup-0 to pileup-2, each of
//                 which has N/300 runs that never started.
//   --worn        Of those pods, one in 20 has restarted, and three on each node are DaemonSets'.
//   --crashing N  One in N of them is in CrashLoopBackOff.
//   --pileup N    The CronJob default/pileup, with N runs that never started, each a Job and its pod.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { NOT_DUE } from '../test/lab/schedule.mjs';
import { Etcd } from './etcd.mjs';
import { podCloner } from './protobuf.mjs';

const MODELS = '/run/crowd-models.json';
const { values } = parseArgs({
  options: {
    pods: { type: 'string' },
    pileup: { type: 'string' },
    worn: { type: 'boolean' },
    crashing: { type: 'string' },
  },
});
const [podCount, pileup] = [Number(values.pods ?? 0), Number(values.pileup ?? 0)];
if (!(podCount >= 300 || pileup > 0)) throw new Error('give --pods (300 or more), --pileup, or both');
if (process.env.KUBECONFIG !== '/etc/lab/kubeconfig' || !existsSync('/etc/lab/kubeconfig'))
  throw new Error('this stops the control plane and writes to etcd: run it only with `test/lab/lab exec`');

const run = (command, input) => execFileSync('bash', ['-ec', command], { input, encoding: 'utf8' });

function makeModels() {
  const env = Array.from({ length: 12 }, (_, i) => ({ name: `SETTING_${i}`, value: `value-of-setting-${i}` }));
  const resources = { requests: { cpu: '10m', memory: '16Mi' } };
  const template = (app, image, restartPolicy) => ({
    metadata: { labels: { app } },
    spec: { restartPolicy, terminationGracePeriodSeconds: 1, containers: [{ name: 'main', image, env, resources }] },
  });
  const create = (apiVersion, kind, name, spec) =>
    run('kubectl create -f -', JSON.stringify({ apiVersion, kind, metadata: { name }, spec }));
  create('apps/v1', 'ReplicaSet', 'web', {
    selector: { matchLabels: { app: 'web' } },
    template: template('web', 'localhost/busybox:1', 'Always'),
  });
  create('batch/v1', 'CronJob', 'model', {
    schedule: NOT_DUE,
    jobTemplate: { spec: { template: template('model', 'localhost:1/absent', 'Never') } },
  });
  run(`kubectl create job model-run --from cronjob/model
    timeout 300 sh -c 'until kubectl get pods -l app=model | grep -qE "ImagePullBackOff|ErrImagePull"; do sleep 0.5; done'
    kubectl wait pod -l app=web --for condition=Ready --timeout 300s`);
  const first = (query) => JSON.parse(run(`kubectl get ${query} -o json --show-managed-fields`)).items[0];
  const models = {
    node: first('nodes'),
    namespace: first('namespaces --field-selector metadata.name=default'),
    replicaSet: first('replicasets'),
    pod: first('pods -l app=web'),
    cronJob: first('cronjobs'),
    job: first('jobs'),
    stuckPod: first('pods -l app=model'),
  };
  models.encodedPod =
    run(`curl -sf --cacert /etc/lab/cert.pem -H "Authorization: Bearer $(cut -d, -f1 /etc/lab/tokens.csv)" \\
    -H 'Accept: application/vnd.kubernetes.protobuf' \\
    https://127.0.0.1/api/v1/namespaces/default/pods/${models.pod.metadata.name} | base64 -w0`);
  run('kubectl delete replicaset/web job/model-run cronjob/model --cascade=foreground');
  writeFileSync(MODELS, JSON.stringify(models));
}

if (!existsSync(MODELS)) makeModels();
const models = JSON.parse(readFileSync(MODELS, 'utf8'));
run(`systemctl stop --no-block kubelet kube-scheduler kube-controller-manager kube-apiserver
  systemctl kill --signal KILL kube-apiserver || true
  systemctl stop kubelet kube-scheduler kube-controller-manager kube-apiserver`);
const clonePod = podCloner(Buffer.from(models.encodedPod, 'base64'));
const etcd = new Etcd('http://127.0.0.1:2379');

async function put(folder, model, { owner, ...metadata }, { spec, status } = {}) {
  const object = {
    ...model,
    metadata: { ...model.metadata, uid: randomUUID(), resourceVersion: undefined, ...metadata },
    spec: { ...model.spec, ...spec },
    status: { ...model.status, ...status },
  };
  object.metadata.ownerReferences = owner && [{ ...owner, controller: true }];
  const { namespace, name, uid } = object.metadata;
  await etcd.put(['/registry', folder, namespace, name].filter(Boolean).join('/'), JSON.stringify(object));
  return { apiVersion: model.apiVersion, kind: model.kind, name, uid };
}

const nodeCount = Math.ceil((podCount + pileup) / 30);
const namespaceCount = Math.ceil(podCount / 300);
let placed = 0;
const nextNode = () => ({ nodeName: `crowd-node-${placed++ % nodeCount}` });

async function plantPileup(namespace, name, runs) {
  const cronJob = await put('cronjobs', models.cronJob, { namespace, name }, { spec: { schedule: '* * * * *' } });
  const now = Math.floor(Date.now() / 60_000);
  await Promise.all(['jobs', 'pods'].map((folder) => etcd.deletePrefix(`/registry/${folder}/${namespace}/${name}-`)));
  for (let minute = now - runs; minute < now; minute++) {
    const time = new Date(minute * 60_000).toISOString().replace('.000', '');
    const [jobName, uid] = [`${name}-${minute}`, randomUUID()];
    // The model's name and UID are in its labels and its selector too.
    const [job, pod] = JSON.parse(
      JSON.stringify([models.job, models.stuckPod])
        .replaceAll(models.job.metadata.uid, uid)
        .replaceAll(models.job.metadata.name, jobName),
    );
    const [common, status] = [{ namespace, creationTimestamp: time }, { startTime: time }];
    const annotations = { 'batch.kubernetes.io/cronjob-scheduled-timestamp': time };
    const owner = await put('jobs', job, { ...common, uid, annotations, owner: cronJob }, { status });
    await put('pods', pod, { ...common, name: `${jobName}-abcde`, owner }, { spec: nextNode(), status });
  }
}

const CRASHING = { ready: false, started: false, state: { waiting: { reason: 'CrashLoopBackOff' } } };

function restarted({ status }, changes) {
  const terminated = { exitCode: 1, reason: 'Error', startedAt: status.startTime, finishedAt: status.startTime };
  return {
    containerStatuses: status.containerStatuses.map((each) => ({
      ...each,
      restartCount: 2,
      lastState: { terminated },
      ...changes,
    })),
  };
}

for (const prefix of podCount > 0 ? ['pods/crowd-', 'replicasets/crowd-', 'pods/kube-system/daemon-'] : [])
  await etcd.deletePrefix(`/registry/${prefix}`);
for (let i = 0; i < nodeCount; i++) await put('minions', models.node, { name: `crowd-node-${i}` });
for (let i = 0; i < namespaceCount; i++) await put('namespaces', models.namespace, { name: `crowd-${i}` });
if (podCount > 0) for (let i = 0; i < 3; i++) await plantPileup('crowd-0', `pileup-${i}`, Math.floor(podCount / 300));
for (let i = 0; values.worn && i < 3; i++) {
  const owner = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: `daemon-${i}`, uid: randomUUID() };
  const labels = { app: owner.name, 'controller-revision-hash': '5d8f7c9b6', 'pod-template-generation': '1' };
  for (let n = 0; n < nodeCount; n++) {
    const metadata = { namespace: 'kube-system', name: `${owner.name}-${n}`, labels, owner };
    await put('pods', models.pod, metadata, { spec: nextNode() });
  }
}
for (let i = 0; placed < podCount; i++) {
  const namespace = `crowd-${i % namespaceCount}`;
  const owner = await put('replicasets', models.replicaSet, { namespace, name: `web-${i}` });
  for (let n = 0; n < 10 && placed < podCount; n++) {
    const isCrashing = placed % Number(values.crashing) === 0;
    const status = isCrashing
      ? restarted(models.pod, CRASHING)
      : values.worn && placed % 20 === 0
        ? restarted(models.pod)
        : undefined;
    const [metadata, spec] = [{ namespace, name: `web-${i}-${n}`, uid: randomUUID(), owner }, nextNode()];
    if (status) await put('pods', models.pod, metadata, { spec, status });
    else await etcd.put(`/registry/pods/${namespace}/${metadata.name}`, clonePod(metadata, spec));
  }
}
if (pileup > 0) await plantPileup('default', 'pileup', pileup);
await etcd.close();

run(`systemctl start kube-apiserver
  timeout 600 sh -c 'until kubectl get --raw /readyz && kubectl get --raw "/api/v1/pods?resourceVersion=0&labelSelector=none"
    do sleep 0.5; done' >/dev/null 2>&1`);
console.log(`crowd: ${placed} pods on ${nodeCount} nodes`);
