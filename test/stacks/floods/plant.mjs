// Plants one scene on a lab's API server: `test/lab/lab exec node test/stacks/floods/plant.mjs NAME`.
// Each but the last two rebuilds a public report. Pods name a scheduler that does not exist, so that no node runs them.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

if (!existsSync('/etc/lab/tokens.csv')) throw new Error('this floods a cluster: run it only with `test/lab/lab exec`');
const agent = new https.Agent({ keepAlive: true, ca: readFileSync('/etc/lab/cert.pem') });
const authorization = `Bearer ${readFileSync('/etc/lab/tokens.csv', 'utf8').split(',')[0]}`;

/** A pod's service account, and a new definition's kind, take a moment to appear. */
async function call(method, path, body) {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  for (let tries = 1; ; tries++) {
    const reply = await new Promise((resolve, reject) => {
      const options = { host: '127.0.0.1', agent, method, path, headers: { authorization, 'content-type': type } };
      https.request(options, resolve).on('error', reject).end(JSON.stringify(body));
    });
    const answer = await json(reply).catch(() => ({}));
    if (reply.statusCode < 300) return answer;
    if (![403, 404].includes(reply.statusCode) || tries === 600) throw new Error(`${path}: ${answer.message}`);
    await sleep(500);
  }
}

/** `type` is as in `apps/v1/Deployment`. */
function create(manager, type, metadata, rest) {
  const [, apiVersion, kind] = /^(.*)\/(\w+)$/.exec(type);
  const place = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  const path = `/api${apiVersion === 'v1' ? '' : 's'}/${apiVersion}${place}/${kind.toLowerCase()}s`;
  return call('POST', `${path}?fieldManager=${manager}`, { apiVersion, kind, metadata, ...rest });
}

async function times(count, make) {
  let next = 0;
  const work = async () => {
    while (next < count) await make(next++);
  };
  await Promise.all([work(), work(), work(), work()]);
}

