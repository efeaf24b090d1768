import { describe, expect, it } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../../src/core/settings.ts';
import { assess } from '../../../../src/engine/assess.ts';
import { stuckTerminating } from '../../../../src/leaks/stuck-terminating/index.ts';
import { ago, changed, MemoryCluster, MINUTE, node, NOW, object } from '../../../builders/cluster.ts';
import { standIn } from '../../../builders/node-types.ts';

const FINALIZER = 'widgets.example/cleanup';
const RUNNING = { phase: 'Running', containerStatuses: [{ name: 'main', state: { running: {} } }] };

function deleted(name, minutes, { metadata, spec, status } = {}) {
  return object('Pod', name, {
    metadata: { deletionTimestamp: ago(minutes), deletionGracePeriodSeconds: 30, ...metadata },
    spec: { nodeName: 'a', containers: [], ...spec },
    status: { phase: 'Failed', ...status },
  });
}

const held = (name, status) =>
  deleted(name, 20, { metadata: { deletionGracePeriodSeconds: 0, finalizers: [FINALIZER] }, status });

function namespace(messages = {}, { minutes = 30, ...metadata } = {}) {
  const conditions = Object.entries(messages).map(([type, message]) => ({
    type: `Namespace${type}`,
    status: 'True',
    message,
  }));
  return object('Namespace', 'default', {
    metadata: { deletionTimestamp: ago(minutes), ...metadata },
    status: { conditions },
  });
}

const PODS_REMAIN = { ContentRemaining: 'Some resources are remaining: pods. has 1 resource instances' };
const UNDISCOVERED = {
  DeletionDiscoveryFailure:
    'Discovery failed for some groups, 1 failing: unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: stale GroupVersion discovery: metrics.k8s.io/v1beta1',
};
const apiService = (status) =>
  object('APIService', 'v1beta1.metrics.k8s.io', { status: { conditions: [{ type: 'Available', status }] } });

const RULE = { operations: ['DELETE'], apiGroups: [''], resources: ['pods'] };
const guard = (changes) => ({
  ...object('ValidatingWebhookConfiguration', 'guard'),
  webhooks: [
    {
      name: 'guard.example',
      clientConfig: { service: { namespace: 'default', name: 'g' } },
      rules: [RULE],
      ...changes,
    },
  ],
});

const scan = (objects, forbidden = []) =>
  Object.assign(new MemoryCluster(node('a'), objects), { forbidden }).scan(stuckTerminating, { minAgeMs: 0 });
const find = async (...objects) => (await scan(objects)).findings;
const subjects = async (...objects) => (await find(...objects)).map(({ subject }) => `${subject.kind} ${subject.name}`);

it.each([
  ['a pod within its grace period', [deleted('p', -50, { status: RUNNING })]],
  ['a pod that is only just overdue', [deleted('p', 0.5)]],
  [
    'a finalizer on a pod that has only just stopped',
    [held('p', { containerStatuses: [{ state: { terminated: { finishedAt: ago(0.1) } } }] })],
  ],
  [
    'a node that has just come back',
    [
      changed(node('b'), { status: { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: ago(0.1) }] } }),
      deleted('p', 20, { spec: { nodeName: 'b' } }),
    ],
  ],
  ['a namespace that was just deleted', [namespace(UNDISCOVERED, { minutes: 0.5 })]],
  ['a namespace that waits out a grace period', [namespace(PODS_REMAIN), deleted('p', -50)]],
  ['a namespace whose pods have gone while its controller sleeps', [namespace(PODS_REMAIN)]],
  ['a broken webhook and APIService that block nothing', [guard(), apiService('False')]],
])('passes over %s', async (_, objects) => {
  expect(await find(...objects)).toEqual([]);
});

