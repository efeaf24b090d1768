// The chart's agent, from the real image, observing a node with 110 real pods at the default interval. Its memory is
// sampled every 20 ms, as memory.mjs counts it. The quiet window runs from its first report to its first heartbeat, 5 or 6
// minutes: CPU is the container's cgroup's, probes and watches included, and requests are from the API server's audit log.
// Then an agent that reclaims finds 20 vanished pods' memory volumes, and is measured until it has reported them cleared.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { auditAgent, findAgent, plantLeaks, requestsOf, startPods, untilPodsRun } from '../agent-node.mjs';
import { mebibytes, median, seconds } from '../bench.mjs';
import { memoryOf } from '../memory.mjs';

const PODS = 110;
const QUIET_MS = 300_000;
const FLEET = 5000;
const LEAKS = 20;

export default function (bench) {
  return bench.inLab({}, async (node) => {
    auditAgent(node);
    startPods(node, PODS - 1);
    node.beside.sh('test/lab/chart image');
    untilPodsRun(node);
    await observing(bench, node);
    await acting(bench, node);
  });
}

/** Installs the agent with these values, and samples its memory until `stop`. */
function start(node, values) {
  node.beside.sh(`test/lab/chart install --set controller.enabled=false,monitoring.anonymous=true,${values}`);
  const agent = findAgent(node);
  const address = node.sh(`kubectl -n bilge get pods -o jsonpath='{..podIP}'`);
  const samples = [];
  const sampler = setInterval(
    () => samples.push({ ...memoryOf(agent.pid), workingSet: agent.workingSet() }),
    20,
  ).unref();
  const most = (name) => samples.reduce((peak, sample) => Math.max(peak, sample[name]), 0);
  return {
    cpuMs: agent.cpuMs,
    async metric(pattern) {
      const text = await node.later(`curl -s ${address}:9757/metrics`);
      return Number(new RegExp(`^${pattern}\\S* (\\d+)`, 'm').exec(text)?.[1] ?? 0);
    },
    stop() {
      clearInterval(sampler);
      const usual = (name) => median(samples.map((sample) => sample[name]));
      return { most, usual, peak: Math.max(most('withChildren'), most('peak')) };
    },
  };
}

