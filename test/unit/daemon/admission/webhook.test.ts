import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { addAdmissionFlags } from '../../../../src/cli/flags.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../../../src/core/settings.ts';
import { Webhook } from '../../../../src/daemon/admission/webhook.ts';
import type { AdmissionFlags } from '../../../../src/daemon/options.ts';
import { status } from '../../platform/stand-in.ts';
import { Cluster, CRONJOB, cronJob, job, JOBS, OWNER, POD_SPEC, responseIn, reviewOf, type Stored } from './cluster.ts';

const DEFAULTS = {
  defaultActiveDeadline: 3_600_000,
  defaultConcurrencyPolicy: 'Forbid',
  defaultMemorySizeLimit: '256Mi',
};
const OPTED_OUT = { annotations: { 'kubebilge.dev/defaults': 'false' } };
const KEPT = { annotations: { 'kubebilge.dev/keep': 'true' } };
const never = new AbortController().signal;

function pod({
  emptyDir = {},
  memory = undefined as string | undefined,
  metadata = {},
  names = ['cache'],
} = {}): Stored {
  const volumeMounts = names.map((name) => ({ name, mountPath: `/${name}` }));
  const containers = [{ ...POD_SPEC.containers[0], volumeMounts, resources: { limits: { memory } } }];
  const volumes = names.map((name) => ({ name, emptyDir: { medium: 'Memory', ...emptyDir } }));
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web', ...metadata }, spec: { containers, volumes } };
}

/** The fields of the spec that are set, by path. */
async function defaulted(object: Stored, request: object = {}, owner = cronJob(), policy: AdmissionFlags = DEFAULTS) {
  const cluster = new Cluster();
  cluster.put(CRONJOB, owner);
  const webhook = new Webhook(await cluster.options(policy), undefined);
  const {
    allowed,
    patch,
    warnings = [],
  } = responseIn(await webhook.answer('mutate', reviewOf(object, request), never));
  const operations = JSON.parse(patch ? atob(patch) : '[]') as { path: string; value: unknown }[];
  const fields = operations.filter(({ path }) => path.startsWith('/spec'));
  expect(allowed).toBe(true);
  expect(cluster.logs).toEqual([]);
  for (const { value } of fields) expect(warnings).toContainEqual(expect.stringContaining(` to ${value}, `));
  return Object.fromEntries(fields.map(({ path, value }) => [path, value]));
}

describe('the default deadline', () => {
  test('goes on a scheduled Job', async () => {
    expect(await defaulted(job('run'))).toEqual({ '/spec/activeDeadlineSeconds': 3600 });
  });

  test.each<[string, Stored, Stored?]>([
    ['with its own', job('run', {}, { spec: { activeDeadlineSeconds: 5 } })],
    ['whose pods have one', job('run', {}, { spec: { template: { spec: { activeDeadlineSeconds: 5 } } } })],
    ['of no CronJob', job('migration', { ownerReferences: [] })],
    ['started by hand', job('backfill', { annotations: { 'cronjob.kubernetes.io/instantiate': 'manual' } })],
    ['that opts out', job('run', OPTED_OUT)],
    ['whose CronJob opts out', job('run'), cronJob(OPTED_OUT)],
    [
      'whose CronJob misspells its opting out',
      job('run'),
      cronJob({ annotations: { 'kubebilge.dev/defaults': 'no' } }),
    ],
    ['whose CronJob is gone', job('run', { ownerReferences: [{ ...OWNER, name: 'gone' }] })],
  ])('stays off a Job %s', async (_, object, owner) => {
    expect(await defaulted(object, {}, owner)).toEqual({});
  });
});

describe('the default concurrencyPolicy', () => {
  const applied = (spec: object): object => ({
    managedFields: [{ manager: 'helm', operation: 'Apply', fieldsV1: { 'f:spec': spec } }],
  });
  const created = (manager: string, lastApplied?: string): object => ({
    managedFields: [{ manager, operation: 'Update', fieldsV1: { 'f:spec': { 'f:concurrencyPolicy': {} } } }],
    annotations: { 'kubectl.kubernetes.io/last-applied-configuration': lastApplied },
  });

  test.each<[string, object, string?]>([
    ['a server-side apply without one', applied({ 'f:schedule': {} }), 'Forbid'],
    ['a client-side apply without one', created('kubectl-client-side-apply', '{"spec":{}}'), 'Forbid'],
    ['a server-side apply of Allow', applied({ 'f:concurrencyPolicy': {} })],
    ['a client-side apply of Allow', created('kubectl-client-side-apply', '{"spec":{"concurrencyPolicy":"Allow"}}')],
    ['a damaged annotation', created('kubectl-client-side-apply', '{')],
    ['a plain create', created('kubectl-create')],
    ['a restore', created('velero', '{"spec":{}}')],
    ['no managedFields', {}],
  ])('after %s', async (_, metadata, policy) => {
    expect((await defaulted(cronJob(metadata)))['/spec/concurrencyPolicy']).toBe(policy);
  });
});

