// `scan --from` and `lint` of one List of pods in YAML, from start to exit: the median of three runs. Then a list four
// times as long must be read in a heap far smaller than itself. Without that cap, V8 collects so lazily that the peak
// says little of what is kept. No lab is needed.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { mebibytes, median } from '../bench.mjs';

const [PODS, MORE_PODS] = [20_000, 80_000];
const HEAP_MIB = 48;

export default async function (bench) {
  const { here } = bench;
  const folder = mkdtempSync(`${tmpdir()}/bilge-bench-`);
  try {
    for (const pods of [PODS, MORE_PODS]) here.sh(`node bench/large-dump.mjs ${pods} yaml >${folder}/${pods}.yaml`);
    const [megabytes, more] = [PODS, MORE_PODS].map((pods) => statSync(`${folder}/${pods}.yaml`).size / 1e6);
    for (const [command, hasRead] of [
      ['scan --from', ({ sources }) => sources.some(({ name, status }) => name === 'pods' && status === 'ok')],
      ['lint', ({ coverage }, pods) => coverage.linted.workloads === pods],
    ]) {
      const measure = (pods) => {
        const cap = pods === MORE_PODS ? `env NODE_OPTIONS=--max-old-space-size=${HEAP_MIB} ` : '';
        const result = here.peak(`${cap}bilge ${command} ${folder}/${pods}.yaml -o json`);
        assert.ok(hasRead(JSON.parse(result.stdout), pods));
        return result;
      };
      const runs = [PODS, PODS, PODS].map(measure);
      const [rate, mib] = [megabytes / (median(runs.map(({ ms }) => ms)) / 1000), median(runs.map(({ mib }) => mib))];
      const longer = measure(MORE_PODS);
      bench.row({
        work: `\`${command}\` of ${megabytes.toFixed(0)} MB of YAML`,
        measured: `${rate.toFixed(1)} MB/s, ${mebibytes(mib)}`,
        baseline: `${more.toFixed(0)} MB in a ${HEAP_MIB} MiB heap: ${((1000 * more) / longer.ms).toFixed(1)} MB/s, ${mebibytes(longer.mib)}`,
        target: '10 MB/s',
        holds: rate >= 10,
      });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
