// `scan --scope node`, all rules and the admin's rights, beside an empty Node program: medians of runs that take turns.
// First on the lab's healthy node, then with 110 real pods and 5,000 mounts. The mounts that the pods do not bring are subPath
// binds of their token volumes, and systemd has a unit for each. The kubelet and the controllers run throughout.
import assert from 'node:assert/strict';
import { startPods, untilPodsRun } from '../agent-node.mjs';
import { seconds } from '../bench.mjs';
import { untilSystemdHasCaughtUp } from './mounts.mjs';

const PODS = 110;
const MOUNTS = 5000;
const ROUNDS = 21;
const SCAN = 'bilge scan --scope node';

export default function (bench) {
  return bench.inLab({}, (node) => {
    const mounts = () => Number(node.sh('wc -l </proc/self/mountinfo'));
    node.sh('test/lab/fault healthy');
    row(bench, node, `\`${SCAN}\`, a healthy node`, 10);

    const running = Number(node.sh('kubectl get pods --field-selector status.phase=Running -o name | wc -l'));
    startPods(node, PODS - running);
    untilPodsRun(node);
    const uids = node.sh(`kubectl get pods -l app=idle -o jsonpath='{.items[*].metadata.uid}'`).split(' ');
    const folders = uids.map((uid) => `/var/lib/kubelet/pods/${uid}`);
    node.sh(`node bench/bind-subpaths.mjs 0 ${MOUNTS - mounts()} ${folders.join(' ')}`);
    untilSystemdHasCaughtUp(node);
    row(bench, node, `The same, ${PODS} pods and 5,000 mounts`, 18);
    assert.ok(mounts() >= MOUNTS);
  });
}

function row(bench, node, work, most) {
  const { findings, sources } = JSON.parse(node.sh(`${SCAN} -o json`));
  assert.deepEqual([...findings, ...sources.filter(({ status }) => status === 'failed')], []);
  const [empty, ms] = node.race([`node -e ''`, SCAN], ROUNDS);
  bench.row({
    work,
    measured: `${seconds(ms)}, ${(ms / empty).toFixed(1)} times`,
    baseline: `empty \`node\`: ${seconds(empty)}`,
    target: `${most} times`,
    holds: ms <= most * empty,
  });
}
