// `bilge --version`, and `lint` of one manifest, beside an empty Node program: the median of 21 runs that take turns.
import assert from 'node:assert/strict';
import { seconds } from '../bench.mjs';

const LINT = 'bilge lint test/manifests/flawed.yaml';

export default async function (bench) {
  const { here } = bench;
  assert.match(here.sh('bilge --version'), /^\d+\.\d+/);
  assert.ok(JSON.parse(here.run(`${LINT} -o json`).stdout).findings.length > 0);

  const [empty, version, lint] = here.race(['node /dev/null', 'bilge --version', LINT], 21);
  for (const [work, ms, most] of [
    ['`bilge --version`', version, 2],
    ['`lint` of one file', lint, 4],
  ]) {
    const measured = `${seconds(ms)}, ${(ms / empty).toFixed(1)} times`;
    bench.row({
      work,
      measured,
      baseline: `empty \`node\`: ${seconds(empty)}`,
      target: `${most} times`,
      holds: ms <= most * empty,
    });
  }
}
