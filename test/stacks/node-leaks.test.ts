import { afterAll, describe, expect, it } from 'vitest';
import { answerOn, imageDataTests, runtimeLogTests, stalePortTests, under } from '../e2e/node-leaks.ts';
import { ANY_AGE, outcomesOf } from '../e2e/node-state.ts';
import { loadImage } from '../lab/chart.ts';
import { describeLab, type Lab } from '../lab/harness.ts';

function storeTests(lab: Lab): void {
  const { reclaim } = under(lab, 'orphaned-image-data');

  it("collects garbage, and leaves a pin and another namespace's snapshot", async () => {
    await lab.fault('pinned-snapshot', 'expired-lease');
    const report = await reclaim('--allow', 'disruptive').finally(() => lab.sh('systemctl kill -s CONT kubelet'));
    expect(report.actions).toMatchObject([
      { action: 'collect-image-data', risk: 'safe', outcome: 'done', freed: { diskBytes: 20 * 2 ** 20 } },
    ]);
    expect(report.findings).toMatchObject([
      { severity: 'info', subject: { name: 'kept' }, remedy: { risk: 'manual' } },
    ]);
    expect(Math.round(report.findings[0].held.diskBytes / 2 ** 20)).toBe(20);
    await lab.sh(report.findings[0].remedy.commands.join('\n'));
    await lab.sh('for namespace in k8s.io moby; do ctr -n $namespace snapshots remove scratch; done');
  });
}

describeLab('leaks of containerd 1.6', { stack: 'old' }, (lab) => {
  runtimeLogTests(lab);
  imageDataTests(lab);
  storeTests(lab);
  stalePortTests(lab, 'stale-port-legacy', 18091, 'iptables-legacy');
});

describeLab('leaks of containerd 2 with crun', { stack: 'crun' }, (lab) => {
  runtimeLogTests(lab);
  storeTests(lab);
  stalePortTests(lab, 'stale-port-nftables', 18092, 'nftables');

  it("needs leave to cut off the pod that has a dead one's address, even after a change of iptables", async () => {
    const { reclaim } = under(lab, 'stale-host-ports');
    await lab.fault('stale-port-legacy', 'port-heir');
    await lab.sh('ln -sf /usr/sbin/iptables-nft /etc/alternatives/iptables');
    expect((await reclaim()).findings).toMatchObject([
      { victims: [{ subject: { name: 'new-18091' } }, { subject: { name: 'heir' } }], remedy: { risk: 'disruptive' } },
    ]);
    await lab.until(async () => (await answerOn(lab, 18091)) === 'heir');
    expect((await reclaim('--allow', 'unmap-host-ports')).findings).toEqual([]);
    expect([await answerOn(lab, 18091), await answerOn(lab, 18099)]).toEqual(['new-18091', 'heir']);
  });

  describe('block volumes that the kubelet maps', () => {
    const { scan, reclaim } = under(lab, 'leaked-loop-devices');
    afterAll(() => lab.fault('no-loops'));

    it('lets a pod whose disk was disconnected finish terminating, and leaves a live one', async () => {
      await lab.fault('block-pods');
      expect((await scan()).findings).toEqual([]);
      await lab.fault('disconnected-disk');
      expect((await scan()).findings).toMatchObject([
        { severity: 'critical', subject: { name: 'block-stuck' }, cause: expect.stringContaining('disconnected') },
      ]);
      expect(outcomesOf(await reclaim())).toEqual(['release-loop done']);
      await lab.until('! kubectl get pod block-stuck', { timeoutMs: 240_000 });
      await lab.sh(`grep -l "$(head -1 /run/block-uids)" /sys/block/loop*/loop/backing_file`);
      expect(await lab.kubectl('exec', 'block-live', '--', 'head', '-1', '/dev/disk')).toBe('data\n');
    }, 480_000);
  });

  describe('from a pod', () => {
    afterAll(() => lab.fault('no-loops'));

    it('finds and clears all four', async () => {
      await lab.sh(
        'kubectl create clusterrolebinding pods --clusterrole cluster-admin --serviceaccount default:default',
      );
      await loadImage(lab);
      await lab.apply(`{apiVersion: v1, kind: Pod, metadata: {name: inside}, spec: {hostPID: true, containers: [{name: agent,
        image: 'localhost/kubebilge:lab', command: [node, --eval, 'setInterval(() => {}, 1e9)'],
        env: [{name: BILGE_IN_POD, value: 'true'}], securityContext: {privileged: true, runAsUser: 0}}]}}`);
      await lab.fault(
        'stale-port',
        'stalled-pull',
        'interrupted-pull',
        'block-loops',
        'failing-probe',
        'old-probe-log',
      );
      await lab.kubectl('wait', 'pod/inside', '--for', 'condition=Ready', '--timeout', '180s');
      const rules = 'growing-runtime-log,orphaned-image-data,stale-host-ports,leaked-loop-devices';
      const { stdout } = await lab.run([
        ...'kubectl exec inside -- /usr/local/bin/bilge reclaim --yes --allow disruptive -o json'.split(' '),
        ...['--rule', rules, ...ANY_AGE],
      ]);
      expect(outcomesOf(JSON.parse(stdout)).sort()).toEqual(
        ['delete-pull-lease', 'release-loop', 'trim-runtime-log', 'unmap-host-ports'].map((action) => `${action} done`),
      );
    }, 480_000);
  });

  // Last, for the lab's etcd is in /run too.
  it('gives a full /run room again', async () => {
    const { reclaim } = under(lab, 'growing-runtime-log');
    await lab.fault('old-probe-log');
    await lab.sh('mount -o remount,size=$(($(df --output=used /run | tail -1) + 256))k /run');
    await lab.run(['fallocate', '--posix', '--length', '1M', '/run/filler']);
    const report = await reclaim().finally(() => lab.sh('mount -o remount,size=50% /run'));
    expect(outcomesOf(report)).toEqual(['trim-runtime-log done']);
  });
});