function define(type) {
  const [group, name, kind] = type.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const versions = [
    {
      name,
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    },
  ];
  const metadata = { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved' } };
  const spec = { group, scope: 'Namespaced', names: { plural, kind }, versions };
  return create('helm', 'apiextensions.k8s.io/v1/CustomResourceDefinition', metadata, { spec });
}

const hex = (seed, length) => createHash('sha256').update(String(seed)).digest('hex').slice(0, length);
const createNamespace = (name) => create('kubectl-create', 'v1/Namespace', { name });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [{ apiVersion, kind, name, uid, controller: true }];
const spec = {
  schedulerName: 'none',
  restartPolicy: 'Never',
  containers: [{ name: 'main', image: 'localhost:1/app' }],
};

const SCENES = {
  /** cert-manager/cert-manager#6714, at a tenth of its size: one Certificate is issued again and again. */
  async reissued() {
    const [certificates, requests] = ['cert-manager.io/v1/Certificate', 'cert-manager.io/v1/CertificateRequest'];
    await Promise.all([define(certificates), define(requests), createNamespace('system')]);
    const owner = await create('helm', certificates, { namespace: 'system', name: 'hostcluster-certs' });
    await times(1500, (index) =>
      create('cert-manager-certificates-request-manager', requests, {
        namespace: 'system',
        name: `hostcluster-certs-${index + 1}`,
        annotations: { 'cert-manager.io/certificate-revision': String(index + 1) },
        ownerReferences: ownedBy(owner),
      }),
    );
  },

  /** rancher/rke2#6272: each start adds the same subject to a RoleBinding, until it has nearly 20,000. */
  async swollen() {
    const [apiGroup, namespace] = ['rbac.authorization.k8s.io', 'kube-system'];
    const name = 'rke2-cloud-controller-manager-authentication-reader';
    const subject = { apiGroup, kind: 'User', name: 'rke2-cloud-controller-manager', namespace };
    const roleRef = { apiGroup, kind: 'Role', name: 'extension-apiserver-authentication-reader' };
    const binding = await create(
      'rke2',
      `${apiGroup}/v1/RoleBinding`,
      { namespace, name },
      { roleRef, subjects: [subject] },
    );
    const path = `/apis/${apiGroup}/v1/namespaces/${namespace}/rolebindings/${name}?fieldManager=rke2`;
    await call('PUT', path, { ...binding, subjects: Array(18_000).fill(subject) });
  },

  /** velero-io/velero#8593, which gives no number: four repositories' maintenance Jobs are OOM-killed, and stay. */
  async failedJobs() {
    await createNamespace('velero');
    const repositories = [
      'ausa-default-kopia-fftnf',
      'ausa-oob-default-kopia-vchc5',
      'nginx-default-kopia-cgk2b',
      'trident-default-kopia-tsrpp',
    ];
    await times(120, (index) => {
      const repository = repositories[index % 4];
      const name = `${repository}-maintain-job-${1736489865000 + index * 900_000}`;
      const metadata = { namespace: 'velero', name, labels: { 'velero.io/repo-name': repository } };
      return create('velero-server', 'batch/v1/Job', metadata, { spec: { backoffLimit: 0, template: { spec } } });
    });
    const pods = '/api/v1/namespaces/velero/pods';
    const state = { terminated: { exitCode: 137, reason: 'OOMKilled' } };
    const containerStatuses = [{ name: 'main', image: 'x', imageID: 'x', ready: false, restartCount: 0, state }];
    const isFailed = ({ status }) => status.conditions?.some(({ type }) => type === 'Failed');
    while (!(await call('GET', '/apis/batch/v1/namespaces/velero/jobs')).items.every(isFailed)) {
      for (const { metadata } of (await call('GET', `${pods}?fieldSelector=status.phase=Pending`)).items)
        await call('PATCH', `${pods}/${metadata.name}/status`, { status: { phase: 'Failed', containerStatuses } });
      await sleep(3000);
    }
  },

  /** microsoft/retina#1132, at a quarter of its size: 8,927 records named for pods, beside 1,929 pods. */
  async records() {
    const type = 'retina.sh/v1alpha1/RetinaEndpoint';
    await Promise.all([define(type), ...['web', 'spark-0', 'spark-1', 'spark-2'].map(createNamespace)]);
    const record = { spec: { podIP: '127.0.0.1' } };
    await times(360, async (index) => {
      const { metadata } = await create(
        'test',
        'v1/Pod',
        { namespace: 'web', generateName: `app${index % 40}-` },
        { spec },
      );
      await create('retina-operator', type, { namespace: 'web', name: metadata.name }, record);
    });
    const tasks = ['ingest', 'daily-report', 'dedupe', 'export', 'rollup'];
    await times(1870, (index) => {
      const run = Math.floor(index / 10);
      const name = `${tasks[run % 5]}-${hex(run, 16)}-${index % 10 ? `exec-${index % 10}` : 'driver'}`;
      return create('retina-operator', type, { namespace: `spark-${run % 3}`, name }, record);
    });
  },

  /** kubernetes/kubernetes#17342: tests leave 700 namespaces, with pods that wait for ever. */
  async testNamespaces() {
    const suites = ['density', 'services', 'kubectl', 'dns', 'proxy', 'pods', 'emptydir'];
    await times(700, async (index) => {
      const { metadata } = await create('e2e.test', 'v1/Namespace', {
        generateName: `e2e-tests-${suites[index % 7]}-`,
      });
      await create('e2e.test', 'v1/Pod', { namespace: metadata.name, name: 'probe' }, { spec });
    });
  },

  /** A release with no history limit, whose revisions are large. */
  async release() {
    await createNamespace('apps');
    await times(120, (index) => {
      const labels = { owner: 'helm', name: 'cart', version: String(index + 1) };
      const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"stringData":{"key":"hunter2"}}' };
      const metadata = { namespace: 'apps', name: `sh.helm.release.v1.cart.v${index + 1}`, labels, annotations };
      return create('helm', 'v1/Secret', metadata, { stringData: { release: 'hunter2'.repeat(7000) } });
    });
  },

  /** Large, and no flood. */
  async healthy() {
    await createNamespace('big');
    const service = await create(
      'helm',
      'v1/Service',
      { namespace: 'big', name: 'web' },
      { spec: { ports: [{ port: 80 }] } },
    );
    const slice = { namespace: 'big', generateName: 'web-', ownerReferences: ownedBy(service) };
    await times(600, () => create('test', 'v1/Pod', { namespace: 'big', generateName: 'web-5d8f7c9b6-' }, { spec }));
    await times(1100, () =>
      create('mesh', 'discovery.k8s.io/v1/EndpointSlice', slice, { addressType: 'IPv4', endpoints: [] }),
    );
    await times(1100, (index) => {
      const [app, version] = [`app${index % 110}`, String(Math.floor(index / 110) + 1)];
      const labels = { owner: 'helm', name: app, version };
      return create('helm', 'v1/Secret', { namespace: 'big', name: `sh.helm.release.v1.${app}.v${version}`, labels });
    });
  },
};

await SCENES[process.argv[2]]();
agent.destroy();
