// `bilge why disk` where it is hard: from a pod, without its rights, and on a node that is sick.
import { beforeAll, expect, test } from 'vitest';
import type { Report } from '../../src/core/report.ts';
import { accountAt, expectBalanced, holding, mebibytes } from '../e2e/disk-accounts.ts';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';

const noteOf = ({ sources }: Report) => sources.find(({ name }) => name === 'disk-ledgers')?.detail;

describeLab('why disk on a sick node', { disk: '2G' }, (lab) => {
  const reportOf = async (script: string): Promise<Report> =>
    JSON.parse((await lab.run(['bash', '-c', script])).stdout);

  beforeAll(() => lab.fault('hiding-places', 'hung-elsewhere'));

  test("from the agent's pod it sees the same, and does not blame the agent", async () => {
    await loadImage(lab);
    await installChart(lab, { controller: { enabled: false } });
    const { report } = await lab.report('why', 'disk', '--node', 'node-1');
    const disk = accountAt(report, '/var');
    expectBalanced(disk);
    const sizes = ['hoarder', 'finished', '/var/mnt/backup', 'mapper.service', 'bilge-agent'].map((name) =>
      mebibytes(disk, name),
    );
    expect(sizes).toEqual([52, 13, 17, 20, 0]);
  });

  test('where no mount can be cloned it still enters none, and says what it did not see', async () => {
    const report = await reportOf('setpriv --bounding-set -sys_admin bilge why disk -o json');
    const disk = accountAt(report, '/var');
    expect(noteOf(report)).toContain('what lies beneath mount points was not seen');
    expect([mebibytes(disk, '/var/lib/archive'), mebibytes(disk, '/var/mnt/backup')]).toEqual([18, 0]);
    expect(disk.partial).toBeUndefined();
  });

  test('a mount cannot be unmounted from under a walk', async () => {
    await lab.sh('mkdir /var/mnt/walked && mount -t tmpfs tmpfs /var/mnt/walked');
    const { stdout } = await lab.script('test/stacks/bare-mount.script.ts', '/var/mnt/walked');
    expect(JSON.parse(stdout)).toEqual({ isBare: true, during: false, after: true });
  });

  test('with the runtime frozen, the API down and the disk full, running pods are still told apart', async () => {
    const uid = await lab.kubectl('get', 'pod', 'hoarder', '-o', 'jsonpath={.metadata.uid}');
    await lab.sh(`systemctl kill --kill-whom main -s STOP kubelet containerd
      systemctl mask --runtime kube-apiserver; systemctl kill -s KILL kube-apiserver; systemctl stop kube-apiserver
      for size in 1G 256M 64M 8M 1M 64K 4K; do while fallocate -l $size /var/tmp/filler-$RANDOM$RANDOM 2>/dev/null; do :; done; done`);
    const { report } = await lab.report('why', 'disk');
    const disk = accountAt(report, '/var');
    expectBalanced(disk);
    expect(disk.used).toBe(disk.limit);
    expect(noteOf(report)).toContain('images and stopped containers are not told apart');
    const { name } = disk.holders.find(({ subject }) => subject.uid === uid)!.subject;
    expect(['/tmp/render', 'hostPath', 'emptyDir'].map((part) => mebibytes(disk, name, part))).toEqual([12, 10, 11]);
    expect(mebibytes(disk, 'containerd')).toBeGreaterThan(26 + 14 + 7);
    expect(holding(disk, 'containerd', 'snapshots and content that no image')).toBeUndefined();
  });

  test('it walks at a low priority, and Ctrl-C prints a partial count though a walker is stuck', async () => {
    const report = await reportOf(`set -m; bilge why disk -o json &
      until walker=$(pgrep -o -x -P $! bilge-disk); do kill -0 $! || exit; sleep 0.05; done
      kill -STOP $walker; ionice -p $walker >/run/priority; kill -INT $!; wait $!`);
    expect(await lab.sh('cat /run/priority')).toBe('best-effort: prio 7\n');
    expect(accountAt(report, '/var')).toMatchObject({ partial: true, used: expect.any(Number) });
    await lab.until('! pgrep -x bilge-disk');
  });
});
