// `reclaim --yes --max-actions N` beside `kubectl delete jobs --all --wait=false`, each on a fresh pile-up of N Jobs
// (BENCH_JOBS, or 10,000) with a pod each. The real kube-controller-manager runs for both, with its defaults, so its
// garbage collector is still removing pods when each returns. The kubelets of the pods' nodes are hollow. A third
// pile goes to bare-deletes.mjs, which shows what the requests alone cost.
import assert from 'node:assert/strict';
import { mebibytes, seconds } from '../bench.mjs';

const JOBS = Number(process.env.BENCH_JOBS ?? 10_000);
const MOST_MIB = 200;
const count = (number) => number.toLocaleString('en');

export default async function (bench) {
  await bench.inLab({}, (lab) => {
    const names = (kind) => lab.sh(`kubectl get ${kind} --no-headers --chunk-size 0`).match(/^\S+/gm) ?? [];

    function onFreshPile(command) {
      lab.sh(`node bench/crowd.mjs --pileup ${JOBS}`);
      const planted = new Set(names('jobs'));
      assert.equal(planted.size, JOBS);
      lab.sh('bench/start-controllers');
      const run = lab.peak(command);
      const pods = JSON.parse(lab.sh("kubectl get --raw '/api/v1/namespaces/default/pods?limit=1'"));
      const podsLeft = pods.items.length + (pods.metadata.remainingItemCount ?? 0);
      // The CronJob may have made another meanwhile.
      const jobsLeft = names('jobs').filter((name) => planted.has(name));
      return { ...run, podsLeft, jobsLeft, newest: [...planted].sort().at(-1) };
    }

    const bilge = onFreshPile(`bilge reclaim --scope cluster --min-age 0s --yes --max-actions ${JOBS} -o json`);
    const report = JSON.parse(bilge.stdout);
    assert.deepEqual(bilge.jobsLeft, [bilge.newest]);
    assert.equal(report.actions.filter(({ outcome }) => outcome === 'done').length, JOBS - 1);
    assert.equal(report.freed.jobs, JOBS - 1);
    assert.equal(report.freed.pods + report.actions.filter(({ remains }) => remains).length, JOBS - 1);
    if (JOBS > 501) assert.match(bilge.stderr, /^bilge: delete-job .* of [\d,]+\)$/m);

    const kubectl = onFreshPile('kubectl delete jobs --all --wait=false');
    assert.deepEqual([kubectl.status, kubectl.jobsLeft], [0, []]);

    const bare = onFreshPile(`node bench/bare-deletes.mjs ${JOBS}`);
    assert.deepEqual([bare.status, bare.jobsLeft], [0, []]);

    bench.row({
      work: `Reclaiming ${count(JOBS)} Jobs, with the controllers running`,
      measured: `${seconds(bilge.ms)}, ${mebibytes(bilge.mibWithChildren)}; ${count(bilge.podsLeft)} pods left`,
      baseline: `\`kubectl delete --wait=false\`: ${seconds(kubectl.ms)}; ${count(kubectl.podsLeft)} pods left. The bare requests: ${seconds(bare.ms)}`,
      target: `faster, ${MOST_MIB} MiB`,
      holds: bilge.ms < kubectl.ms && bilge.mibWithChildren <= MOST_MIB,
    });
  });
}