it('does not count the time that other sources took', async () => {
  const { snapshot } = await scan([deleted('p', 0), namespace(UNDISCOVERED, { minutes: 0 }), apiService('False')]);
  const late = { ...snapshot, takenAt: NOW + 5 * MINUTE };
  expect(assess(late, [stuckTerminating], { ...DEFAULT_SETTINGS, minAgeMs: 0 }).findings).toEqual([]);
});

it('takes no closer look without a suspect', async () => {
  const { snapshot } = await scan([deleted('p', -5)]);
  expect(snapshot.parts.deletions).toEqual({ readAt: NOW });
});

it('blames the kubelet before a finalizer, and says what to link', async () => {
  expect(await find(deleted('p', 20, { metadata: { finalizers: [FINALIZER] } }), deleted('q', 5))).toMatchObject([
    { node: 'a', held: { pods: 2 }, suffers: ['volumes of uid-p', 'volumes of uid-q', 'kubelet on a'] },
  ]);
});

it.each([
  ['is not Ready', [node('b', { ready: 'Unknown' })]],
  ["is not among the cluster's Nodes", []],
])('gives one finding for a node that %s, and only commands that read', async (cause, nodes) => {
  const pods = ['p', 'q'].map((name) => deleted(name, 20, { spec: { nodeName: 'b' }, status: RUNNING }));
  const commands = ['kubectl --context prod describe node b', 'kubectl --context prod describe -n default pod p'];
  expect(await find(...nodes, ...pods, guard())).toMatchObject([
    { cause: expect.stringContaining(cause), held: { pods: 2 }, remedy: { steps: [], commands } },
  ]);
});

describe('a finalizer', () => {
  it.each([
    ['no workload is named like it', [object('Deployment', 'widgetshop')]],
    ['Deployment default/widgets-operator, going by name', [object('Deployment', 'widgets-operator')]],
    ['is running', [object('StatefulSet', 'widgets', { status: { readyReplicas: 1 } })]],
  ])('is one finding with its pods and their namespace: %s', async (cause, workloads) => {
    expect(await find(held('p'), held('q'), namespace(PODS_REMAIN), ...workloads)).toMatchObject([
      {
        subject: { kind: 'Finalizer', name: FINALIZER },
        summary: expect.stringContaining('2 pods and 1 namespace'),
        cause: expect.stringContaining(cause),
      },
    ]);
  });

  it("is found on a namespace's other content", async () => {
    const stuck = namespace({
      ContentRemaining:
        'Some resources are remaining: secrets. has 1 resource instances, a.b.io has 2 resource instances',
      FinalizersRemaining: `Some content in the namespace has finalizers remaining: foregroundDeletion in 1 resource instances, ${FINALIZER} in 2 resource instances`,
    });
    expect(await find(stuck)).toMatchObject([
      {
        subject: { name: FINALIZER },
        remedy: { commands: expect.arrayContaining(['kubectl --context prod get -n default secrets,a.b.io']) },
      },
    ]);
  });

  it('is found on the namespace itself, once that is empty', async () => {
    const stuck = namespace({}, { finalizers: [FINALIZER] });
    expect(await subjects(stuck)).toEqual([`Finalizer ${FINALIZER}`]);
    expect(await subjects(changed(stuck, { spec: { finalizers: ['kubernetes'] } }))).toEqual(['Namespace default']);
  });
});

