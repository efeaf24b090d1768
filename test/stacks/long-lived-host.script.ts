// Reads the node again and again with one Host, as the agent does. Each argument is a shell command to run before a reading.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { readSnapshot } from '../../src/evidence/read.ts';
import { mountHealth } from '../../src/leaks/pod-mounts/index.ts';
import { systemd } from '../../src/leaks/systemd-units/index.ts';
import { Host } from '../../src/platform/host.ts';
import { connect } from '../../src/platform/kube/connect.ts';

const host = new Host({ lean: true });
const api = await connect({ env: process.env });
const environment = { api: () => api!, host, signal: new AbortController().signal, now: Date.now, consistent: false };
const children = () => readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').split(' ').length - 1;

const readings = [];
for (const command of process.argv.slice(2)) {
  execFileSync('sh', ['-ec', command], { stdio: 'ignore' });
  const snapshot = await readSnapshot([mountHealth, systemd], environment, { scopes: ['node'] });
  host.betweenReadings();
  for (let tries = 0; children() > 1 && tries < 600; tries++) await sleep(50);
  readings.push({
    sick: snapshot.parts['mount-health']?.sick.map(({ state }) => state),
    failed: snapshot.sources.filter(({ status }) => status === 'failed').map(({ name }) => name),
    children: children(),
  });
}
await host.close();
api!.close();
console.log(JSON.stringify(readings));
