import { expect, it } from 'vitest';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { metricsToken } from '../lab/prometheus.ts';
import { expectValidReport } from '../schema.ts';
import { healthyState, MiB, mountsMatching, plantOrphan } from './node-state.ts';

describeLab('a reclaiming agent', { disk: '3G', inodes: 30_000 }, (lab) => {
  const published = async () => JSON.parse(await lab.kubectl('get', 'nodereport', 'node-1', '-o', 'json'));
  const condition = () =>
    lab.kubectl('get', 'node', 'node-1', '-o', 'jsonpath={.status.conditions[?(@.type=="LeaksFound")].reason}');
  const logs = async () =>
    (await lab.kubectl('-n', 'bilge', 'logs', 'daemonset/bilge-agent'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const holdTurn = (holderIdentity) =>
    lab.kubectl(
      '-n',
      'bilge',
      'patch',
      'lease',
      'bilge-acting-0',
      '--type=merge',
      '-p',
      JSON.stringify({ spec: { holderIdentity, leaseDurationSeconds: 3600 } }),
    );
  const metric = async (name) =>
    Number(
      (
        await lab.sh(`
      address=$(kubectl -n bilge get pods -l app.kubernetes.io/component=agent -o 'jsonpath={.items[0].status.podIP}')
      busybox wget -qO- --header 'Authorization: Bearer ${token}' http://$address:9757/metrics | grep -F '${name}' | cut -d' ' -f2`)
      ).trim(),
    );
  const afterReadings = async (count) => {
    const start = await metric('bilge_readings_total{');
    await lab.until(async () => (await metric('bilge_readings_total{')) >= start + count);
  };
  const images = async () => (await lab.sh('ctr -n k8s.io images list -q | grep -v sha256')).trim().split('\n');
  let healthy, orphan, token;

  it('finds nothing on a healthy node, and publishes a report that its Node owns', async () => {
    await Promise.all([loadImage(lab), lab.fault('healthy')]);
    await installChart(lab, {
      controller: { enabled: false },
      agent: {
        interval: '1s',
        reclaim: { rules: ['all'], allow: ['remove-image'] },
        relieve: { enabled: true, targets: ['nodefs.inodesFree>20%'] },
      },
    });
    [healthy, token] = await Promise.all([healthyState(lab), metricsToken(lab)]);
    await lab.until(async () => (await condition()) === 'NoLeaks');
    const { metadata, summary, report } = await published();
    expectValidReport(report);
    expect(summary).toMatchObject({ mode: 'reclaim', critical: 0, warning: 0, blind: 0 });
    expect(metadata.ownerReferences).toMatchObject([
      { kind: 'Node', uid: await lab.kubectl('get', 'node', 'node-1', '-o', 'jsonpath={.metadata.uid}') },
    ]);
  });

  it('waits while another node has the only turn, and neither lists nor writes while nothing changes', async () => {
    await holdTurn('node-2');
    orphan = await plantOrphan(lab, 'memory cache 32M');
    await lab.until(async () => (await logs()).some(({ msg }) => msg.startsWith('waiting for a turn')));
    const requests = () =>
      lab.sh(`kubectl get --raw /metrics | grep '^apiserver_request_total{' |
        grep -E 'resource="pods",scope="cluster".*verb="LIST"|resource="nodereports".*verb="(PUT|POST)"'`);
    await afterReadings(6);
    // PIDs are the whole machine's, and another lab can move them by enough to be worth a write.
    const pidShare = async () => {
      const { used, limit } = (await published()).report.limits.find(({ name }) => name === 'pid.available');
      return used / limit;
    };
    const [share, before] = [await pidShare(), await requests()];
    await afterReadings(4);
    const after = await requests();
    const hasDrifted = Math.abs((await pidShare()) - share) >= 0.05;
    const unexplained = (text) => text.split('\n').filter((line) => !hasDrifted || !line.includes('nodereports'));
    expect(unexplained(after)).toEqual(unexplained(before));
    expect([await condition(), await mountsMatching(lab, new RegExp(orphan))]).toEqual(['Leaks', [expect.anything()]]);
  });

  it('clears the leaks once it has a turn, and says what that freed', async () => {
    await lab.fault('tmpfs-busy');
    await holdTurn('');
    await lab.until(`! test -e ${orphan}`);
    await lab.until(async () => (await published()).report.actions.length > 0);
    const { actions, findings } = (await published()).report;
    expect(actions[0]).toMatchObject({
      action: 'unmount',
      outcome: 'done',
      node: 'node-1',
      freed: { memoryBytes: 32 * MiB },
    });
    expect(await metric('bilge_reclaimed_bytes_total{command="agent",resource="memory"}')).toBe(32 * MiB);
    await lab.until(`kubectl describe node node-1 | grep 'Reclaimed.*freed 32 MiB'`);
    expect(await lab.sh('cat /var/lib/bilge/*.jsonl /var/lib/bilge/*/*.jsonl 2>/dev/null || true')).toContain(orphan);
    expect(findings.filter(({ subject }) => orphan.includes(subject.uid))).toEqual([]);
  });

  it('only reports what would be disruptive to clear', async () => {
    await lab.until(async () =>
      (await published()).report.findings.some(({ subject }) => subject.name === 'tmpfs-busy'),
    );
    await afterReadings(3);
    const { findings, actions } = (await published()).report;
    expect(findings).toMatchObject([
      { remedy: { risk: 'disruptive', command: expect.stringContaining('--node node-1') } },
    ]);
    expect(actions.map(({ action }) => action)).not.toContain('empty-and-detach');
  });

  it('relieves inode pressure by removing an image', async () => {
    // The pressure begins while the image is unpacked, and until that ends its import holds it.
    await holdTurn('another-node');
    await lab.fault('inode-pressure');
    await holdTurn('');
    const isRemoval = ({ action, outcome }) => action === 'remove-image' && outcome === 'done';
    await lab.until(async () => (await published()).report.actions.some(isRemoval));
    expect(await images()).toEqual(['localhost/busybox:1', 'localhost/kubebilge:lab']);
  });

  it('stops gracefully, and resumes with its history and its actions', async () => {
    const before = (await published()).report;
    const pod = (await lab.kubectl('-n', 'bilge', 'get', 'pods', '-o', 'name')).trim();
    const [last] = await Promise.all([
      lab.sh(`kubectl -n bilge logs -f ${pod} | tail -1`),
      afterReadings(1).then(() => lab.kubectl('-n', 'bilge', 'delete', pod)),
    ]);
    expect(JSON.parse(last)).toMatchObject({ level: 'info', msg: 'stopped' });
    await lab.sh('test -s /var/lib/bilge/history.json');
    await lab.sh('systemctl stop tmpfs-holder');
    await lab.until(async () => (await condition()) === 'NoLeaks');
    const after = (await published()).report;
    const since = ({ limits }) => limits.find(({ name }) => name === 'mounts').history[0][0];
    expect(since(after)).toBeLessThan(Date.parse(before.actions[0].at) / 1000);
    expect(after.actions.slice(0, before.actions.length)).toEqual(before.actions);
  });

  it('counts every action, though its report lists only the latest', async () => {
    const before = (await published()).report.actionTotals;
    const folder = await plantOrphan(lab, 'for n in $(seq 25); do memory cache-$n 1M; done');
    await lab.until(`! test -e ${folder}`);
    await lab.until(async () => (await published()).report.actionTotals.done >= before.done + 25);
    const { actions, actionTotals } = (await published()).report;
    expect(actions.length).toBeLessThanOrEqual(20);
    expect(actionTotals.freed.memoryBytes - before.freed.memoryBytes).toBe(25 * MiB);
    const { stdout } = await lab.bilge('scan', '--scope', 'cluster', '-o', 'html');
    expect(stdout).toMatch(new RegExp(`: ${actionTotals.done} done; freed .* the journals have the other \\d+`));
  });

  it('has left the healthy pods alone, and pins no mount', async () => {
    expect(await healthyState(lab)).toBe(healthy);
    const held = await lab.sh(`cut -d' ' -f4,5 /proc/$(pgrep -of 'bilge(.js)? agent')/mountinfo`);
    const own = await lab.kubectl('-n', 'bilge', 'get', 'pods', '-o', 'jsonpath={.items[0].metadata.uid}');
    expect(held.split('\n').filter((line) => line.includes('kubelet') && !line.includes(own))).toEqual([]);
  });

  it('starts on a node that is under pressure and has no CPU or memory left, and evicts nothing', async () => {
    await lab.sh(`kubectl -n bilge patch daemonset bilge-agent -p '{"spec": {"template": {"spec": {"nodeSelector": {"wanted": "yes"}}}}}'
      kubectl -n bilge wait pods --all --for delete --timeout 120s`);
    const { cpu, memory } = JSON.parse(
      await lab.kubectl('get', 'node', 'node-1', '-o', 'jsonpath={.status.allocatable}'),
    );
    const containers = [{ name: 'main', image: 'localhost/busybox:1', resources: { requests: { cpu, memory } } }];
    // A soft threshold raises the condition at once, and evicts only after its grace. It must not be met as the kubelet
    // starts, which would then refuse the pods that it already runs.
    await lab.sh(`threshold=$(($(stat -fc '%a * %S' /var) - ${100 * MiB}))
      echo "evictionSoft: {nodefs.available: '$threshold'}" >>/etc/lab/kubelet.yaml
      echo 'evictionSoftGracePeriod: {nodefs.available: 1h}' >>/etc/lab/kubelet.yaml
      systemctl restart kubelet`);
    await lab.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'whole' }, spec: { containers } });
    await lab.sh(`kubectl wait pod/whole --for condition=Ready --timeout 120s
      fallocate -l 300M /var/ballast
      kubectl wait node/node-1 --for condition=DiskPressure --timeout 120s
      kubectl label node node-1 wanted=yes`);
    await lab.until('kubectl -n bilge wait pods --all --for condition=Ready --timeout 0');
    await lab.sh('kubectl wait pod/whole --for condition=Ready --timeout 60s');
    expect(await lab.kubectl('get', 'events', '-A', '-o', 'jsonpath={.items[*].reason}')).not.toMatch(/Preempt/);
    expect(await healthyState(lab)).toBe(healthy);
  });
});
