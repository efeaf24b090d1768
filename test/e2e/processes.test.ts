import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { kernelAccountTests } from './kernel-accounts.ts';
import { ANY_AGE, healthyState, outcomesOf } from './node-state.ts';

const RULES = ['--rule', 'leaked-cgroups,leaked-shims,zombie-processes', ...ANY_AGE];

describeLab('leftover cgroups, shims and zombies', (lab) => {
  const countCgroups = async () => Number(await lab.sh(`find /sys/fs/cgroup -type d -path '*/kubepods*/*' | wc -l`));
  let healthy;

  it('finds nothing on a healthy node', async () => {
    await lab.fault('healthy');
    healthy = await healthyState(lab);
    const { status, report } = await lab.report('scan', ...RULES);
    expect([status, report.findings]).toEqual([0, []]);
    expect(report.coverage.rules.map((rule) => rule.status)).toEqual(['ran', 'ran', 'ran']);
  });

  it('finds each leak, and none of the look-alikes', async () => {
    await lab.fault('zombies', 'leaked-shim', 'leaked-cgroups');
    await lab.sh(`uid=$(kubectl get pod no-reaper -o 'jsonpath={.metadata.uid}')
      echo 140 >$(find /sys/fs/cgroup -regex ".*pod\${uid//-/.}[.a-z]*/pids.max")`);
    const { report } = await lab.report('scan', ...RULES);
    expect(report.findings).toMatchObject([
      { rule: 'zombie-processes', severity: 'critical', subject: { name: 'no-reaper' }, held: { pids: 120 } },
      { rule: 'leaked-cgroups', subject: { kind: 'Pod' }, held: { pids: 1 }, remedy: { risk: 'manual' } },
      { rule: 'leaked-cgroups', subject: { kind: 'Node' }, remedy: { risk: 'safe' } },
      { rule: 'leaked-shims', summary: expect.stringContaining('1 containerd shim '), remedy: { risk: 'manual' } },
    ]);
    expect(report.limits).toMatchObject([{ name: 'pids/no-reaper', namespace: 'default', limit: 140 }]);
  });

  it('removes the empty cgroups alone, and measures them', async () => {
    const before = await countCgroups();
    const { report } = await lab.report('reclaim', '--yes', '--rule', 'leaked-cgroups', ...ANY_AGE);
    expect(outcomesOf(report)).toEqual(Array(3).fill('remove-cgroup done'));
    const freed = report.actions.reduce((sum, action) => sum + action.freed.cgroups, 0);
    expect(freed).toBeGreaterThanOrEqual(6);
    expect(before - (await countCgroups())).toBe(freed);
    expect(report.findings).toMatchObject([{ subject: { kind: 'Pod' }, held: { pids: 1 } }]);
    expect(await healthyState(lab)).toBe(healthy);
  });

  it("stops a vanished pod's slice, so that a reload does not bring its cgroup back", async () => {
    const slice = `kubepods-pod${crypto.randomUUID().replaceAll('-', '_')}.slice`;
    const folders = () => lab.sh(`find /sys/fs/cgroup -name ${slice}`);
    await lab.sh(`systemctl kill -s STOP kubelet
      busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager StartTransientUnit \
        'ssa(sv)a(sa(sv))' ${slice} fail 2 TasksAccounting b true DefaultDependencies b false 0`);
    await lab.until(`systemctl is-active ${slice}`);
    expect(await folders()).not.toBe('');
    const { report } = await lab.report('reclaim', '--yes', '--rule', 'leaked-cgroups', ...ANY_AGE);
    expect(outcomesOf(report)).toEqual(['remove-cgroup done']);
    await lab.until(`! systemctl is-active ${slice}`);
    await lab.sh('systemctl daemon-reload');
    expect(await folders()).toBe('');
  });

  kernelAccountTests(lab);
});
