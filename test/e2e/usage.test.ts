import { beforeAll, expect, test } from 'vitest';
import { MiB } from '../builders/node.ts';
import { describeLab } from '../lab/harness.ts';
import { diskAccountTests } from './disk-accounts.ts';

const FILL = `
  fill() { dd if=/dev/zero of=$1 bs=1M count=$2 conv=fsync; }
  fill /layer 6; ln /layer /link; truncate -s 1G /sparse
  fill /disk/data 4; ln -s /host /disk/host; mkdir /disk/many /disk/mount; touch /disk/file; (cd /disk/many; seq 500 | xargs touch)
  fill /memory/data 16; fill /host/data 9
  sleep 1000 & sleep 1000 &
  touch /disk/done; exec sleep 1000`;

describeLab('what holds space', {}, (lab) => {
  let uid: string;
  let disk: string;
  const number = async (script: string) => Number(await lab.sh(script));
  const usageOn = async (path: string) => {
    const device = (await lab.sh(`findmnt -no MAJ:MIN -T ${path}`)).trim();
    const { stdout, stderr } = await lab.script('test/e2e/usage.script.ts', device);
    expect(stderr).toBe('');
    const { pods, logs } = JSON.parse(stdout);
    const own = pods.filter(({ podUid }) => podUid === uid);
    return { logs, own, amounts: Object.fromEntries(own.map(({ resource, amount }) => [resource, amount])) };
  };

  beforeAll(async () => {
    const volumes = [
      { name: 'disk', emptyDir: {} },
      { name: 'memory', emptyDir: { medium: 'Memory' } },
      { name: 'host', hostPath: { path: '/var/host', type: 'DirectoryOrCreate' } },
    ];
    const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
    const containers = [{ name: 'main', image: 'localhost/busybox:1', command: ['sh', '-c', FILL], volumeMounts }];
    await lab.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'hog' }, spec: { volumes, containers } });
    uid = await lab.kubectl('get', 'pod', 'hog', '-o', 'jsonpath={.metadata.uid}');
    disk = `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~empty-dir/disk`;
    await Promise.all([lab.until(`test -e ${disk}/done`), lab.fault('healthy')]);
  }, 120_000);

  test("a pod's figures agree with du and its cgroup", async () => {
    const { amounts, own, logs } = await usageOn('/var');
    const trees = `$(dirname $(find /var/lib/containerd -name sparse)) $(dirname ${disk}) /var/log/pods/*_${uid}`;
    const du = (flag: string) => number(`du -xsc ${flag} ${trees} | tail -1 | cut -f1`);
    expect(own).toHaveLength(4);
    expect(amounts.diskBytes).toBe(await du('-B1'));
    expect(Math.round(amounts.diskBytes / MiB)).toBe(10);
    expect(amounts.inodes).toBe(await du('--inodes'));
    expect(logs).toContainEqual(
      expect.objectContaining({ resource: 'inodes', amount: await number('find /var/log/pods -mindepth 1 | wc -l') }),
    );

    const cgroup = (file: string) => `$(find /sys/fs/cgroup -regex '.*pod${uid.replaceAll('-', '.')}[.a-z]*/${file}')`;
    expect(amounts.pids).toBe(await number(`cat ${cgroup('pids.current')}`));
    const used = await number(
      `awk '/^(total_rss|total_cache|anon|file) / {n += $2} END {print n}' ${cgroup('memory.stat')}`,
    );
    const inactive = await number(`awk '/^(total_)?inactive_file/ {n = $2} END {print n}' ${cgroup('memory.stat')}`);
    expect(Math.abs(amounts.memoryBytes - (used - inactive))).toBeLessThan(2 * MiB);
    expect(amounts.memoryBytes).toBeGreaterThan(16 * MiB);
  });

  test('it holds nothing on another filesystem', async () => {
    expect(Object.keys((await usageOn('/run')).amounts).sort()).toEqual(['memoryBytes', 'pids']);
  });

  const deleted = async (minAge = '0s') =>
    (await lab.report('scan', '--rule', 'deleted-open-files', '--min-age', minAge)).report.findings;
  const hold = (unit: string, script: string) =>
    lab.sh(`systemd-run --quiet --unit ${unit} -p DefaultDependencies=no bash -ec '${script}'`);

  test('a healthy node has no deleted files to report, look-alikes included', async () => {
    await hold(
      'look-alikes',
      `for file in /var/linked /dev/shm/ring; do fallocate -l 40M $file; done
      ln /var/linked /var/other; truncate -s 1G /var/holes; cp /bin/sleep /var/old; fallocate -l 40M /var/old
      exec 3</var/linked 4</dev/shm/ring 5</var/holes; rm /var/linked /dev/shm/ring /var/holes; exec /var/old 1000`,
    );
    await lab.until('pgrep -x old && rm /var/old');
    expect(await deleted()).toEqual([]);
  });

  test('deleted files are found with their holders, once they are of age', async () => {
    await lab.fault('deleted-open');
    const script =
      'dd if=/dev/zero of=/gone bs=1M count=36; exec 3</gone 4</gone; rm /gone; sleep 1000 >/dev/null 2>&1 &';
    await lab.kubectl('exec', 'healthy-cache', '--', 'sh', '-c', `${script} sleep 1000 >/dev/null 2>&1 &`);
    // A file that ext4 has written in pieces takes a block more.
    expect(await deleted()).toMatchObject([
      { subject: { name: 'log-shipper.service' }, held: { diskBytes: expect.closeTo(40 * MiB, -5) } },
      { subject: { name: 'healthy-cache' }, held: { diskBytes: expect.closeTo(36 * MiB, -5) } },
    ]);
    expect(await deleted('10m')).toEqual([]);
  });

  test('between walks an agent follows the holders that it knows, in pods too, until one lets go', async () => {
    const { stdout, stderr } = await lab.script('test/e2e/deleted-holders.script.ts', 'log-shipper');
    expect(stderr).toBe('');
    const { first, followed, released } = JSON.parse(stdout);
    const log = Object.keys(first).find((path) => path.endsWith('/0.log'));
    expect([first[log].length, first['/gone'].length]).toEqual([1, 2]);
    expect(followed).toEqual(first);
    expect([released[log], released['/gone'], released['/var/late']?.length]).toEqual([undefined, first['/gone'], 1]);
  });

  test('a deleted log that is still written is found at once, in a busy folder too', async () => {
    await hold(
      'writer',
      'mkdir /var/app; fallocate -l 40M /var/app/log; exec >>/var/app/log; rm /var/app/log; while sleep 0.05; do echo; touch /var/app/new; rm /var/app/new; done',
    );
    await lab.until("grep -qE '^pos:\\s+[0-9]{8}' /proc/$(systemctl show --value -p MainPID writer)/fdinfo/1");
    expect(await deleted('10m')).toMatchObject([{ subject: { name: 'writer.service' } }]);
  });

  test('mounts in an emptyDir, even hung ones, and files with a link outside it do not count', async () => {
    const before = await usageOn('/var');
    await lab.sh(`
      systemd-run --quiet --unit served -p DefaultDependencies=no bindfs -f -o attr_timeout=0,entry_timeout=0 /var/host ${disk}/mount`);
    await lab.until(`test -e ${disk}/mount/data`);
    await lab.sh(`
      mount --bind ${disk}/mount/data ${disk}/file
      ln ${disk}/data /var/kept
      systemctl kill -s STOP served`);
    const after = await usageOn('/var');
    await lab.sh('systemctl kill -s CONT served');
    expect(before.amounts.inodes - after.amounts.inodes).toBe(3);
    expect(Math.round(after.amounts.diskBytes / MiB)).toBe(6);
  });

  diskAccountTests(lab);
});