describe('a webhook', () => {
  it("is blamed when it covers the kubelet's last delete and has no Service", async () => {
    expect(await subjects(deleted('p', 20), guard())).toEqual(['ValidatingWebhookConfiguration guard']);
  });

  it.each([
    ['fails open', [guard({ failurePolicy: 'Ignore' })]],
    ['covers only creation', [guard({ rules: [{ ...RULE, operations: ['CREATE'] }] })]],
    ['selects other pods', [guard({ objectSelector: { matchLabels: { app: 'x' } } })]],
    [
      'exempts the namespace',
      [
        object('Namespace', 'default', { metadata: { labels: { exempt: 'yes' } } }),
        guard({ namespaceSelector: { matchExpressions: [{ key: 'exempt', operator: 'DoesNotExist' }] } }),
      ],
    ],
    ['has matchConditions', [guard({ matchConditions: [{}] })]],
    ['is called by URL', [guard({ clientConfig: { url: 'https://127.0.0.1' } })]],
    ['has an ExternalName', [guard(), object('Service', 'g', { spec: { type: 'ExternalName' } })]],
    ['is ready', [guard(), object('Service', 'g'), { ...object('EndpointSlice', 'g'), endpoints: [{}] }]],
  ])('is not blamed when it %s', async (_, objects) => {
    expect(await subjects(deleted('p', 20), ...objects)).toEqual(['Node a']);
  });
});

it('blames an APIService only while it is unavailable', async () => {
  expect(await subjects(namespace(UNDISCOVERED), apiService('False'))).toEqual(['APIService v1beta1.metrics.k8s.io']);
  expect(await subjects(namespace(UNDISCOVERED), apiService('True'))).toEqual(['Namespace default']);
});

it('blames a webhook that a namespace names only while it is configured', async () => {
  const stuck = namespace({
    DeletionContentFailure: 'Internal error occurred: failed calling webhook "guard.example"',
  });
  expect(await subjects(stuck, guard())).toEqual(['ValidatingWebhookConfiguration guard']);
  expect(await subjects(stuck)).toEqual(['Namespace default']);
});

it('keeps to the namespace that was asked for', async () => {
  const { snapshot } = await scan([deleted('p', 20), deleted('q', 30, { metadata: { namespace: 'other' } })]);
  const narrowed = { ...snapshot, origin: { ...snapshot.origin, namespace: 'default' } };
  expect(assess(narrowed, [stuckTerminating], DEFAULT_SETTINGS).findings).toMatchObject([
    { subject: { namespace: 'default', name: 'p' }, held: { pods: 1 } },
  ]);
});

it('gives each of several namespaces that were asked for its own finding', async () => {
  const { snapshot } = await scan([deleted('p', 20), deleted('q', 30, { metadata: { namespace: 'other' } })]);
  const narrowed = { ...snapshot, origin: { ...snapshot.origin, namespace: 'default,other' } };
  expect(assess(narrowed, [stuckTerminating], DEFAULT_SETTINGS).findings).toMatchObject([
    { subject: { namespace: 'default', name: 'p' } },
    { subject: { namespace: 'other', name: 'q' } },
  ]);
});

it('only informs of a namespace that shows no blocker', async () => {
  expect(await find(namespace())).toMatchObject([{ severity: 'info' }]);
});

it('says what it knows under the view role', async () => {
  const forbidden = ['nodes', 'apiservices', 'webhookconfigurations'];
  const { findings, snapshot } = await scan([namespace(UNDISCOVERED), deleted('p', 20)], forbidden);
  expect(findings).toMatchObject([
    { subject: { name: 'a' }, evidence: expect.arrayContaining([expect.stringContaining('may be lost')]) },
    { subject: { kind: 'APIService' } },
  ]);
  expect(snapshot.sources.find(({ name }) => name === 'deletions').detail).toContain('webhooks were not checked');
});

it.each([
  ['aci', 'True', 'b is a virtual node, and its provider'],
  ['aci', 'Unknown', 'b is a virtual node that is not Ready, and its provider'],
  ['fargate', 'True', 'b is a Fargate node, and its provider'],
  ['windows', 'True', 'the kubelet on b'],
])('sends nobody to run bilge on %s (Ready: %s), or to power it off', async (which, ready, cause) => {
  const findings = await find(standIn(which, 'b', ready), deleted('p', 20, { spec: { nodeName: 'b' } }));
  expect(findings).toMatchObject([{ cause: expect.stringContaining(cause) }]);
  expect(findings[0].remedy.summary).not.toMatch(/bilge|powered off/);
});