async function observing(bench, node) {
  const agent = start(node, 'agent.interval=1m,config.minAge=10m');
  const readings = () => agent.metric('bilge_readings_total');

  // The condition is written after the report.
  for (let tries = 0; !requestsOf(node).some(({ resource }) => resource === 'nodes/status'); tries++) {
    assert.ok(tries < 100, 'the agent published no report');
    await sleep(3000);
  }
  const before = { readings: await readings(), cpuMs: agent.cpuMs(), at: Date.now() };
  await sleep(QUIET_MS);
  const hasWritten = () => requestsOf(node).some((request) => isWrite(request) && request.at > before.at);
  while (!hasWritten() && Date.now() - before.at < 1.5 * QUIET_MS) await sleep(3000);
  const [cpuMs, windowMs] = [agent.cpuMs() - before.cpuMs, Date.now() - before.at];
  const { most, usual, peak } = agent.stop();
  const cycles = (await readings()) - before.readings;
  const requests = requestsOf(node);

  const { report } = JSON.parse(node.sh('kubectl get nodereport node-1 -o json'));
  assert.ok(report.coverage.rules.every(({ status }) => status === 'ran'));
  assert.equal(
    node.sh('kubectl get pods -A --field-selector status.phase=Running -o name').trim().split('\n').length,
    PODS,
  );
  assert.ok(cycles >= 3, `only ${cycles} readings were taken`);

  bench.row({
    work: `Agent on a ${PODS}-pod node: memory with its children`,
    measured: `peak ${mebibytes(peak)}; ${mebibytes(usual('withChildren'))} between readings`,
    baseline: `its cgroup's working set: peak ${mebibytes(most('workingSet'))}; ${mebibytes(usual('workingSet'))} between readings`,
    target: '80 MiB',
    holds: peak <= 80,
  });
  const percent = (100 * cpuMs) / cycles / 60_000;
  bench.row({
    work: 'The same: CPU, at one reading a minute',
    measured: `${percent.toFixed(2)}% of a core; ${(cpuMs / cycles).toFixed(0)} ms a cycle, over ${cycles}`,
    target: '0.5%',
    holds: percent <= 0.5,
  });

  const atStart = requests.filter(({ at }) => at < before.at);
  const quiet = requests.filter(({ at }) => at >= before.at && at < before.at + windowMs);
  const writes = quiet.filter(isWrite);
  const reportBytes = Math.max(
    ...requests.filter(({ resource }) => resource === 'nodereports').map(({ bytes }) => bytes),
  );
  bench.row({ work: 'The same: requests at start', measured: `${tally(atStart)}; a report is ${reportBytes} bytes` });
  bench.row({
    work: `The same: requests in ${(windowMs / 1000).toFixed(0)} quiet seconds`,
    measured: tally(quiet),
    target: 'no list; one write in 5 minutes',
    holds:
      !quiet.some(({ verb }) => verb === 'list') &&
      writes.length <= 1 &&
      writes.every(({ at }) => at - atStart.findLast(isWrite).at >= QUIET_MS),
  });

  const rate = (some) => ((some.length * FLEET) / (windowMs / 1000)).toFixed(0);
  const verb = (name) => (request) => request.verb === name;
  const open = [...new Map(requests.filter(verb('watch')).map((request) => [request.resource, request])).values()];
  // A watch that outlasts the window is reopened when its own timeout ends it.
  const lasting = open.filter(({ timeoutSeconds }) => timeoutSeconds * 1000 > windowMs);
  const reopened =
    FLEET *
    lasting.reduce(
      (sum, { timeoutSeconds }) => sum + 1 / timeoutSeconds,
      quiet.filter(verb('watch')).length / (windowMs / 1000),
    );
  bench.row({
    work: '5,000 agents, worked out from those counts',
    measured:
      `${open.length * FLEET} open watches; a second: ${reopened.toFixed(1)} watches reopened, ` +
      `${rate(quiet.filter(verb('get')))} gets, ${rate(quiet.filter(verb('list')))} lists, ${rate(writes)} writes; ` +
      `${mebibytes((reportBytes * FLEET) / 2 ** 20)} of reports; ${atStart.length * FLEET} requests to start them all`,
    target: '16.6 watches reopened a second',
    holds: reopened <= 16.6,
  });
}

async function acting(bench, node) {
  node.beside.sh('test/lab/chart uninstall');
  node.sh('kubectl -n bilge wait pods --all --for delete --timeout 120s');
  const agent = start(node, `agent.interval=20s,'agent.reclaim.rules={all}'`);
  const readings = () => agent.metric('bilge_readings_total');
  async function until(isDone) {
    for (let tries = 0; !(await isDone()); tries++) {
      assert.ok(tries < 100, 'the agent did not get there');
      await sleep(3000);
    }
  }
  await until(async () => (await readings()) > 0);
  plantLeaks(node, LEAKS);
  const before = { readings: await readings(), cpuMs: agent.cpuMs() };
  await until(async () => (await agent.metric('bilge_steps_total.*action="unmount",outcome="done"')) >= LEAKS);
  const cpuMs = agent.cpuMs() - before.cpuMs;
  const { most, peak } = agent.stop();
  assert.equal(node.run('grep -c empty-dir/cache /proc/1/mountinfo').stdout.trim(), '0');
  bench.row({
    work: `Agent on that node while it reclaims ${LEAKS} vanished pods' volumes`,
    measured: `peak ${mebibytes(peak)}; ${seconds(cpuMs)} of CPU, with the ${(await readings()) - before.readings} readings that led to it`,
    baseline: `its cgroup's working set: peak ${mebibytes(most('workingSet'))}`,
  });
}

const isWrite = ({ verb }) => !['get', 'list', 'watch'].includes(verb);

function tally(requests) {
  const counts = new Map();
  for (const { verb, resource } of requests)
    counts.set(`${verb} ${resource}`, 1 + (counts.get(`${verb} ${resource}`) ?? 0));
  return [...counts].map(([kind, count]) => `${count} ${kind}`).join(', ') || 'none';
}
