// `reclaim --yes --max-actions N` beside `kubectl delete jobs --all`, each on a fresh pile-up of N Jobs (BENCH_JOBS, or
// 10,000) with a pod each. Only etcd and the API server run, so no pod is collected: kubectl does not wait for pods, and
// bilge waits its full 45 s to measure them. By default kubectl confirms 5 deletes a second, which would take half an
// hour, so it is stopped when it has had a tenth more time than bilge took, or left to finish if BENCH_PATIENT is set.
import assert from 'node:assert/strict';
import { mebibytes, seconds } from '../bench.mjs';

const JOBS = Number(process.env.BENCH_JOBS ?? 10_000);
const TIMED_OUT = 124;

export default async function (bench) {
  await bench.inLab({}, (lab) => {
    const jobs = () => lab.sh('kubectl get jobs --no-headers --chunk-size 0').match(/^\S+/gm) ?? [];
    const plant = () => {
      lab.sh(`node bench/crowd.mjs --pileup ${JOBS}`);
      const planted = jobs();
      assert.equal(planted.length, JOBS);
      return planted;
    };
    const kubectl = (command) => {
      plant();
      const { status, ms } = lab.peak(command);
      assert.ok(status === 0 || status === TIMED_OUT, `exit ${status} from ${command}`);
      const left = jobs().length;
      if (status === 0) assert.equal(left, 0);
      return { ms, words: status === 0 ? seconds(ms) : `stopped after ${seconds(ms)}, with ${JOBS - left} deleted` };
    };

    const newest = plant().toSorted().at(-1);
    const bilge = lab.peak(`bilge reclaim --scope cluster --min-age 0s --yes --max-actions ${JOBS} -o json`);
    const report = JSON.parse(bilge.stdout);
    assert.deepEqual(jobs(), [newest]);
    assert.equal(report.actions.filter(({ outcome }) => outcome === 'done').length, JOBS - 1);
    assert.equal(report.freed.jobs, JOBS - 1);
    if (JOBS > 501) assert.match(bilge.stderr, /^bilge: delete-job .* of [\d,]+\)$/m);
    const times = lab.sh(`grep '"event":"after"' ${report.journal} | sed -n '1p;$p' | jq -r .time`).trim().split('\n');
    const deletingMs = Date.parse(times[1]) - Date.parse(times[0]);

    const limit = process.env.BENCH_PATIENT ? 0 : Math.ceil((1.1 * bilge.ms) / 1000);
    const usual = kubectl(`timeout ${limit} kubectl delete jobs --all`);
    const hasty = kubectl('kubectl delete jobs --all --wait=false');

    const work = `Reclaiming ${JOBS.toLocaleString('en')} Jobs, no controllers running`;
    const measured = `${seconds(bilge.ms)} (${seconds(deletingMs)} of it deleting), ${mebibytes(bilge.mib)}`;
    const baseline = `\`kubectl delete jobs --all\`: ${usual.words}`;
    bench.row({ work, measured, baseline, target: 'faster', holds: bilge.ms < usual.ms });
    bench.row({ work: 'The same', measured, baseline: `with \`--wait=false\`: ${hasty.words}` });
  });
}
