import { describe, expect, it } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../../src/core/settings.ts';
import { assess } from '../../../../src/engine/assess.ts';
import { readSnapshot } from '../../../../src/evidence/read.ts';
import { sourcesOf } from '../../../../src/leaks/define.ts';
import { strandedStorage } from '../../../../src/leaks/stranded-storage/index.ts';
import { stuckTerminating } from '../../../../src/leaks/stuck-terminating/index.ts';
import { ago, changed, MemoryCluster, MINUTE, node, NOW, object } from '../../../builders/cluster.ts';

const CLEANUP = 'widgets.example/cleanup';
const VERSIONS = {
  Widget: 'widgets.example/v1',
  Job: 'batch/v1',
  VolumeAttachment: 'storage.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
};
const UNSCOPED = ['PersistentVolume', 'VolumeAttachment', 'CustomResourceDefinition', 'Namespace'];

const live = (kind, name, { metadata, ...rest } = {}) => ({
  ...object(kind, name, {
    metadata: { ...(UNSCOPED.includes(kind) && { namespace: undefined }), ...metadata },
    ...rest,
  }),
  apiVersion: VERSIONS[kind],
});
const deleted = (body, finalizers = [], minutes = 30) =>
  changed(body, { metadata: { deletionTimestamp: ago(minutes), deletionGracePeriodSeconds: 0, finalizers } });
const ownedBy = (body, owner) =>
  changed(body, {
    metadata: { ownerReferences: [{ uid: `uid-${owner}`, controller: true, blockOwnerDeletion: true }] },
  });
const pod = (name, spec, phase = 'Running') =>
  live('Pod', name, {
    spec: {
      nodeName: 'a',
      containers: [],
      volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }],
      ...spec,
    },
    status: { phase },
  });
const inGrace = (body) =>
  changed(body, { metadata: { deletionTimestamp: ago(-50), deletionGracePeriodSeconds: 3600 } });
const warning = (about, message, minutes = 1) => ({
  ...object('Event', 'e'),
  involvedObject: { uid: `uid-${about}` },
  message,
  lastTimestamp: ago(minutes),
});

const widget = deleted(live('Widget', 'w'), [CLEANUP]);
const claim = deleted(live('PersistentVolumeClaim', 'data'), ['kubernetes.io/pvc-protection']);
const bound = live('PersistentVolume', 'pv', {
  spec: { claimRef: { namespace: 'default', name: 'data', uid: 'uid-data' } },
  status: { phase: 'Bound' },
});
const volume = deleted(bound, ['kubernetes.io/pv-protection']);
const attachment = live('VolumeAttachment', 'va', { spec: { nodeName: 'a', source: { persistentVolumeName: 'pv' } } });
const job = deleted(live('Job', 'j'), ['foregroundDeletion']);
const jobPod = ownedBy(deleted(pod('p', { nodeName: undefined }), ['batch.kubernetes.io/job-tracking']), 'j');
const definition = live('CustomResourceDefinition', 'widgets.widgets.example');
const operator = (readyReplicas) => object('Deployment', 'widgets-operator', { status: { readyReplicas } });

const ruleOn = (resource, operation = 'UPDATE') => ({
  operations: [operation],
  apiGroups: ['*'],
  resources: [resource],
});
const webhook = (sort, rule, more) => ({
  ...object(`${sort}WebhookConfiguration`, 'hook'),
  webhooks: [{ name: 'hook.example', clientConfig: { url: 'https://127.0.0.1' }, rules: [rule], ...more }],
});
const policy = (rule, expression, validationActions = ['Deny']) => [
  // The cluster in memory makes a plural by adding an s.
  object('ValidatingAdmissionPolicie', 'rules', {
    spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ expression }] },
  }),
  object('ValidatingAdmissionPolicyBinding', 'b', { spec: { policyName: 'rules', validationActions } }),
];
const REFUSED = (operation = 'UPDATE') =>
  `apiserver_admission_webhook_rejection_count{name="hook.example",operation="${operation}"} 7`;

function clusterOf(objects) {
  const cluster = new MemoryCluster(
    node('a'),
    objects.flat().filter((each) => typeof each !== 'string'),
  );
  return Object.assign(cluster, {
    lines: async (_, isWanted) => objects.filter((each) => typeof each === 'string' && isWanted(each)),
  });
}
const find = async (...objects) => (await clusterOf(objects).scan(stuckTerminating)).findings;
const HOOK = 'ValidatingWebhookConfiguration hook';

