import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { checks } from '../../../src/lint/checks/index.ts';
import { lintText } from './lint-text.ts';

const read = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const samples = `${read('test/manifests/cronjob.yaml')}---\n${read('test/manifests/flawed.yaml')}`;

async function lint(text: string) {
  const { specs, faults, findings } = await lintText(text);
  expect(faults).toEqual([]);
  expect(specs).not.toEqual([]);
  return findings;
}

const verdicts = async (object: object) =>
  (await lint(JSON.stringify(object))).map(({ rule, severity }) => `${severity} ${rule}`);

test('the CronJob of kubernetes/kubernetes#76570 is critical', async () => {
  expect(await lint(read('test/manifests/cronjob.yaml'))).toMatchObject([
    {
      rule: 'cronjob-unbounded-runs',
      severity: 'critical',
      subject: { kind: 'CronJob', name: 'hello', file: 'a.yaml', line: 7, column: 3 },
      outlook: expect.stringContaining('1h 50m'),
      remedy: { lines: ['      activeDeadlineSeconds: 600'] },
    },
  ]);
});

test('a schedule of seconds fills a node no sooner than one of minutes', async () => {
  const often = read('test/manifests/cronjob.yaml').replace(/schedule: .*/, "schedule: '@every 10s'");
  expect(await lint(often)).toMatchObject([
    { evidence: ['its schedule is @every 10s'], outlook: expect.stringContaining('1h 50m') },
  ]);
});

test.each(checks)('$id passes once its lines are added, and the other ids stay', async ({ id }) => {
  const before = await lint(samples);
  const finding = before.find(({ rule }) => rule === id);
  const [, action, line] = /^(add after|replace) line (\d+)/.exec(finding.remedy.summary);
  const replaced = action === 'replace' ? 1 : 0;
  const fixed = samples.split('\n').toSpliced(Number(line) - replaced, replaced, ...finding.remedy.lines);
  expect((await lint(fixed.join('\n'))).map((each) => each.id)).toEqual(
    before.filter((each) => each !== finding).map((each) => each.id),
  );
});

test.each(checks)('$id has a page that names its thresholds', ({ id, thresholds }) => {
  const page = read(`docs/checks/${id}.md`);
  expect(page).toMatch(new RegExp(`^# ${id}\n`));
  for (const name of Object.keys(thresholds)) expect(page).toContain(name);
});

const container = (fields = {}) => ({ name: 'main', image: 'localhost/busybox:1', ...fields });
const template = (fields = {}) => ({ spec: { containers: [container()], ...fields } });
const object = (apiVersion, kind, spec, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'a', ...metadata },
  spec,
});
const cronJob = (spec = {}, job = {}, metadata = {}) =>
  object(
    'batch/v1',
    'CronJob',
    { schedule: '* * * * *', jobTemplate: { spec: { template: template(), ...job } }, ...spec },
    metadata,
  );
const job = (metadata = {}, spec = {}) => object('batch/v1', 'Job', { template: template(), ...spec }, metadata);
const hook = (tool, policy) => job({ annotations: { [`${tool}/hook`]: 'x', [`${tool}/hook-delete-policy`]: policy } });
const pod = (spec) => object('v1', 'Pod', template(spec).spec);
const writer = (memory?, mount = {}) =>
  container({ resources: { limits: { memory } }, volumeMounts: [{ name: 'v', mountPath: '/v', ...mount }] });
const memory = (sizeLimit, containers, spec = {}) =>
  pod({ volumes: [{ name: 'v', emptyDir: { medium: 'Memory', sizeLimit } }], containers, ...spec });
const host = (path, mount = {}, spec = {}) =>
  pod({ volumes: [{ name: 'v', hostPath: { path } }], containers: [writer(undefined, mount)], ...spec });
const nested = (mountPropagation, mountPath) =>
  pod({
    containers: [
      container({
        volumeMounts: [
          { name: 'a', mountPath: '/a/', mountPropagation },
          { name: 'b', mountPath },
        ],
      }),
    ],
  });

