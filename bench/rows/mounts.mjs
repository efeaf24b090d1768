// `scan --scope node`, all rules, beside `cat /proc/self/mountinfo`: medians of runs that take turns. The mounts are subPath
// binds of the token volumes of 10 real pods, and systemd has a unit for each. The kubelet is paused, or it would
// remove them. One row's scan may use nodes/proxy, and so could wait for that kubelet; the others lack that right.
// Leaked: the same with the pods' folders renamed, which adds the 5 s that a suspect must last. Stacked: one
// folder bound onto itself. Linear: a mount added in the last step costs at most twice what one did in the step before.
import assert from 'node:assert/strict';
import { startPods, untilPodsRun } from '../agent-node.mjs';
import { seconds } from '../bench.mjs';

const SIZES = [5000, 20_000, 50_000];
const DOUBLINGS = [11, 12, 13];
const PODS = 10;
const ADMIN_SCAN = 'bilge scan --scope node --min-age 0s';
const SCAN = `${ADMIN_SCAN} --kubeconfig /run/reader`;
const CAT = 'cat /proc/self/mountinfo';
const STACK = '/var/lib/stack';

const count = (number) => number.toLocaleString('en');

export default function (bench) {
  return bench.inLab({}, (node) => {
    startPods(node, PODS);
    untilPodsRun(node);
    node.sh(`kubectl create clusterrole reader --verb get,list --resource pods,nodes,csinodes,pv,pvc
      kubectl create clusterrolebinding reader --clusterrole reader --user reader
      sed 's/user: {token/user: {as: reader, token/' $KUBECONFIG >/run/reader`);
    node.sh('systemctl stop kube-controller-manager; systemctl kill --kill-whom main --signal STOP kubelet');
    const pods = node.sh('ls -d /var/lib/kubelet/pods/*').trim().split('\n');
    const rename = (order) =>
      node.sh(pods.map((pod) => `mv ${order([pod, pod.replace(/.{12}$/, '0'.repeat(12))]).join(' ')}`).join('\n'));

    let made = 0;
    const [healthy, leaked] = [[], []];
    for (const size of SIZES) {
      const more = size - Number(node.sh(`${CAT} | wc -l`));
      node.sh(`node bench/bind-subpaths.mjs ${made} ${(made += more)} ${pods.join(' ')}`);
      untilSystemdHasCaughtUp(node);
      assert.equal(scan(node).held('terminated-pod-volume'), 0);
      const [cat, ms, empty] = node.race([CAT, SCAN, 'node /dev/null']);
      healthy.push({ size, cat, ms, empty });
      console.error(`bench: ${count(size)} mounts: ${seconds(ms)}, cat ${seconds(cat)}`);

      rename((pair) => pair);
      const run = scan(node);
      assert.equal(run.held('terminated-pod-volume'), made + PODS);
      leaked.push({ size, cat, ms: run.ms });
      console.error(`bench: leaked: ${seconds(run.ms)}`);
      rename((pair) => pair.reverse());
    }

    const { cat, ms, empty } = healthy.at(-1);
    bench.row({
      work: '`scan --scope node` with 50,000 mounts',
      measured: `${seconds(ms)}, ${(ms / cat).toFixed(1)} times`,
      baseline: `\`${CAT}\`: ${seconds(cat)}; empty \`node\`: ${seconds(empty)}`,
      target: '10 times',
      holds: ms <= 10 * cat,
    });
    const [adminCat, admin] = node.race([CAT, ADMIN_SCAN]);
    bench.row({
      work: 'The same, with `nodes/proxy` and a silent kubelet',
      measured: `${seconds(admin)}, ${(admin / adminCat).toFixed(1)} times`,
      baseline: `\`cat\`: ${seconds(adminCat)}`,
      target: '10 times',
      holds: admin <= 10 * adminCat,
    });
    growthRow(bench, 'The same by size', healthy);
    growthRow(bench, 'The same, all leaked', leaked);

    node.sh(`mkdir ${STACK}`);
    let doubled = 0;
    const stacked = DOUBLINGS.map((doublings) => {
      for (; doubled < doublings; doubled++) node.sh(`/opt/k8s/bin/busybox mount --bind ${STACK} ${STACK}`);
      untilSystemdHasCaughtUp(node);
      const run = scan(node);
      assert.ok(run.held('multiplying-mounts') >= 2 ** doublings - 1);
      return { size: 2 ** doublings - 1, cat: node.race([CAT], 1)[0], ms: run.ms };
    });
    // The kernel walks a stack for each of its lines, so here `cat` itself is not linear.
    bench.row({ work: '50,000 mounts, and a stack on one path', ...describe(stacked) });
  });
}

/** It answers a call only between two readings of the table. */
export function untilSystemdHasCaughtUp(node) {
  node.sh(`names() { busctl get-property org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager NNames; }
    until a=$(names) && sleep 1.5 && b=$(names) && [[ $a == "$b" ]]; do ((SECONDS < 600)); done`);
}

function scan(node) {
  const startedAt = performance.now();
  const { stdout, stderr } = node.run(`${SCAN} -o json`);
  const ms = performance.now() - startedAt;
  assert.ok(stdout, stderr);
  const { findings, sources } = JSON.parse(stdout);
  assert.deepEqual(
    sources.filter(({ status }) => status === 'failed'),
    [],
  );
  return { ms, held: (id) => findings.reduce((sum, { rule, held }) => sum + (rule === id ? held.mounts : 0), 0) };
}

function describe(runs) {
  return {
    measured: runs.map(({ size, ms }) => `${count(size)}: ${seconds(ms)}`).join('; '),
    baseline: `\`cat\`: ${runs.map(({ cat }) => seconds(cat)).join('; ')}`,
  };
}

function growthRow(bench, work, runs) {
  const [first, middle, last] = runs;
  const slope = (a, b) => (b.ms - a.ms) / (b.size - a.size);
  const holds = slope(middle, last) <= 2 * slope(first, middle);
  bench.row({ work, ...describe(runs), target: 'linear', holds });
}