it.each([
  ['info', 'may still be at work', [widget, operator(1)]],
  ['warning', 'has had over an hour', [deleted(live('Widget', 'w'), [CLEANUP], 90), operator(1)]],
  ['warning', 'reports an error', [widget, operator(1), warning('w', 'bucket not empty')]],
  ['warning', 'is down', [widget, operator(0)]],
])('is %s where the controller %s', async (severity, _, objects) => {
  expect(await find(...objects)).toMatchObject([{ severity }]);
});

it("takes a controller's own error before a namesake that is switched off", async () => {
  const sibling = object('Deployment', 'widgets-login', { status: { readyReplicas: 0 } });
  const [{ cause }] = await find(widget, operator(1), sibling, warning('w', 'bucket not empty'));
  expect(cause).toMatch(/; its controller reports an error: bucket not empty$/);
});

it.each([
  ['a custom object', [widget], `Finalizer ${CLEANUP}`, 'no workload is named like it'],
  ['its controller at zero', [widget, operator(0)], `Finalizer ${CLEANUP}`, 'has no ready pod'],
  [
    "its controller's error",
    [widget, warning('w', 'bucket not empty')],
    `Finalizer ${CLEANUP}`,
    'reports an error: bucket not empty',
  ],
  ['an error from before the deletion', [widget, warning('w', 'old', 60)], `Finalizer ${CLEANUP}`, 'no workload'],
  [
    'a definition, through its object',
    [deleted(definition, ['customresourcecleanup.apiextensions.k8s.io']), widget],
    `Finalizer ${CLEANUP}`,
    '',
  ],
  ['a volume, through its claim', [volume, claim, pod('user')], 'Pod user', 'still uses the claim'],
  ['a claim whose pod has ended', [claim, pod('user', {}, 'Succeeded')], 'Pod user', 'has ended'],
  ['a volume whose claim stays', [volume], 'PersistentVolumeClaim data', 'still bound'],
  ['an attached volume', [deleted(bound, ['external-attacher/x']), attachment], 'VolumeAttachment va', 'to node a'],
  [
    'a claim, through a pod on a lost node',
    [claim, changed(deleted(pod('user', { nodeName: 'lost' })))],
    'Node lost',
    '',
  ],
  [
    'a free claim',
    [claim, pod('unplaced', { nodeName: undefined })],
    'Finalizer kubernetes.io/pvc-protection',
    'nothing that could be listed',
  ],
  [
    'a Job, through its pod',
    [job, jobPod, webhook('Mutating', ruleOn('pods'), { failurePolicy: 'Ignore' })],
    'MutatingWebhookConfiguration hook',
    'rewrites',
  ],
  ['a webhook that has refused', [jobPod, webhook('Validating', ruleOn('*')), REFUSED()], HOOK, 'refuses'],
  [
    'a webhook that has refused nothing',
    [jobPod, webhook('Validating', ruleOn('*'))],
    'Finalizer batch.kubernetes.io/job-tracking',
    '',
  ],
  [
    "a webhook on a running controller's kind",
    [widget, operator(1), webhook('Validating', ruleOn('widgets')), REFUSED()],
    HOOK,
    '',
  ],
  ['a webhook on every kind', [widget, webhook('Validating', ruleOn('*')), REFUSED()], `Finalizer ${CLEANUP}`, ''],
  [
    'a webhook beside a controller that is down',
    [widget, operator(0), webhook('Validating', ruleOn('widgets')), REFUSED()],
    `Finalizer ${CLEANUP}`,
    '',
  ],
  [
    'a webhook that an Event names',
    [
      widget,
      webhook('Validating', ruleOn('other')),
      warning('w', 'admission webhook "hook.example" denied the request'),
    ],
    HOOK,
    'denied',
  ],
  [
    'a policy',
    [claim, policy(ruleOn('persistentvolumeclaims'), 'has(object.metadata.labels)')],
    'ValidatingAdmissionPolicy rules',
    'admission policy rules',
  ],
  [
    'a policy that only warns',
    [claim, policy(ruleOn('*'), 'false', ['Warn'])],
    'Finalizer kubernetes.io/pvc-protection',
    '',
  ],
  [
    'a dependent that may not be deleted',
    [job, ownedBy(live('Widget', 'w'), 'j'), webhook('Validating', ruleOn('widgets', 'DELETE')), REFUSED('DELETE')],
    HOOK,
    'Widget default/w',
  ],
  [
    'a dependent that nothing deletes',
    [job, ownedBy(live('Widget', 'w'), 'j')],
    'Finalizer foregroundDeletion',
    'has not deleted Widget default/w',
  ],
  [
    'dependents that are made again',
    [job, ownedBy(live('Widget', 'w', { metadata: { creationTimestamp: ago(0) } }), 'j')],
    'Job j',
    'made again',
  ],
  ['an object with no finalizer', [deleted(live('Widget', 'w'))], 'Widget w', 'no finalizer left'],
  [
    'a conversion webhook with no server',
    [
      widget,
      changed(definition, {
        spec: {
          versions: [{}, {}],
          conversion: { webhook: { clientConfig: { service: { namespace: 'default', name: 's' } } } },
        },
      }),
    ],
    'CustomResourceDefinition widgets.widgets.example',
    'Service default/s does not exist',
  ],
])('one finding for %s', async (_, objects, subject, cause) => {
  const findings = await find(...objects);
  expect(findings.map((each) => [`${each.subject.kind} ${each.subject.name}`, each.cause])).toEqual([
    [subject, expect.stringContaining(cause)],
  ]);
  const stuck = objects.flat().filter((each) => each.metadata?.deletionTimestamp);
  expect(findings[0].victims.filter(({ what }) => what === 'stuck Terminating')).toHaveLength(stuck.length);
});

