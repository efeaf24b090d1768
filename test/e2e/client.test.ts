import { beforeAll, expect, test } from 'vitest';
import type { RuntimeContainer, Sandbox } from '../../src/core/node/runtime.ts';
import { describeLab } from '../lab/harness.ts';
import { stdoutOf } from '../lab/process.ts';
import { describeApiFaults } from './api-faults/suite.ts';
import type { Probe } from './client/probe.ts';

const CLUSTER = { server: 'https://127.0.0.1', 'certificate-authority': '/etc/lab/cert.pem' };
const ALICE = { 'client-certificate': 'alice.crt', 'client-key': 'alice.key' };
const NODE_ADDRESS = 'https://10.88.0.1';
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const apiVersion = 'client.authentication.k8s.io/v1';

describeLab('the clients', (lab) => {
  async function probe<Result = Record<string, unknown>>(scenario: string, options: Probe = {}): Promise<Result> {
    const result = await lab.script('test/e2e/client/probe.ts', scenario, JSON.stringify(options));
    expect(result.stderr).toBe('');
    return JSON.parse(stdoutOf(scenario, result)) as Result;
  }

  async function write(file: string, content: object | string): Promise<void> {
    const input = typeof content === 'string' ? content : JSON.stringify(content);
    stdoutOf(file, await lab.run(['sh', '-c', 'mkdir -p "${0%/*}"; cat >"$0"; chmod +x "$0"', file], { input }));
  }

  async function identity(cluster: object, user: object, options: Probe = {}): Promise<Record<string, unknown>> {
    await write('/tmp/client/config', {
      'current-context': 'c',
      clusters: [{ name: 'c', cluster: { ...CLUSTER, ...cluster } }],
      users: [{ name: 'c', user }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
    });
    return probe('identity', {
      ...options,
      env: { KUBECONFIG: '/tmp/client/config', PATH: '/usr/bin', ...options.env },
    });
  }

  /** Brief metadata comes in protobuf. It must be what JSON gives, less the fields that nothing reads. */
  async function briefly(path: string): Promise<object[]> {
    const { whole, brief } = await probe<Record<string, object[]>>('brief', { path });
    const expected = whole.map((metadata) => ({
      ...{ labels: {}, annotations: {}, ownerReferences: [], finalizers: [] },
      ...metadata,
      ...{ generation: undefined, deletionGracePeriodSeconds: undefined },
      managedFields: metadata.managedFields.map(({ manager, time, subresource, fieldsV1 }) => ({
        manager,
        time,
        subresource,
        fieldsV1: metadata.deletionTimestamp && fieldsV1,
      })),
    }));
    expect(brief).toEqual(expected);
    return brief;
  }

  beforeAll(async () => {
    await lab.sh(`mkdir /tmp/client; cd /tmp/client
      openssl req -new -newkey rsa:2048 -nodes -subj /CN=alice/O=ops -keyout alice.key |
        openssl x509 -req -CA /etc/lab/cert.pem -CAkey /etc/lab/key.pem -set_serial 1 -days 1 -out alice.crt
      cut -d, -f1 /etc/lab/tokens.csv | head -1 >admin.token`);
  });

  test('merge several files as kubectl does, each with its own relative paths', async () => {
    await lab.sh('mkdir /tmp/second; cp /etc/lab/cert.pem /tmp/second/ca.pem');
    await write('/tmp/client/first', { 'current-context': 'c', users: [{ name: 'u', user: ALICE }] });
    await write('/tmp/second/config', {
      'current-context': 'other',
      clusters: [{ name: 'k', cluster: { ...CLUSTER, 'certificate-authority': 'ca.pem' } }],
      users: [{ name: 'u', user: { token: 'wrong' } }],
      contexts: [{ name: 'c', context: { cluster: 'k', user: 'u', namespace: 'team' } }],
    });
    const env = { KUBECONFIG: ':/tmp/missing:/tmp/client/first::/tmp/second/config' };
    expect(await probe('identity', { env })).toMatchObject({ username: 'alice', context: 'c', namespace: 'team' });
    expect((await lab.run(['kubectl', 'auth', 'whoami'], { env })).stdout).toContain('alice');
  });

  test('take certificates as data', async () => {
    const data = (file: string): Promise<string> => lab.sh(`base64 ${file}`);
    const cluster = { 'certificate-authority': '', 'certificate-authority-data': await data('/etc/lab/cert.pem') };
    const user = {
      'client-certificate-data': await data('/tmp/client/alice.crt'),
      'client-key-data': await data('/tmp/client/alice.key'),
    };
    expect(await identity(cluster, user)).toMatchObject({ username: 'alice' });
  });

  test('impersonate', async () => {
    const as = { as: 'zoë', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'acme.test/team': ['x', 'y'] } };
    expect(await identity({}, { tokenFile: 'admin.token', ...as })).toMatchObject({
      username: 'zoë',
      uid: '7',
      groups: ['a', 'b', 'system:authenticated'],
      extra: { 'acme.test/team': ['x', 'y'] },
    });
  });

  test("check the server's certificate unless told not to", async () => {
    const noCa = { 'certificate-authority': '' };
    const elsewhere = { server: 'https://127.0.0.2' };
    expect((await identity(noCa, ALICE)).error).toMatch(/self-signed certificate; check .* certificate-authority/);
    expect((await identity(elsewhere, ALICE)).error).toContain('tls-server-name');
    expect((await identity({ 'tls-server-name': 'wrong.test' }, ALICE)).error).toContain('tls-server-name');
    expect(await identity({ ...elsewhere, 'tls-server-name': 'localhost' }, ALICE)).toMatchObject({
      username: 'alice',
    });
    expect(await identity({ ...noCa, 'insecure-skip-tls-verify': true }, ALICE)).toMatchObject({ username: 'alice' });
  });

  test('run an exec plugin once, and again when the server refuses what it gave', async () => {
    await write(
      '/tmp/client/plugin',
      `#!/bin/sh
      cd /tmp/client; echo run >>runs
      if [ $(wc -l <runs) = 1 ]; then status='{token: "revoked"}'; else status='{clientCertificateData: $c, clientKeyData: $k}'; fi
      jq -n --rawfile c alice.crt --rawfile k alice.key "{apiVersion: \\"${apiVersion}\\", kind: \\"ExecCredential\\", status: $status}"`,
    );
    const exec = { apiVersion, command: './plugin', interactiveMode: 'IfAvailable' };
    expect(await identity({}, { exec })).toMatchObject({ username: 'alice' });
    expect(await lab.sh('cat /tmp/client/runs')).toBe('run\nrun\n');
  });

  test.each(['http', 'https', 'socks5'] as const)('go through a proxy-url of %s', async (proxy) => {
    const cluster = { 'proxy-url': `${proxy}://me:p%40ss@127.0.0.1:3128` };
    expect(await identity(cluster, ALICE, { proxy })).toMatchObject({ username: 'alice', tunnels: ['127.0.0.1:443'] });
  });

  test('honour HTTPS_PROXY and NO_PROXY, and name a proxy that refuses', async () => {
    const through = (env: NodeJS.ProcessEnv): Promise<object> =>
      identity({ server: NODE_ADDRESS }, ALICE, { proxy: 'http', env });
    const HTTPS_PROXY = 'http://me:p%40ss@127.0.0.1:3128';
    expect(await through({ HTTPS_PROXY })).toMatchObject({ username: 'alice', tunnels: ['10.88.0.1:443'] });
    expect(await through({ HTTPS_PROXY, NO_PROXY: '10.88.0.0/16' })).toMatchObject({ username: 'alice', tunnels: [] });
    expect(await through({ HTTPS_PROXY: 'http://me:wrong@127.0.0.1:3128' })).toMatchObject({
      error: `cannot connect to the API server ${NODE_ADDRESS} through the proxy http://127.0.0.1:3128: the proxy answered 407 Proxy Authentication Required`,
    });
  });

  test('follow a rotating in-cluster token', async () => {
    const folder = '/var/run/secrets/kubernetes.io/serviceaccount';
    await lab.sh(`mkdir -p ${folder}; cd ${folder}; cp /etc/lab/cert.pem ca.crt; printf team >namespace
      kubectl create serviceaccount next; kubectl create token default >token; kubectl create token next >token.next`);
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '443' };
    expect(await probe('identity', { env })).toMatchObject({ namespace: 'team' });
    expect(await probe('rotation', { env, path: `${folder}/token` })).toMatchObject({
      before: { username: 'system:serviceaccount:default:default' },
      after: { username: 'system:serviceaccount:default:next' },
    });
  });

  test('read a long list from the cache and in pages', async () => {
    const names = Array.from({ length: 1100 }, (_, index) => `m-${String(index + 1).padStart(4, '0')}`);
    const items = names.map((name) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, labels: { set: 'many' } },
      data: { text: '"items":[{\\é'.repeat(30) },
    }));
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    stdoutOf('create', await lab.run(['kubectl', 'create', '--validate=false', '-f', '-'], { input }));
    const seen = await probe<Record<string, string[]>>('lists', { path: CONFIG_MAPS });
    expect({ ...seen, cached: seen.cached?.sort() }).toEqual({
      cached: names,
      paged: names,
      one: ['m-1100 (metadata)'],
    });
    expect(await briefly(`${CONFIG_MAPS}?labelSelector=set%3Dmany`)).toHaveLength(1100);
    // They are a flood, which later scans would find.
    await lab.kubectl('delete', '--raw', `${CONFIG_MAPS}?labelSelector=set%3Dmany`);
  });

  test('read metadata in protobuf as in JSON', async () => {
    const uid = await lab.kubectl('get', 'namespace', 'default', '-o', 'jsonpath={.metadata.uid}');
    const metadata = {
      generateName: 'odd-',
      labels: { set: 'odd', empty: '' },
      annotations: { note: 'é 😀 "' },
      finalizers: ['example.com/hold'],
      ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: 'default', uid, controller: true }],
    };
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { password: 'hunter2' } });
    const name = stdoutOf('create', await lab.run(['kubectl', 'create', '-o', 'name', '-f', '-'], { input })).trim();
    await lab.kubectl('delete', name, '--wait=false');
    expect(await briefly('/api/v1/secrets?labelSelector=set%3Dodd')).toMatchObject([
      { ...metadata, deletionTimestamp: expect.any(String) },
    ]);
    await lab.kubectl('patch', name, '--type=merge', '-p', '{"metadata":{"finalizers":null}}');
    expect(await briefly('/api/v1/secrets?labelSelector=set%3Dodd')).toEqual([]);
    // Their status has a writer of its own.
    await briefly('/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas');
  });

  test('patch, and delete on a precondition', async () => {
    await lab.kubectl('create', 'configmap', 'doomed');
    expect(await probe('writes', { path: `${CONFIG_MAPS}/doomed` })).toMatchObject({
      annotations: { note: 'é' },
      stale: { status: 409 },
      after: null,
    });
  });

  test('tell an absent object from a kind that is not served', async () => {
    expect(await probe('get', { path: `${CONFIG_MAPS}/absent` })).toEqual({ found: null });
    expect(await probe('get', { path: '/api/v1/widgets/a' })).toHaveProperty('error');
    expect(await probe('get', { path: '/apis/acme.test/v1/widgets/a' })).toHaveProperty('error');
  });

  test("read the runtime's sandboxes and containers, past any HTTP proxy", async () => {
    await lab.sh(`kubectl run live --image localhost/busybox:1
      kubectl run done --image localhost/busybox:1 --restart Never -- true
      kubectl wait pod/live --for condition=Ready --timeout 2m
      kubectl wait pod/done --for jsonpath={.status.phase}=Succeeded --timeout 2m`);
    const env = { https_proxy: 'http://127.0.0.1:1', grpc_proxy: 'http://127.0.0.1:1' };
    const read = (podUid?: string): Promise<{ sandboxes: Sandbox[]; containers: RuntimeContainer[] }> =>
      probe('runtime', { env, podUid });
    await lab.until(async () => (await read()).sandboxes.some(({ name, ready }) => name === 'done' && !ready));

    for (const [name, ready, state] of [
      ['live', true, 'running'],
      ['done', false, 'exited'],
    ] as const) {
      const podUid = await lab.kubectl('get', 'pod', name, '-o', 'jsonpath={.metadata.uid}');
      const seen = await read(podUid);
      expect(seen).toMatchObject({
        version: { name: 'containerd' },
        sandboxes: [{ podUid, namespace: 'default', name, ready }],
        containers: [{ podUid, name, state, sandboxId: seen.sandboxes[0]?.id }],
      });
      for (const { createdAt } of [...seen.sandboxes, ...seen.containers]) {
        expect(Math.abs(Date.now() - createdAt)).toBeLessThan(600_000);
      }
    }
    expect(await read('no-such-pod')).toMatchObject({ sandboxes: [], containers: [] });
  });

  describeApiFaults(lab);
});
