// The agent's own wiring (agent-soak.script.ts) reads a small real node SOAK_CYCLES times (default: 10,000) back to back,
// or for SOAK_MINUTES at most. It has the image's Node and the chart's flags, and enters the node as from a pod.
// Flat: from the second tenth of the cycles to the last, memory grows by under 5%, and the fewest descriptors and
// children that it has at the end of a reading do not.
import assert from 'node:assert/strict';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { build } from '../../scripts/build.mjs';
import { startPods, untilPodsRun } from '../agent-node.mjs';

const TARGET = 10_000;
const CYCLES = Number(process.env.SOAK_CYCLES ?? TARGET);
const MINUTES = process.env.SOAK_MINUTES;
const PODS = 3;
const LOG = '/run/soak.log';

export default async function (bench) {
  const folder = path.join(path.dirname(bench.bin), 'soak');
  await build(folder, { soak: 'bench/agent-soak.script.ts' });
  const samples = await bench.inLab({}, async (node) => {
    node.sh('helm template bilge chart --show-only templates/crds.yaml | kubectl apply -f -');
    startPods(node, PODS);
    untilPodsRun(node);
    const { spec } = parse(node.sh('helm template bilge chart --show-only templates/agent/daemonset.yaml'));
    const [{ command, env: all }] = spec.template.spec.containers;
    const env = all.filter(({ value }) => value !== undefined);
    node.sh(`systemd-run --unit soak -p PrivateMounts=yes -p StandardOutput=append:${LOG} -p KillMode=mixed \
      -p RuntimeMaxSec=${MINUTES ? `${MINUTES}min` : 'infinity'} -E KUBECONFIG \
      ${env.map(({ name, value }) => `-E '${name}=${value}'`).join(' ')} \
      /opt/k8s/node-lts/bin/node ${command.slice(1, -1).join(' ')} ${folder}/soak.js ${CYCLES} --listen 127.0.0.1:9757 --log-level warn`);
    const lines = await follow(node);
    const { report } = JSON.parse(node.sh('kubectl get nodereport node-1 -o json'));
    assert.ok(report.coverage.rules.every(({ status }) => status === 'ran'));
    assert.ok(!lines.some(({ level }) => level === 'error'));
    return lines.filter(({ cycle }) => cycle);
  });

  const [, early] = samples;
  const last = samples.at(-1);
  const series = (name, digits = 0) => samples.map((sample) => sample[name].toFixed(digits)).join(', ');
  const isFlat =
    ['heap', 'rss', 'withChildren'].every((name) => last[name] <= 1.05 * early[name]) &&
    ['descriptors', 'children'].every((name) => last[name] <= early[name]);
  bench.row({
    work: `Agent over ${Math.min(last.cycle, CYCLES).toLocaleString('en')} cycles on a node with ${PODS} pods, by ${Math.ceil(CYCLES / 10).toLocaleString('en')}`,
    measured: `RSS ${series('rss')} MiB; with children ${series('withChildren')} MiB; heap ${series('heap', 1)} MiB; descriptors ${series('descriptors')}; children ${series('children')}`,
    target: 'flat over 10,000',
    holds: isFlat && last.cycle >= TARGET,
  });
}

/** Shows the agent's output as it comes, and returns it once the agent has ended. */
async function follow(node) {
  let lines = [];
  for (let isRunning = true; isRunning;) {
    await sleep(10_000);
    isRunning = /^(active|deactivating)/.test(node.run('systemctl is-active soak').stdout);
    const all = node.sh(`cat ${LOG}`).split('\n').slice(0, -1);
    for (const line of all.slice(lines.length)) console.error(line);
    lines = all;
  }
  return lines.map((line) => JSON.parse(line));
}