it.each([
  ['an object that was just deleted', [deleted(live('Widget', 'w'), [CLEANUP], 1)]],
  ['a claim and its volume, whose pod is within its grace period', [volume, claim, inGrace(pod('user'))]],
  ['a Job whose pod is', [job, ownedBy(inGrace(pod('p')), 'j')]],
  ['a custom object whose pod is', [widget, ownedBy(inGrace(pod('p')), 'w')]],
  ['a Node whose pod is', [deleted(node('b'), [CLEANUP]), inGrace(pod('p', { nodeName: 'b' }))]],
  [
    'a finalizer on an object that is not being deleted',
    [live('Widget', 'w', { metadata: { finalizers: [CLEANUP] } })],
  ],
])('passes over %s', async (_, objects) => {
  expect(await find(...objects)).toEqual([]);
});

it('ends at a ring of owners', async () => {
  const other = deleted(live('Job', 'k'), ['foregroundDeletion']);
  expect(await find(ownedBy(job, 'k'), ownedBy(other, 'j'))).toMatchObject([{ held: { objects: 2 } }]);
});

it('names a live webhook that it does not blame', async () => {
  const [{ evidence }] = await find(widget, webhook('Validating', ruleOn('*')));
  expect(evidence).toContainEqual(expect.stringContaining('must also pass webhook hook.example'));
});

it('names the pod that waits for a claim which is being deleted', async () => {
  const [{ victims }] = await find(claim, pod('user'), pod('next', { nodeName: undefined }, 'Pending'));
  expect(victims[0]).toMatchObject({ subject: { name: 'next' }, what: 'waiting for the volume of claim data' });
});

it('goes on where it may not list a kind, and says so', async () => {
  const cluster = Object.assign(clusterOf([widget, claim]), { forbidden: ['widgets'] });
  const { findings, snapshot, rules } = await cluster.scan(stuckTerminating);
  expect([findings.length, rules[0].faults]).toEqual([1, undefined]);
  expect(snapshot.sources.find(({ name }) => name === 'objects').detail).toContain('widgets.widgets.example');
});

it('does not report from an old census what has gone since', async () => {
  const cluster = clusterOf([widget]);
  const { snapshot } = await cluster.scan(stuckTerminating);
  cluster.objects = [];
  const sources = sourcesOf([stuckTerminating]);
  const reused = { ...sources.find(({ name }) => name === 'objects'), read: async () => snapshot.parts.objects };
  const later = await readSnapshot(sources, { ...cluster.environment(), now: () => NOW + MINUTE }, snapshot.origin, [
    reused,
  ]);
  expect(later.parts.objects.terminating).toHaveLength(1);
  expect(assess(later, [stuckTerminating], DEFAULT_SETTINGS).findings).toEqual([]);
});

