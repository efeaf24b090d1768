import { expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';

const RULE = ['--rule', 'dead-runtime-records', '--min-age', '0s'];
const LIMIT = 16 * 2 ** 20;

describeLab('dead runtime records', (lab) => {
  const idsOf = (selector: string) => lab.sh(`ctr -n k8s.io containers ls -q '${selector}' | sort`);
  const healthyIds = () => idsOf('labels."io.kubernetes.pod.name"~=^healthy');
  let healthy: string;

  test('a healthy node has none, and its limit is shown', async () => {
    await lab.fault('healthy');
    healthy = await healthyIds();
    const { report } = await lab.report('scan', ...RULE);
    expect(report.findings).toEqual([]);
    expect(report.limits).toMatchObject([{ name: 'cri-reply-bytes', limit: LIMIT }]);
    expect(report.limits[0].used).toBeGreaterThan(1000);
  });

  test('they are found when neither list can be sent', async () => {
    await lab.fault('dead-records', 'dead-sandboxes');
    const { report } = await lab.report('scan', ...RULE);
    expect(report.sources.filter(({ status }) => status === 'failed')).toEqual([]);
    expect(report.findings).toMatchObject([{ severity: 'critical', held: { containers: 24, sandboxes: 14 } }]);
    expect(report.limits[0].used).toBeGreaterThan(LIMIT);
  });

  test('teardown can still be planned', async () => {
    const { report } = await lab.report('teardown', '--stop-services');
    expect(report.sources).toContainEqual({ name: 'runtime', status: 'ok' });
    expect(JSON.stringify(report.actions)).toContain('default/dead-');
  });

  test("they are reclaimed, and a finished pod's last container stays", async () => {
    // A kubelet that can list again would race for the rest.
    await lab.sh('systemctl kill -s STOP kubelet');
    const { report } = await lab.report('reclaim', '--yes', ...RULE);
    await lab.sh('systemctl kill -s CONT kubelet');
    expect(report.actions.map(({ outcome }) => outcome)).toEqual(Array(14).fill('done'));
    expect(report.freed).toEqual({ containers: 24, sandboxes: 14 });
    expect(report.findings).toEqual([]);
    expect(report.limits[0].used).toBeLessThan(LIMIT / 100);
    expect(await idsOf('labels."io.kubernetes.pod.name"~=^dead')).toBe('');
    expect(await healthyIds()).toBe(healthy);
    expect(
      await idsOf('labels."io.kubernetes.pod.name"==healthy-done,labels."io.cri-containerd.kind"==container'),
    ).not.toBe('');
  });
});
