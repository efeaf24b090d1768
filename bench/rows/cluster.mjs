// One lab, filled by bench/crowd.mjs three times over. Times are medians of runs that take turns with curl's drain of the
// cached pod list, as compact JSON and not gzipped. The fallback is one run that is given no tables, and must report the
// same. The controller's figure is its peak over its first lists and 5 readings, with the webhook and the cap on.
import assert from 'node:assert/strict';
import { mebibytes, seconds } from '../bench.mjs';

const SCAN = 'scan --scope cluster --min-age 0s -o json';
// The API server indents its answer for a client that calls itself curl, which doubles the bytes.
const DRAIN = `curl -sf -A bench --cacert /etc/lab/cert.pem -H "Authorization: Bearer $(cut -d, -f1 /etc/lab/tokens.csv)" \\
  'https://127.0.0.1/api/v1/pods?resourceVersion=0'`;

export default async function (bench) {
  await bench.inLab({}, (lab) => {
    lab.sh('helm template bilge chart --show-only templates/crds.yaml | kubectl apply -f -');

    const small = measure(lab, 30_000, '', 3);
    const share = small.ms / small.drain;
    bench.row({
      work: '`scan --scope cluster`, 30,000 pods',
      measured: `${seconds(small.ms)}, ${share.toFixed(2)} of the drain; ${mebibytes(small.mib)}`,
      baseline: `curl drain: ${seconds(small.drain)}`,
      target: '0.2 of the drain; 150 MiB',
      holds: share <= 0.2 && small.mib <= 150,
    });
    const [usual, drain] = lab.race([`bilge ${SCAN.replace(' --min-age 0s', '')}`, DRAIN], 3);
    bench.row({
      work: 'The same at the default `--min-age`, which spares the lists of empty kinds',
      measured: `${seconds(usual)}, ${(usual / drain).toFixed(2)} of the drain`,
      baseline: `curl drain: ${seconds(drain)}`,
    });
    fallbackRow(bench, small);

    const worn = measure(lab, 30_000, '--worn --crashing 199', 1);
    bench.row({
      work: "The same, where 10% of pods are DaemonSets', 5% have restarted and 0.5% are crashing",
      measured: `${seconds(worn.ms)}; ${mebibytes(worn.mib)}`,
      baseline: `curl drain: ${seconds(worn.drain)}; without tables: ${seconds(worn.fallback.ms)}`,
    });

    const large = measure(lab, 150_000, '', 0);
    const times = large.ms / small.ms;
    bench.row({
      work: '`scan --scope cluster`, 150,000 pods on 5,000 nodes',
      measured: `${seconds(large.ms)}, ${times.toFixed(1)} times; ${mebibytes(large.mib)}`,
      baseline: `30,000 pods: ${seconds(small.ms)}`,
      target: '6 times; 256 MiB',
      holds: times <= 6 && large.mib <= 256,
    });
    fallbackRow(bench, large);

    const { mib, readingMs } = JSON.parse(lab.sh('node bench/controller.mjs'));
    bench.row({
      work: 'Controller at 150,000 pods, on Node 24',
      measured: `${mebibytes(mib)}; a reading takes ${seconds(readingMs)}`,
      target: '300 MiB',
      holds: mib <= 300,
    });
  });
}

/** With no `drains`, the scan is timed alone. */
function measure(lab, pods, flags, drains) {
  lab.sh(`node bench/crowd.mjs --pods ${pods} ${flags}`);
  const quick = lab.peak(`bilge ${SCAN}`);
  const [ms, drain] = drains > 0 ? lab.race([`bilge ${SCAN}`, DRAIN], drains) : lab.race([`bilge ${SCAN}`], 3);
  const fallback = lab.peak(`node --import ./bench/no-tables.mjs "$(command -v bilge)" ${SCAN}`);

  const { findings, limits, sources } = timeless(quick.stdout);
  const piles = findings.filter(({ rule }) => rule === 'cronjob-pileup').map(({ held }) => held.pods);
  assert.deepEqual(piles, Array(3).fill(pods / 300));
  assert.equal(limits.find(({ name }) => name === 'pod-slots').used, pods);
  assert.ok(!sources.some(({ status }) => status === 'failed'));
  assert.deepEqual(timeless(fallback.stdout), { findings, limits, sources });
  return { ms, drain, mib: quick.mib, fallback };
}

/** Without what depends on the time of the run. The API server counts its objects once a minute. */
function timeless(json) {
  const report = JSON.parse(json, (key, value) => (['outlook', 'exhaustedAt'].includes(key) ? undefined : value));
  return {
    // The crowd's controllers are stopped, so its schedules miss ever more runs.
    findings: report.findings.filter(({ rule }) => !['object-flood', 'stopped-schedule'].includes(rule)),
    limits: report.limits.filter(({ name }) => ['pod-slots', 'terminated-pods'].includes(name)),
    sources: report.sources.filter(({ name }) => name !== 'object-counts'),
  };
}

function fallbackRow(bench, { fallback }) {
  bench.row({
    work: 'The same without tables, so that every pod is read',
    measured: `${seconds(fallback.ms)}; ${mebibytes(fallback.mib)}`,
  });
}
