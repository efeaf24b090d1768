// What some node rules add to a healthy node's reading, in milliseconds of CPU: of bilge, its workers and containerd.
// Arguments: the rules. It reads as the agent does, with one Host, by turns with and without them.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { readSnapshot } from '../src/evidence/read.ts';
import { sourcesOf } from '../src/leaks/define.ts';
import { rules } from '../src/leaks/index.ts';
import { Host } from '../src/platform/host.ts';
import { connect } from '../src/platform/kube/connect.ts';

const [WARM_UP, ROUNDS] = [5, 20];
const host = new Host({ lean: true });
const api = await connect({ env: process.env });
const environment = { api: () => api!, host, signal: new AbortController().signal, now: Date.now, consistent: false };
const containerd = execFileSync('pidof', ['containerd'], { encoding: 'utf8' }).trim();

const cpuOf = (pid: string | number): number =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, task) => sum + parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8')) / 1e6,
    0,
  );
const children = () => readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').split(' ').filter(Boolean);
const cpu = () => [[process.pid, ...children()].reduce((sum: number, pid) => sum + cpuOf(pid), 0), cpuOf(containerd)];
const median = (all: number[]) => Number(all.sort((a, b) => a - b)[all.length >> 1]!.toFixed(1));

const all = rules.filter(({ scope }) => scope === 'node');
const sets = { with: all, without: all.filter(({ id }) => !process.argv.includes(id)) };
const costs = { with: [] as number[][], without: [] as number[][] };
for (let round = 0; round < WARM_UP + ROUNDS; round++) {
  for (const name of ['with', 'without'] as const) {
    const before = cpu();
    await readSnapshot(sourcesOf(sets[name]), environment, { scopes: ['node'] });
    if (round >= WARM_UP) costs[name].push(cpu().map((after, index) => after - before[index]!));
    host.betweenReadings();
  }
}
await host.close();
api!.close();
for (const [name, each] of Object.entries(costs))
  console.log(name, { bilge: median(each.map(([own]) => own!)), containerd: median(each.map(([, its]) => its!)) });
