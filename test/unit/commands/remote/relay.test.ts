import { describe, expect, it } from 'vitest';
import { relayFor } from '../../../../src/commands/remote/write-relayed.ts';
import { cordonedNode, MARK } from '../../../builders/cordon.ts';
import { cluster, orderOf } from './cluster.ts';

const PODS = '/api/v1/namespaces/app/pods';
const NODE = '/api/v1/nodes/n1';
const REFUSED = /does not pass on the request/;
const EVICTING = { yes: true, allow: ['evict-pod'] };
const annotations = { 'kubebilge.dev/keep': 'true', 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
const ownerReferences = [
  { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web' },
  { apiVersion: 'example.test/v1', kind: 'Shop', name: 'shop' },
  { apiVersion: 'v1', kind: 'Secret', name: 'owner' },
];
const here = {
  metadata: { namespace: 'app', name: 'here', uid: 'u1', ownerReferences },
  spec: { nodeName: 'n1', volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
};
const away = { metadata: { namespace: 'app', name: 'away', uid: 'u2', annotations }, spec: { nodeName: 'n2' } };

const get = (path, metadataOnly?) => ({ verb: 'get', path, metadataOnly });
const cordon = (unschedulable, path = NODE) => ({
  verb: 'PATCH',
  path,
  body: { metadata: { resourceVersion: '7', annotations: { [MARK]: unschedulable && '{}' } }, spec: { unschedulable } },
});
const evict = (name, uid, options = {}) => ({
  verb: 'POST',
  path: `${PODS}/${name}/eviction`,
  body: {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace: 'app', name },
    deleteOptions: { preconditions: { uid }, ...options },
  },
});

async function relaying(command, flags = {}, node = { metadata: {}, spec: {} }) {
  const objects = { '/api/v1/pods': [here], [`${PODS}/away`]: away, [NODE]: node };
  const other = { metadata: { annotations }, spec: { volumeName: 'pv-1' } };
  const queries = [];
  const answer = (method, { pathname, search }) => {
    if (method === 'POST') queries.push(search);
    if (method === 'PATCH') objects[NODE] = cordonedNode();
    return objects[pathname] ?? other;
  };
  const { api, requests } = await cluster({ answer });
  const relay = relayFor(api, orderOf(command, flags));
  const call = (request) => relay(request, new AbortController().signal);
  expect(await call({ verb: 'list', path: '/api/v1/pods', fieldSelector: 'spec.nodeName=n1' })).toEqual([here]);
  requests.length = 0;
  return { call, requests, queries };
}

describe('reads', () => {
  it("follows the node's pods to their claims, and those to their volumes", async () => {
    const { call, requests } = await relaying('scan');
    await expect(call(get('/api/v1/persistentvolumes/pv-1'))).rejects.toThrow(REFUSED);
    const paths = [
      NODE,
      '/apis/storage.k8s.io/v1/csinodes/n1',
      '/api/v1/namespaces/app/persistentvolumeclaims/data',
      '/api/v1/persistentvolumes/pv-1',
    ];
    for (const path of paths) await call(get(path));
    expect(requests).toEqual(paths.map((path) => `GET ${path}`));
  });

  it.each([
    get('/apis/apps/v1'),
    get('/apis/apps/v1/namespaces/app/replicasets/web'),
    get('/apis/example.test/v1/namespaces/app/shops/shop', true),
    get('/api/v1/namespaces/app', true),
  ])('lets the guards read $path, which a scan has no need of', async (request) => {
    await expect((await relaying('reclaim')).call(request)).resolves.toHaveProperty('metadata');
    await expect((await relaying('scan')).call(request)).rejects.toThrow(REFUSED);
  });

  it("gives only the metadata of another node's pod", async () => {
    expect(await (await relaying('reclaim')).call(get(`${PODS}/away`))).toEqual({
      metadata: { ...away.metadata, annotations: { 'kubebilge.dev/keep': 'true' } },
    });
  });
});

it.each([
  get('/api/v1/namespaces/app/secrets/owner', true),
  get('/api/v1/namespaces/app/configmaps/settings', true),
  get('/apis/example.test/v1/namespaces/app/shops/shop'),
  get('/apis/example.test/v1/namespaces/other/shops/shop', true),
  get('/api/v1/namespaces/app/persistentvolumeclaims/other'),
  get('/api/v1/nodes/n2'),
  get(`${NODE}/proxy/metrics`),
  get(`${PODS}/here/exec`),
  get(`${PODS}/here%2Fexec`),
  get(`${PODS}/here?watch=true`),
  get(`${PODS}/..`),
  get(PODS),
  get('/api/v1/watch/pods', true),
  get('/metrics'),
  { verb: 'list', path: '/api/v1/pods' },
  { verb: 'list', path: '/api/v1/pods', fieldSelector: 'spec.nodeName=n2' },
  { verb: 'list', path: '/api/v1/secrets', fieldSelector: 'spec.nodeName=n1' },
  { verb: 'DELETE', path: `${PODS}/here` },
  { verb: 'PATCH', path: NODE, body: { spec: { unschedulable: true }, metadata: { labels: { a: 'b' } } } },
  cordon(true, '/api/v1/nodes/n2'),
  { ...cordon(true), body: { spec: { unschedulable: true } } },
  evict('away', 'u2'),
  evict('here', 'another'),
  evict('here', 'u1', { gracePeriodSeconds: 0 }),
  { ...evict('here', 'u1'), path: `${PODS}/away/eviction` },
])('never passes on $verb $path (%#)', async (request) => {
  const { call, requests } = await relaying('relieve', { yes: true, allow: ['disruptive'] });
  await expect(call(request)).rejects.toThrow(REFUSED);
  expect(requests).toEqual([]);
});

describe('writes', () => {
  it('cordons, evicts and uncordons under --yes and --allow', async () => {
    const { call, requests } = await relaying('relieve', EVICTING);
    for (const request of [cordon(true), evict('here', 'u1'), cordon(null)]) await call(request);
    expect(requests).toEqual([
      `GET ${NODE}`,
      `PATCH ${NODE}`,
      `POST ${PODS}/here/eviction`,
      `GET ${NODE}`,
      `PATCH ${NODE}`,
    ]);
  });

  it('evicts, and does not cordon, to end an OOM loop', async () => {
    const { call } = await relaying('reclaim', { ...EVICTING, rule: ['memory-volume-oom-loop'] });
    await call(evict('here', 'u1'));
    await expect(call(cordon(true))).rejects.toThrow(REFUSED);
  });

  it.each([
    ['reclaim', ['node-pressure']],
    ['scan', ['memory-volume-oom-loop']],
  ])('evicts nothing for %s with the rules %j', async (command, rule) => {
    const { call } = await relaying(command, { ...EVICTING, rule });
    await expect(call(evict('here', 'u1'))).rejects.toThrow(REFUSED);
  });

  it('passes a dry run on in the query, where webhooks see it', async () => {
    const { call, queries } = await relaying('relieve', EVICTING);
    for (const options of [{ dryRun: ['All'] }, {}]) await call(evict('here', 'u1', options));
    expect(queries).toEqual(['?dryRun=All', '']);
  });

  it("neither marks nor lifts someone else's cordon", async () => {
    const { call } = await relaying('relieve', EVICTING, { metadata: {}, spec: { unschedulable: true } });
    for (const request of [cordon(true), cordon(null)]) await expect(call(request)).rejects.toThrow(REFUSED);
  });

  it("renews an earlier run's cordon, and does not lift it", async () => {
    const { call } = await relaying('relieve', EVICTING, cordonedNode());
    await call(cordon(true));
    await expect(call(cordon(null))).rejects.toThrow(REFUSED);
  });

  it.each([
    ['relieve', { allow: ['disruptive'] }],
    ['relieve', { yes: true, allow: ['remove-image'] }],
    ['reclaim', EVICTING],
    ['scan', {}],
  ])('makes none for %s with %j', async (command, flags) => {
    const { call, requests } = await relaying(command, flags);
    for (const request of [cordon(true), evict('here', 'u1')]) await expect(call(request)).rejects.toThrow(REFUSED);
    expect(requests).toEqual([]);
  });
});

describe('Events', () => {
  const event = (involvedObject, namespace = involvedObject.namespace ?? 'default') => ({
    verb: 'POST',
    path: `/api/v1/namespaces/${namespace}/events`,
    body: {
      metadata: { name: `bilge.${'0'.repeat(20)}` },
      involvedObject,
      type: 'Normal',
      reason: 'Reclaimed',
      message: 'a',
    },
  });
  const ownNode = { apiVersion: 'v1', kind: 'Node', name: 'n1' };
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace: 'app', name: 'web' };

  it("are passed on about the node and its pods' owners, with --yes, and only so many", async () => {
    await expect((await relaying('reclaim')).call(event(ownNode))).rejects.toThrow(REFUSED);
    const { call } = await relaying('reclaim', { yes: true });
    for (let count = 0; count < 200; count++) await call(event(count % 2 ? ownNode : owner));
    await expect(call(event(ownNode))).rejects.toThrow(REFUSED);
  });

  it('are refused about anything else', async () => {
    const { call, requests } = await relaying('reclaim', { yes: true });
    for (const request of [
      event({ ...ownNode, name: 'n2' }),
      event({ ...owner, name: 'other' }),
      event({ apiVersion: 'v1', kind: 'Pod', ...away.metadata }),
      event({ apiVersion: 'v1', kind: 'Namespace', namespace: 'other', name: 'other' }),
      event(owner, 'other'),
      { ...event(owner), path: PODS },
    ])
      await expect(call(request)).rejects.toThrow(REFUSED);
    expect(requests).toEqual([]);
  });
});
