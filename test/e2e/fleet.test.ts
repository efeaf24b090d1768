import { expect, test } from 'vitest';
import { ago, emptyReport, findingOn, limitOn, nodeReport } from '../builders/fleet.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';

describeLab("the fleet's reports", (lab) => {
  const scan = (...flags: string[]) => lab.report('scan', '--scope', 'cluster', ...flags);
  const page = (query = '') => lab.sh(`busybox wget -qO- 'http://127.0.0.1:9758/${query}'`);
  const shows = (words: string, query = '') => lab.until(async () => (await page(query)).includes(words));

  test('are not missed without the CRD, and the dashboard reads the cluster itself', async () => {
    const { report, status } = await scan();
    expect([status, report.coverage.unreported, report.notes]).toEqual([0, undefined, []]);
    const refused = await lab.bilge('scan', '--scope', 'cluster', '--rule', 'terminated-pod-volume');
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("no agents' reports can be read") });
    await lab.sh(
      'systemd-run --quiet --setenv=KUBECONFIG=/etc/lab/kubeconfig --setenv=PATH="$PATH" "$(command -v bilge)" ui',
    );
    await shows('0 of 1 node inspected');
  });

  test('are merged into a scan, with the stale and the missing marked', async () => {
    await lab.sh(`helm template bilge chart --show-only templates/crds.yaml | kubectl apply -f -
      kubectl wait --for=condition=Established crd --all --timeout=120s`);
    const conditions = [{ type: 'LeaksFound', status: 'True', lastHeartbeatTime: ago(1) }];
    const limits = [{ ...limitOn('vouched', 'mounts', 0.8, 5), drivenBy: '0123456789' }];
    await lab.apply([
      { apiVersion: 'v1', kind: 'Node', metadata: { name: 'vouched' }, status: { conditions } },
      { apiVersion: 'v1', kind: 'Node', metadata: { name: 'silent' } },
      nodeReport('vouched', { observedAt: ago(600), findings: [findingOn('vouched')], limits }),
      nodeReport('silent', { observedAt: ago(600), findings: [findingOn('silent', { id: 'aaaaaaaaaa', labels: {} })] }),
      nodeReport('deleted', { findings: [findingOn('deleted')] }),
    ]);
    const { report, status } = await scan();
    expectValidReport(report);
    expect(status).toBe(1);
    expect(report.coverage).toMatchObject({
      nodes: { inspected: 1, total: 3 },
      unreported: [
        { node: 'node-1', status: 'missing' },
        { node: 'silent', status: 'stale' },
      ],
    });
    expect(report.findings).toMatchObject([
      {
        node: 'vouched',
        remedy: { command: expect.stringMatching(/^bilge reclaim --context \S+ --node vouched --finding/) },
      },
      { node: 'silent', staleSince: expect.any(String) },
    ]);
    expect(report.limits.filter(({ history }) => history)).toEqual([]);
  });

  test('obey the choice of rules and findings', async () => {
    const nodesOf = async (...flags: string[]) => (await scan(...flags)).report.findings.map(({ node }) => node);
    expect(await nodesOf('--rule', 'terminated-pod-volume', '-l', 'app=cart')).toEqual(['vouched']);
    expect(await nodesOf('--finding', 'aaaaaaaaaa')).toEqual(['silent']);
    expect(await nodesOf('--skip-rule', 'terminated-pod-volume')).toEqual([]);
    expect(await nodesOf('-n', 'default')).toEqual([]);
  });

  test("reach the dashboard, with the controller's", async () => {
    const command = 'bilge reclaim --finding bbbbbbbbbb --yes';
    const remedy = { risk: 'safe' as const, summary: 'deletes 9 Jobs', command };
    const pileup = findingOn('', { id: 'bbbbbbbbbb', rule: 'cronjob-pileup', node: undefined, remedy });
    await lab.apply({ ...nodeReport('cluster'), kind: 'ClusterReport', report: emptyReport({ findings: [pileup] }) });
    await shows('--finding bbbbbbbbbb --yes');
    expect(await page()).toMatch(/class="forecast"[^]*stale since/);
    await shows('--node vouched --finding 0123456789', '?node=vouched');
    await shows('with no report: node-1', '?node=node-1');
  });
});
