// `why disk` beside `du -sx`, on an ext4 of its own with a million warm, empty files, 20 to a folder: medians of runs that take
// turns. du walks that filesystem alone. bilge walks the node's others too, and reads the runtime and the API.
// With BENCH_TEN_MILLION set, the tree then grows to five million files, and each gets a second name: hard links are what
// a walk is tempted to remember. That takes some minutes more, and about 8 GB of the kernel's caches.
import assert from 'node:assert/strict';
import { mebibytes, seconds } from '../bench.mjs';

const MILLION = 1_000_000;
const DISK = '/var/mnt/many';
const WHY = 'bilge why disk -o json';
const DU = `du -sx ${DISK}`;
const MOST_MIB = 150;

export default function (bench) {
  const hasTen = Boolean(process.env.BENCH_TEN_MILLION);
  return bench.inLab({}, (node) => {
    node.sh(`mkdir -p ${DISK}; truncate -s 7G /var/many.img
      mkfs.ext4 -q -O ^has_journal -I 128 -N ${(hasTen ? 6 : 1.2) * MILLION} /var/many.img 2>/dev/null
      await() { until eval "$1"; do ((SECONDS < 60)); done; }; source test/lab/faults/teardown.sh
      with_free_loop 'mount -o loop=$loop,noinit_itable /var/many.img ${DISK}'
      perl bench/many-files.pl ${DISK}/first ${MILLION}; sync -f ${DISK}`);

    console.error('bench: a million files are made');
    const { mibWithChildren, others } = count(node, MILLION);
    const [du, ms] = node.race([DU, WHY]);
    bench.row({
      work: `\`why disk\` on a million files, and ${others.toLocaleString('en')} on other filesystems`,
      measured: `${seconds(ms)}, ${(ms / du).toFixed(2)} times; ${mebibytes(mibWithChildren)} with its children`,
      baseline: `\`du -sx\` of the million: ${seconds(du)}`,
      target: `1.25 times, ${MOST_MIB} MiB`,
      holds: ms <= 1.25 * du && mibWithChildren <= MOST_MIB,
    });
    if (!hasTen) return;

    node.sh(
      `cd ${DISK}; perl $OLDPWD/bench/many-files.pl $PWD/first/more ${4 * MILLION}; cp -rl first second; sync -f .`,
    );
    const ten = count(node, 10 * MILLION);
    bench.row({
      work: 'The same, on ten million',
      measured: `${seconds(ten.ms)}; ${mebibytes(ten.mibWithChildren)} with its children`,
      target: `${MOST_MIB} MiB`,
      holds: ten.mibWithChildren <= MOST_MIB,
    });
  });
}

/** One run, which must find every file and balance. */
function count(node, files) {
  const run = node.peak(WHY);
  assert.equal(run.status, 0, run.stderr);
  const { accounts } = JSON.parse(run.stdout);
  const filesOf = ({ holders }) =>
    holders.reduce((sum, { what }) => sum + Number(/^([\d,]+) files?$/.exec(what)?.[1].replaceAll(',', '') ?? 0), 0);
  const account = accounts.find(({ name }) => name === DISK);
  assert.equal(filesOf(account), files);
  assert.ok(Math.abs(account.unaccounted) <= 0.02 * account.used);
  return { ...run, others: accounts.reduce((sum, each) => sum + filesOf(each), -files) };
}