test.each([
  ['hourly', cronJob({ schedule: '@hourly' }), 'warning cronjob-unbounded-runs'],
  ['hourly, ten pods a run', cronJob({ schedule: '@hourly' }, { parallelism: 10 }), 'critical cronjob-unbounded-runs'],
  ['daily', cronJob({ schedule: '0 3 * * *' }), 'info cronjob-unbounded-runs'],
  ['suspended', cronJob({ suspend: true }), 'info cronjob-unbounded-runs'],
  ['a placeholder schedule', cronJob({ schedule: '${WHEN}' }), 'info cronjob-unbounded-runs'],
  ['a named Job', job(), 'info job-without-ttl'],
  ['a hook that goes only if it fails', hook('helm.sh', 'hook-failed'), 'info job-without-ttl'],
  ['no limit of either kind', memory(undefined, [writer()]), 'warning memory-volume-without-limit'],
  ['a sizeLimit of 0', memory('0', [writer('1Gi')]), 'info memory-volume-without-limit'],
  [
    "the pod's own limit",
    memory('2Gi', [writer()], { resources: { limits: { memory: '1Gi' } } }),
    'warning memory-volume-too-large',
  ],
  ["the kubelet's root", host('/var/lib/kubelet/'), 'warning host-mount-without-propagation'],
  ['a pod that ends', host('/', {}, { restartPolicy: 'Never' }), 'info host-mount-without-propagation'],
  [
    'a custom kind',
    object('argoproj.io/v1alpha1', 'Rollout', { template: { spec: host('/').spec } }),
    'warning host-mount-without-propagation',
  ],
])('flags %s', async (_, spec, verdict) => {
  expect(await verdicts(spec)).toEqual([verdict]);
});

test.each([
  ['Replace', cronJob({ concurrencyPolicy: 'Replace' })],
  ['Allow with a deadline', cronJob({}, { activeDeadlineSeconds: 60 })],
  ['Forbid with a deadline', cronJob({ concurrencyPolicy: 'Forbid' }, { activeDeadlineSeconds: 60 })],
  ['a history of 100', cronJob({ concurrencyPolicy: 'Replace', failedJobsHistoryLimit: 100 })],
  [
    'a history that a TTL trims',
    cronJob({ concurrencyPolicy: 'Replace', failedJobsHistoryLimit: 999 }, { ttlSecondsAfterFinished: 60 }),
  ],
  [
    'an annotated CronJob',
    cronJob({}, {}, { annotations: { 'kubebilge.dev/ignore': 'job-without-ttl, cronjob-unbounded-runs' } }),
  ],
  ['a TTL of 0', job({}, { ttlSecondsAfterFinished: 0 })],
  ['a Helm hook that deletes itself', hook('helm.sh', 'before-hook-creation,hook-succeeded')],
  ['an Argo CD hook that deletes itself', hook('argocd.argoproj.io', 'HookSucceeded')],
  ["a CronJob's Job", job({ ownerReferences: [{ kind: 'CronJob', controller: true }] })],
  ["another group's Job", { ...job(), apiVersion: 'batch.volcano.sh/v1alpha1' }],
  ['an emptyDir on disk', pod({ volumes: [{ name: 'v', emptyDir: {} }], containers: [writer()] })],
  ['a memory volume that is only read', memory(undefined, [writer(undefined, { readOnly: true })])],
  ['1G under 1Gi', memory('1G', [writer('1Gi')])],
  ['a size with no memory limit', memory('1Gi', [writer()])],
  ['a small sidecar beside a large writer', memory('1Gi', [writer('64Mi'), writer('4Gi')])],
  ['a small init container', memory('1Gi', [writer('4Gi')], { initContainers: [writer('64Mi')] })],
  ['a sibling with a longer name', nested('Bidirectional', '/ab')],
  ['nesting under HostToContainer', nested('HostToContainer', '/a/b')],
  ['/ with propagation', host('/', { mountPropagation: 'HostToContainer' })],
  ['a subPath of /', host('/', { subPath: 'etc' })],
  ["the kubelet's plugin sockets", host('/var/lib/kubelet/plugins_registry')],
  ['/ in an init container', host('/', {}, { containers: [container()], initContainers: [writer()] })],
])('passes %s', async (_, spec) => {
  expect(await verdicts(spec)).toEqual([]);
});

test('an object that is written twice has two ids', async () => {
  const ids = (await lint(`${samples}---\n${samples}---\n${samples}`)).map(({ id }) => id);
  expect(new Set(ids).size).toBe(3 * checks.length);
});

describe('advice', () => {
  const writing = (mountPath, resources = {}) => container({ resources, volumeMounts: [{ name: 'v', mountPath }] });
  const limit = (memory) => ({ limits: { memory } });

  test.each([
    ['/dev/shm with no limit', memory(undefined, [writing('/dev/shm')]), 'sizeLimit: 1Gi'],
    [
      '/dev/shm with a request',
      memory(undefined, [writing('/dev/shm/', { requests: { memory: '8Gi' } })]),
      'sizeLimit: 8Gi',
    ],
    ['/dev/shm under 4Gi', memory(undefined, [writing('/dev/shm', limit('4Gi'))]), 'sizeLimit: 2Gi'],
    ['/dev/shm under 128Mi', memory(undefined, [writing('/dev/shm', limit('128Mi'))]), 'sizeLimit: 128Mi'],
    ['/dev/shm that its author sized', memory('8Gi', [writing('/dev/shm', limit('4Gi'))]), 'memory: 12Gi'],
    ["a database's files", memory(undefined, [writing('/var/lib/postgresql')]), 'sizeLimit: 1Gi'],
    [
      'a pod that may take two hours',
      cronJob({}, { template: template({ activeDeadlineSeconds: 7200 }) }),
      'activeDeadlineSeconds: 7800',
    ],
  ])('for %s keeps what it is for', async (_, spec, line) => {
    expect(await lint(JSON.stringify(spec))).toMatchObject([{ remedy: { lines: [line] } }]);
  });
});

