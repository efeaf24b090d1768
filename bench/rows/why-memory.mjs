// `why memory` on a node with 110 real pods: the median of five runs.
import assert from 'node:assert/strict';
import { startPods, untilPodsRun } from '../agent-node.mjs';
import { seconds } from '../bench.mjs';

const PODS = 110;
const WHY = 'bilge why memory -o json';

export default function (bench) {
  return bench.inLab({}, (node) => {
    startPods(node, PODS);
    untilPodsRun(node);
    console.error(`bench: ${PODS} pods run`);
    const holders = JSON.parse(node.sh(WHY)).accounts.flatMap((account) => account.holders);
    assert.ok(holders.some(({ subject, what }) => subject.name === 'idle' && what === `${PODS} pods`));
    const [ms, disk] = node.race([WHY, 'bilge why disk -o json']);
    bench.row({
      work: `\`why memory\` on a ${PODS}-pod node`,
      measured: seconds(ms),
      target: '1.5 s',
      holds: ms < 1500,
    });
    bench.row({ work: '`why disk` on the same', measured: seconds(disk) });
  });
}