describe('the default sizeLimit', () => {
  test.each<[string, Stored, string?]>([
    ['no memory limit', pod(), '256Mi'],
    ['a large memory limit', pod({ memory: '4Gi' }), '256Mi'],
    ['a small memory limit', pod({ memory: '128Mi' }), '64Mi'],
    ['its own', pod({ emptyDir: { sizeLimit: '8Gi' } })],
    ['its own of 0', pod({ emptyDir: { sizeLimit: '0' } })],
    ['a volume on disk', pod({ emptyDir: { medium: '' } })],
    ['an opt-out', pod({ metadata: OPTED_OUT })],
    ['a static original', pod({ metadata: { annotations: { 'kubernetes.io/config.mirror': '' } } })],
  ])('for a pod with %s', async (_, object, size) => {
    expect((await defaulted(object))['/spec/volumes/0/emptyDir/sizeLimit']).toBe(size);
  });

  test('gives /dev/shm no less than it would have without its volume', async () => {
    const sizeUnder = async (memory: string) =>
      (await defaulted(pod({ memory, names: ['dev/shm'] })))['/spec/volumes/0/emptyDir/sizeLimit'];
    expect([await sizeUnder('128Mi'), await sizeUnder('4Gi')]).toEqual([undefined, '256Mi']);
  });

  test.each([
    { operation: 'UPDATE' },
    { namespace: 'kube-system' },
    { namespace: 'default' }, // bilge's own
    { subResource: 'eviction' },
    { kind: { group: 'example.test', kind: 'Pod' } },
    { object: null },
  ])('is not set for %j', async (request) => {
    expect(await defaulted(pod(), request)).toEqual({});
  });
});

describe('every default', () => {
  const appsOwner = (kind: string) => ({ ownerReferences: [{ apiVersion: 'apps/v1', kind, name: 'web', uid: kind }] });
  const ofJob = { ownerReferences: [{ ...OWNER, kind: 'Job', name: 'run', uid: 'run' }] };
  const unwritten = { managedFields: [{ operation: 'Apply', fieldsV1: { 'f:spec': {} } }] };
  const NAMESPACE = '/api/v1/namespaces/shop';
  const DEPLOYMENT = '/apis/apps/v1/namespaces/shop/deployments/web';

  async function answer(object: Stored, kept?: string, settings: Partial<Settings> = {}, cluster = new Cluster()) {
    const annotated = (path: string) => (path === kept ? KEPT : {});
    cluster.put(NAMESPACE, { metadata: annotated(NAMESPACE) });
    cluster.put(CRONJOB, cronJob(annotated(CRONJOB)));
    cluster.put(`${JOBS}/run`, job('run', { uid: 'run' }));
    cluster.put(DEPLOYMENT, { metadata: { uid: 'Deployment', ...annotated(DEPLOYMENT) } });
    const replicaSet = { metadata: { uid: 'ReplicaSet', ...appsOwner('Deployment') } };
    cluster.put(DEPLOYMENT.replace('deployments', 'replicasets'), replicaSet);
    const options = { ...(await cluster.options(DEFAULTS)), settings: { ...DEFAULT_SETTINGS, ...settings } };
    const { patch, warnings } = responseIn(
      await new Webhook(options, undefined).answer('mutate', reviewOf(object), never),
    );
    return { patch, warnings };
  }

  test.each<[string, Stored, string?, Partial<Settings>?]>([
    ['a Job of a kept CronJob', job('run'), CRONJOB],
    ['a Job in a kept namespace', job('run'), NAMESPACE],
    ['a CronJob in a kept namespace', cronJob(unwritten), NAMESPACE],
    ['a pod of a kept CronJob', pod({ metadata: ofJob }), CRONJOB],
    ['a pod of a kept Deployment', pod({ metadata: appsOwner('ReplicaSet') }), DEPLOYMENT],
    ['a pod in an excluded namespace', pod(), undefined, { exclude: [{ namespace: 'sh*' }] }],
    ['a Job of an excluded CronJob', job('run'), undefined, { exclude: [{ kind: 'CronJob', name: 'hello' }] }],
    [
      'a Job that its rule excludes',
      job('run'),
      undefined,
      { rules: { 'cronjob-pileup': { exclude: [{ name: 'hello' }] } } },
    ],
    [
      'a pod that its rule excludes',
      pod(),
      undefined,
      { rules: { 'memory-volume-oom-loop': { exclude: [{ kind: 'Pod' }] } } },
    ],
  ])('stays off %s', async (_, object, kept, settings) => {
    expect((await answer(object)).patch).toBeDefined();
    expect(await answer(object, kept, settings)).toEqual({});
  });

  test.each<[string, Stored]>([
    ['a kept Job', job('run', KEPT)],
    ['a Job that is kept for a while', job('run', { annotations: { 'kubebilge.dev/keep': '24h' } })],
    ['a Job whose pods are kept', job('run', {}, { spec: { template: { metadata: KEPT } } })],
    ['a kept CronJob', cronJob({ ...unwritten, ...KEPT })],
    ['a kept pod', pod({ metadata: KEPT })],
  ])('stays off %s', async (_, object) => {
    expect(await answer(object)).toEqual({});
  });

  test('stays off when the namespace cannot be read', async () => {
    const cluster = new Cluster();
    cluster.faults.set(`GET ${NAMESPACE}`, status(403, 'forbidden'));
    expect(await answer(job('run'), undefined, {}, cluster)).toEqual({});
    expect(cluster.logs).toEqual([expect.stringContaining('unchecked')]);
  });
});

