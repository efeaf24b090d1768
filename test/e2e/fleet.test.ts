import { expect, test } from 'vitest';
import { ago, emptyReport, findingOn, limitOn, nodeReport } from '../builders/fleet.ts';
import { startDashboard } from '../lab/dashboard.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';
import { ANY_AGE } from './node-state.ts';

describeLab("the fleet's reports", (lab) => {
  const scan = (...flags: string[]) => lab.report('scan', '--scope', 'cluster', ...flags);
  let page: (query?: string) => Promise<string>;
  const shows = (words: string, query = '') => lab.until(async () => (await page(query)).includes(words));

  test('are not missed without the CRD, and the dashboard reads the cluster itself', async () => {
    const { report, status } = await scan();
    expect([status, report.coverage.unreported, report.notes]).toEqual([0, undefined, []]);
    const refused = await lab.bilge('scan', '--scope', 'cluster', '--rule', 'terminated-pod-volume');
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("no agents' reports can be read") });
    await lab.sh(`echo '{version: 1, rules: {stuck-terminating: {thresholds: {overdue: 1s}}}}' >/tmp/config.yaml`);
    page = await startDashboard(lab, ...ANY_AGE, '--config', '/tmp/config.yaml');
    await shows('0 of 1 node inspected');
  });

  test('are merged into a scan, with the stale and the missing marked', async () => {
    // Only an agent that has been heard from can be missing from a Node as young as the lab's.
    const heard = JSON.stringify({
      status: { conditions: [{ type: 'LeaksFound', status: 'False', lastHeartbeatTime: ago(1) }] },
    });
    await lab.sh(`helm template bilge chart --show-only templates/crds.yaml | kubectl apply -f -
      kubectl patch node node-1 --subresource status -p '${heard}'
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

  test('give no all-clear while an agent is missing or silent, unless none is meant to run there', async () => {
    const withAgentsOn = async (...values: string[]) => {
      const nodeSelectorTerms = values.map((name) => ({
        matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }],
      }));
      const agent = {
        affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
      };
      // With no service account, its pods cannot even be made.
      await lab.sh(`echo '${JSON.stringify({ agent })}' |
        helm template bilge chart --values - --show-only templates/agent/daemonset.yaml | kubectl apply -f -`);
      const { status, report } = await scan('-n', 'kube-public');
      return [status, ...report.coverage.unreported!.map((each) => `${each.node} ${each.status}`)];
    };
    await lab.sh(`echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "new"}}' | kubectl create -f -
      kubectl label nodes new silent kubernetes.io/os=linux`);
    expect(await withAgentsOn('new', 'node-1')).toEqual([2, 'new joining', 'node-1 missing', 'silent untargeted']);
    expect(await withAgentsOn('new', 'silent')).toEqual([2, 'new joining', 'node-1 untargeted', 'silent stale']);
    expect(await withAgentsOn('new')).toEqual([0, 'new joining', 'node-1 untargeted', 'silent untargeted']);
    await lab.kubectl('delete', 'daemonset/bilge-agent', 'node/new');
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
    await shows('bilge why --node vouched --context', '?page=why&node=vouched');
    await shows('no action in what was read', '?page=history');
  });

  test("give way to the cluster itself when the controller's is old", async () => {
    const old = emptyReport({ observedAt: ago(4) });
    await lab.apply({ ...nodeReport('cluster'), kind: 'ClusterReport', staleAfterSeconds: 180, report: old });
    await lab.apply(nodeReport('node-1'));
    await lab.fault('stuck-mount');
    await shows('The controller has not reported since');
    await shows('stuck-terminating', '?node=node-1');
  });

  test('stay on the page, under a banner, while the API server is frozen, and are live again soon after', async () => {
    const seen: string[] = [];
    const both = async (words: string) => {
      const pages = await Promise.all([page(), page('?node=node-1')]);
      seen.push(...pages);
      return pages.every((each) => each.includes(words));
    };
    await lab.until(() => both('Live: '));
    await lab.sh('systemctl kill --signal STOP kube-apiserver');
    try {
      await lab.until(() => both('The cluster cannot be read'), { timeoutMs: 40_000 });
      // First the reading is overdue, and then it fails.
      await lab.until(() => both('the API server'));
      expect(seen.slice(-2).join()).not.toContain('Live: ');
    } finally {
      await lab.sh('systemctl kill --signal CONT kube-apiserver');
    }
    // How often it then reads goes by how long a reading takes, which a busy machine stretches.
    await lab.until(() => both('Live: '), { timeoutMs: 50_000 });
    expect(seen.filter((each) => /<header class="good"|no leaks/.test(each))).toEqual([]);
    expect(seen.at(-1)).toContain('stuck-terminating');
  });
});