describe('a namespace', () => {
  const failing = (type, message) =>
    deleted(
      live('Namespace', 'default', { status: { conditions: [{ type: `Namespace${type}`, status: 'True', message }] } }),
    );

  it('joins the finding of what holds its content', async () => {
    const stuck = failing(
      'FinalizersRemaining',
      'Some content has finalizers remaining: kubernetes.io/pvc-protection in 1 resource',
    );
    expect(await find(stuck, claim, webhook('Mutating', ruleOn('*')))).toMatchObject([
      { subject: { name: 'hook' }, summary: expect.stringContaining('1 PersistentVolumeClaim and 1 namespace') },
    ]);
  });

  it.each([
    [
      'admission webhook "hook.example" denied the request: no',
      webhook('Validating', ruleOn('x'), { failurePolicy: 'Ignore' }),
      'hook',
    ],
    ["ValidatingAdmissionPolicy 'rules' with binding 'b' denied request: no", policy(ruleOn('x'), 'false'), 'rules'],
    [
      'conversion webhook for widgets.example/v1, Kind=Widget failed: no',
      [live('Widget', 'w'), changed(definition, { spec: { conversion: { webhook: {} } } })],
      'widgets.widgets.example',
    ],
  ])('blames what its error names: %s', async (message, objects, name) => {
    expect(await find(failing('DeletionContentFailure', message), objects)).toMatchObject([{ subject: { name } }]);
  });

  it('gives as the cause an error that it does not know', async () => {
    expect(await find(failing('DeletionContentFailure', 'unable to decrypt'))).toMatchObject([
      { severity: 'warning', cause: expect.stringContaining('unable to decrypt') },
    ]);
  });
});

describe('beside stranded-storage', () => {
  const rules = [stuckTerminating, strandedStorage];
  async function both(...objects) {
    const snapshot = await readSnapshot(sourcesOf(rules), clusterOf(objects).environment(), { scopes: ['cluster'] });
    return assess(snapshot, rules, DEFAULT_SETTINGS).findings;
  }
  const released = changed(bound, { spec: { persistentVolumeReclaimPolicy: 'Retain' }, status: { phase: 'Released' } });

  it('leaves it an attachment to a node that is gone, whose victim it names', async () => {
    const lost = deleted(changed(attachment, { spec: { nodeName: 'gone' } }), ['external-attacher/x']);
    expect(await both(lost, bound, pod('next', {}, 'Pending'))).toMatchObject([
      { rule: 'stranded-storage', victims: [{ subject: { name: 'next' } }] },
    ]);
  });

  const next = pod('next', { nodeName: 'b' }, 'Pending');
  it('which finds a volume that is attached where nothing uses it, while a pod waits', async () => {
    expect(await both(attachment, bound, next)).toMatchObject([
      { rule: 'stranded-storage', subject: { kind: 'Node', name: 'a' }, victims: [{ subject: { name: 'next' } }] },
    ]);
  });

  it.each([
    ['no pod waits', []],
    ['the pod has only just come', [changed(next, { metadata: { creationTimestamp: ago(1) } })]],
    ['a pod there still uses it', [next, inGrace(pod('before'))]],
    ['the pod waits on that very node', [pod('next', {}, 'Pending')]],
    [
      'nodes may share it',
      [next, node('b'), changed(attachment, { metadata: { name: 'vb' }, spec: { nodeName: 'b' } })],
    ],
  ])('but not if %s', async (_, objects) => {
    expect(await both(attachment, bound, ...objects)).toEqual([]);
  });

  it('takes from it a released volume that someone has deleted', async () => {
    expect(await both(deleted(released, [CLEANUP]))).toMatchObject([{ rule: 'stuck-terminating' }]);
  });

  it('which warns of a retained volume that a pod waits for', async () => {
    const again = live('PersistentVolumeClaim', 'data', { status: { phase: 'Pending' } });
    expect(await both(released, again, pod('next', { nodeName: undefined }, 'Pending'))).toMatchObject([
      { severity: 'warning', victims: [{ subject: { name: 'next' } }] },
    ]);
  });
});