describe('a custom kind', () => {
  const flawed = { spec: host('/').spec };
  const group = (groupName) => ({ groupName, template: flawed });
  const ray = (...names) =>
    object('ray.io/v1', 'RayCluster', { headGroupSpec: { template: flawed }, workerGroupSpecs: names.map(group) });

  test('has each of its pod templates checked, under ids that outlast their order', async () => {
    const ids = async (spec) => (await lint(JSON.stringify(spec))).map(({ id }) => id);
    const [head, cpu, gpu] = await ids(ray('cpu', 'gpu'));
    expect(new Set([head, cpu, gpu]).size).toBe(3);
    expect(await ids(ray('gpu', 'cpu'))).toEqual([head, gpu, cpu]);
  });

  test('has the objects that it carries checked as themselves', async () => {
    const work = object('work.open-cluster-management.io/v1', 'ManifestWork', { workload: { manifests: [cronJob()] } });
    expect(await lint(JSON.stringify(work))).toMatchObject([
      { rule: 'cronjob-unbounded-runs', subject: { kind: 'CronJob' } },
    ]);
  });

  test.each([
    ['a pattern', { spec: { rules: [{ pattern: { spec: { containers: [{ name: '*' }] } } }] } }],
    ['a schema', { spec: { properties: { containers: { type: 'array' } } } }],
    ['a status', { status: { template: flawed } }],
  ])('has no pod template in %s', async (_, fields) => {
    const { specs, faults } = await lintText(JSON.stringify({ ...object('example.com/v1', 'Thing', {}), ...fields }));
    expect([specs, faults]).toEqual([[], []]);
  });
});

describe('a value that the API server would refuse', () => {
  test.each([
    [
      cronJob({ concurrencyPolicy: 'Replace', failedJobsHistoryLimit: '500' }),
      'failedJobsHistoryLimit must be a whole number; write 500',
      'warning cronjob-large-history',
    ],
    [
      cronJob({ schedule: '@hourly' }, { parallelism: '10' }),
      'parallelism must be a whole number',
      'critical cronjob-unbounded-runs',
    ],
    [cronJob({ suspend: 'true' }), 'write true without quotes', 'info cronjob-unbounded-runs'],
    [cronJob({ concurrencyPolicy: 'allow' }), 'write Allow', 'critical cronjob-unbounded-runs'],
    [cronJob({ concurrencyPolicy: 'Never' }), 'must be one of Allow, Forbid, Replace', undefined],
    [cronJob({}, { activeDeadlineSeconds: '10m' }), 'activeDeadlineSeconds must be a whole number', undefined],
    [
      pod({ volumes: [{ name: 'v', emptyDir: { medium: 'memory' } }], containers: [writer()] }),
      'write Memory',
      'warning memory-volume-without-limit',
    ],
    [memory('8GB', [writer('4Gi')]), 'sizeLimit must be a quantity', undefined],
    [memory('8Gi', [writer('4 Gi')]), 'limits.memory must be a quantity', undefined],
    [pod({ volumes: [null, 3], containers: [container(), null] }), 'volumes must be a list of mappings', undefined],
    [
      object('apps/v1', 'Deployment', template().spec),
      'has its containers in spec.template.spec, not in spec',
      undefined,
    ],
  ])('is named, and turns no check off in silence: %#', async (spec, cause, verdict) => {
    const { faults, findings } = await lintText(JSON.stringify(spec, null, 2));
    expect(faults).toMatchObject([{ line: expect.any(Number), cause: expect.stringContaining(cause) }]);
    expect(findings.map(({ rule, severity }) => `${severity} ${rule}`)).toEqual(verdict ? [verdict] : []);
  });

  test("is no fault in a policy's pattern", async () => {
    const pattern = { spec: { containers: [container({ resources: { limits: { memory: '?*' } } })] } };
    expect((await lintText(JSON.stringify(object('kyverno.io/v1', 'Policy', { pattern })))).faults).toEqual([]);
  });

  test('is no fault if a script will fill it in, and is said to be unchecked', async () => {
    expect(await lintText(JSON.stringify(memory('${SIZE}', [writer('1Gi')])))).toMatchObject({
      faults: [],
      placeholderLine: 1,
    });
  });
});
