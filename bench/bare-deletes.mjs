// The least that a guarded clean-up of crowd.mjs's pile-up must ask: one list of the Jobs, one of their pods, and then for
// each Job a fresh read of its pod and the delete, 16 at a time. It parses no pod, reads no node and keeps no journal.
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import pMap from 'p-map';

const [JOBS, PODS] = ['/apis/batch/v1/namespaces/default/jobs', '/api/v1/namespaces/default/pods'];
const agent = new Agent({ keepAlive: true, ca: readFileSync('/etc/lab/cert.pem') });
const headers = { authorization: `Bearer ${readFileSync('/etc/lab/tokens.csv', 'utf8').split(',')[0]}` };

async function send(method, path) {
  const answer = await new Promise((resolve, reject) => {
    request(`https://127.0.0.1${path}`, { agent, method, headers }, resolve).on('error', reject).end();
  });
  const body = await text(answer);
  if (answer.statusCode >= 300) throw new Error(`${method} ${path}: ${body}`);
  return body;
}

const [jobs] = await Promise.all([JOBS, PODS].map((path) => send('GET', path)));
const names = JSON.parse(jobs).items.map(({ metadata }) => metadata.name);
await pMap(
  // The CronJob may have made another, whose pod has another name.
  names.slice(0, Number(process.argv[2])),
  async (name) => {
    await send('GET', `${PODS}/${name}-abcde`);
    await send('DELETE', `${JOBS}/${name}?propagationPolicy=Background`);
  },
  { concurrency: 16 },
);
