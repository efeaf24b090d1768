import { once } from 'node:events';
import { request } from 'node:https';
import { connect, createServer, type AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { keepCertificate } from '../../../../src/daemon/admission/certificate/write-certificate.ts';
import { startAdmission } from '../../../../src/daemon/admission/index.ts';
import { json, status } from '../../platform/stand-in.ts';
import { Cluster, CRONJOB, cronJob, job, responseIn, reviewOf } from './cluster.ts';

const SECRET = '/api/v1/namespaces/default/secrets/bilge-webhook';
const [VALIDATING, MUTATING] = ['validating', 'mutating'].map(
  (kind) => `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations/bilge`,
) as [string, string];
const DAY = 86_400_000;

function installed(): Cluster {
  const cluster = new Cluster();
  cluster.put(SECRET, { metadata: { name: 'bilge-webhook' } });
  wipeBundle(cluster, VALIDATING);
  return cluster;
}

function wipeBundle(cluster: Cluster, path: string): void {
  cluster.put(path, { metadata: {}, webhooks: [{ name: 'hook', clientConfig: {} }] });
}

function bundleIn(cluster: Cluster, path = VALIDATING): string {
  return atob(cluster.objects.get(path)!.webhooks![0]!.clientConfig.caBundle ?? '');
}

async function round(cluster: Cluster, now = Date.now(), name = 'bilge') {
  const { client, log, stop } = await cluster.options();
  const { pair, problems } = await keepCertificate({ api: client, name, log, now, signal: stop });
  return { ...pair, problems };
}

test('racing replicas agree on one certificate, and then write nothing', async () => {
  const cluster = installed();
  const [first, ...others] = await Promise.all([1, 2, 3, 4].map(() => round(cluster)));
  expect(others).toEqual([first, first, first]);
  expect(bundleIn(cluster)).toBe(first!.cert);
  expect(cluster.logs.join()).not.toMatch(/PRIVATE|LS0t/);
  cluster.requests.length = 0;
  await round(cluster);
  expect(cluster.requests.filter((line) => !line.startsWith('GET'))).toEqual([]);
});

test('restores a wiped caBundle, and fills that of a configuration that appears', async () => {
  const cluster = installed();
  const { cert } = await round(cluster);
  for (const path of [VALIDATING, MUTATING]) wipeBundle(cluster, path);
  await round(cluster);
  expect([bundleIn(cluster), bundleIn(cluster, MUTATING)]).toEqual([cert, cert]);
});

test('serves the old certificate until the new one has been trusted for a while', async () => {
  const cluster = installed();
  const old = await round(cluster);
  const due = Date.now() + 250 * DAY;
  cluster.faults.set(`PATCH ${VALIDATING}`, status(403, 'forbidden'));
  expect(await round(cluster, due)).toMatchObject({ cert: old.cert, problems: [expect.stringContaining('forbidden')] });
  expect((await round(cluster, due + 1000)).cert).toBe(old.cert);
  cluster.faults.clear();
  expect((await round(cluster, due + DAY)).cert).toBe(old.cert);
  const { cert } = await round(cluster, due + DAY);
  expect(cert).not.toBe(old.cert);
  expect(bundleIn(cluster)).toBe(cert + old.cert);
  await round(cluster, due + 200 * DAY);
  expect(bundleIn(cluster)).toBe(cert);
});

test('keeps a valid certificate that it may not renew', async () => {
  const cluster = installed();
  const { cert } = await round(cluster);
  cluster.faults.set(`PUT ${SECRET}`, status(403, 'forbidden'));
  expect(await round(cluster, Date.now() + 250 * DAY)).toMatchObject({ cert, problems: [expect.any(String)] });
});

test.each(['garbage', 'another key', 'another name', 'expiry', 'deletion'])(
  'replaces the Secret after %s',
  async (harm) => {
    const cluster = installed();
    const old = await round(cluster);
    const other = await round(cluster, Date.now(), 'other');
    const secret = cluster.objects.get(SECRET)!;
    if (harm === 'garbage') secret.data!['tls.crt'] = btoa('garbage');
    if (harm === 'another key') secret.data!['tls.key'] = btoa(other.key);
    if (harm === 'another name') secret.data = { 'tls.crt': btoa(other.cert), 'tls.key': btoa(other.key) };
    if (harm === 'deletion') cluster.remove(SECRET);
    const { cert } = await round(cluster, Date.now() + (harm === 'expiry' ? 400 * DAY : 0));
    expect([old.cert, other.cert]).not.toContain(cert);
    expect(bundleIn(cluster)).toBe(cert);
  },
);

async function serving(cluster: Cluster) {
  // The stand-in takes its own port first, or it might take this one.
  await cluster.options();
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const webhookListen = { host: '127.0.0.1', port: (probe.address() as AddressInfo).port };
  await once(probe.close(), 'close');
  const options = await cluster.options({ webhookListen, defaultActiveDeadline: 1000 });
  const admission = await startAdmission(webhookListen, options);
  onTestFinished(() => admission.close());
  await vi.waitUntil(() => admission.isReady(), { timeout: 20_000 });

  async function post(path: string, body: string): Promise<{ code: number; body: string }> {
    const tls = { ca: bundleIn(cluster), servername: 'bilge-webhook.default.svc', agent: false };
    const [response] = await once(request({ ...webhookListen, ...tls, method: 'POST', path }).end(body), 'response');
    return { code: response.statusCode, body: await text(response) };
  }
  return { admission, options, post };
}

test('outlives bad requests, admits on a slow lookup, and counts both', async () => {
  const cluster = installed();
  const { admission, options, post } = await serving(cluster);
  const review = JSON.stringify(reviewOf(job('run')));
  for (const body of ['', '{', 'null', '{"request":{}}', review + ' '.repeat(8 * 2 ** 20)])
    expect((await post('/mutate', body)).code).toBe(400);
  expect((await post('/', review)).code).toBe(404);
  cluster.faults.set(`GET ${CRONJOB}`, () => undefined);
  expect(responseIn(JSON.parse((await post('/mutate?timeout=1s', review)).body))).toEqual({
    uid: 'request-1',
    allowed: true,
  });
  expect(admission.metrics()).toContain('bilge_admission_requests_total{webhook="mutate",outcome="failed_open"} 6\n');
  await expect(startAdmission(options.flags.webhookListen!, options)).rejects.toThrow(/EADDRINUSE.*--webhook-listen/);
});

test('finishes the request under way when it closes, and drops a connection that was never used', async () => {
  const cluster = installed();
  const { admission, options, post } = await serving(cluster);
  const unused = connect(options.flags.webhookListen!).resume();
  const dropped = once(unused, 'close');
  let closing: Promise<void> | undefined;
  cluster.faults.set(`GET ${CRONJOB}`, async (response, request) => {
    closing = admission.close();
    await vi.waitUntil(() => !admission.isReady(), 20_000);
    json(cronJob())(response, request);
  });
  const { body } = await post('/mutate?timeout=30s', JSON.stringify(reviewOf(job('run'))));
  expect(responseIn(JSON.parse(body)).patch).toBeDefined();
  await Promise.all([closing, dropped]);
});
