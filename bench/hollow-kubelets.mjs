// Does for crowd.mjs's nodes the two things that the controllers need of a kubelet: it renews each Lease every 10 s, and
// it finishes the deletion of each pod. Without the first, every node would be NotReady within a minute.
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const RENEW_MS = 10_000;
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const agent = new Agent({ keepAlive: true, ca: readFileSync('/etc/lab/cert.pem') });
const authorization = `Bearer ${readFileSync('/etc/lab/tokens.csv', 'utf8').split(',')[0]}`;
const metadataOnly = (kind) => ({ accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` });

function send(method, path, body, more) {
  const text = JSON.stringify(body) ?? '';
  const headers = { authorization, 'content-type': 'application/json', 'content-length': text.length, ...more };
  return new Promise((resolve, reject) => {
    request(`https://127.0.0.1${path}`, { agent, method, headers }, resolve).on('error', reject).end(text);
  });
}

/** One request waits for no other, as each node has a kubelet of its own. */
const fire = (...request) => void send(...request).then((answer) => answer.resume(), console.error);

async function renew(name, delayMs) {
  await sleep(delayMs);
  const renewed = () => ({ holderIdentity: name, renewTime: new Date().toISOString().replace('Z', '000Z') });
  // Once the node controller has seen a Lease with no renewTime, it takes no later one for a renewal.
  (await send('POST', LEASES, { metadata: { name }, spec: renewed() })).resume();
  for (; ; await sleep(RENEW_MS)) {
    const spec = renewed();
    fire('PATCH', `${LEASES}/${name}`, { spec }, { 'content-type': 'application/merge-patch+json' });
  }
}

const { items } = await json(await send('GET', '/api/v1/nodes', undefined, metadataOnly('PartialObjectMetadataList')));
const nodes = items.map(({ metadata }) => metadata.name).filter((name) => name.startsWith('crowd-'));
nodes.forEach((name, index) => void renew(name, (RENEW_MS * index) / nodes.length));

const { resourceVersion } = (await json(await send('GET', '/api/v1/pods?limit=1'))).metadata;
const watch = `/api/v1/pods?watch=true&resourceVersion=${resourceVersion}`;
const input = await send('GET', watch, undefined, metadataOnly('PartialObjectMetadata'));
const finished = new Set();
for await (const line of createInterface({ input })) {
  const { namespace, name, uid, deletionGracePeriodSeconds } = JSON.parse(line).object.metadata;
  if (!deletionGracePeriodSeconds || finished.has(uid)) continue;
  finished.add(uid);
  fire('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`, { gracePeriodSeconds: 0 });
}
throw new Error('the watch of pods has ended');