test('no default is set unless asked for', async () => {
  for (const object of [pod(), job('run')]) expect(await defaulted(object, {}, cronJob(), {})).toEqual({});
});

describe('lint warnings', () => {
  async function warnings(object: Stored, request = {}, settings: Partial<Settings> = {}, policy: AdmissionFlags = {}) {
    const options = await new Cluster().options({ lintWarnings: true, ...policy });
    const webhook = new Webhook({ ...options, settings: { ...DEFAULT_SETTINGS, ...settings } }, undefined);
    const response = responseIn(await webhook.answer('validate', reviewOf(object, request), never));
    expect(response.allowed).toBe(true);
    return response.warnings ?? [];
  }

  test('name the object and the check', async () => {
    const expected = [expect.stringMatching(/^bilge: CronJob hello: .* bilge explain cronjob-unbounded-runs$/)];
    expect(await warnings(cronJob())).toEqual(expected);
    expect(await warnings(cronJob(), { operation: 'UPDATE', oldObject: cronJob({}, { suspend: true }) })).toEqual(
      expected,
    );
    for (const metadata of [OPTED_OUT, KEPT])
      expect(await warnings(cronJob(metadata), {}, {}, DEFAULTS)).toEqual(expected);
  });

  test.each<[string, ...Parameters<typeof warnings>]>([
    ['the annotation', cronJob({ annotations: { 'kubebilge.dev/ignore': 'cronjob-unbounded-runs' } })],
    ['a check that is off', cronJob(), {}, { rules: { 'cronjob-unbounded-runs': { enabled: false } } }],
    ['an exclusion', cronJob({ namespace: undefined }), {}, { exclude: [{ namespace: 'shop' }] }],
    ['a finding below failOn', job('once', { ownerReferences: [] })],
    ["a controller's object", pod({ metadata: { ownerReferences: [OWNER] } })],
    ["the control plane's request", pod(), { userInfo: { username: 'system:node:node-1' } }],
    ['an unchanged spec', cronJob(), { operation: 'UPDATE', oldObject: cronJob() }],
    ['a pod update', pod(), { operation: 'UPDATE' }],
    ['a default that fixes it', cronJob(), {}, {}, DEFAULTS],
  ])('are silent for %s', async (_, ...rest) => {
    expect(await warnings(...rest)).toEqual([]);
  });

  test("stay within the API's limits", async () => {
    const names = Array.from({ length: 40 }, (_, index) => `v${index}\n${'x'.repeat(300)}`);
    const shown = await warnings(pod({ names }));
    expect(shown.at(-1)).toBe('bilge: and 33 more');
    expect(shown.filter((text) => text.length > 256 || text.includes('\n'))).toEqual([]);
  });
});

test.each([
  ['--default-active-deadline=0s', '1s or more'],
  ['--default-active-deadline=1500ms', 'whole seconds'],
  ['--default-concurrency-policy=Allow', 'Forbid or Replace'],
  ['--default-memory-size-limit=64m', '1Mi or more'],
  ['--default-memory-size-limit=lots', '1Mi or more'],
  ['--cronjob-cap=0', '1 or more'],
])('refuses %s', (flag, advice) => {
  const command = addAdmissionFlags(new Command().exitOverride().configureOutput({ writeErr: () => undefined }));
  expect(() => command.parse([flag], { from: 'user' })).toThrow(advice);
});
