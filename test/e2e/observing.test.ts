import { expect, test } from 'vitest';
import { parse } from 'yaml';
import type { ReportObject } from '../../src/report/objects.ts';
import { installChart, loadImage, uninstallChart } from '../lab/chart.ts';
import { startDashboard } from '../lab/dashboard.ts';
import { describeLab } from '../lab/harness.ts';
import { metricsToken, query, startPrometheus } from '../lab/prometheus.ts';
import { ANY_AGE, healthyState } from './node-state.ts';

const NODE_LEAK = 'terminated-pod-volume';
const CLUSTER_LEAK = 'cronjob-pileup';

describeLab('the chart, as it is installed by default', (lab) => {
  const asViewer = ['--kubeconfig', '/tmp/viewer'];
  const stored = async (object: string): Promise<ReportObject> =>
    JSON.parse(await lab.kubectl('get', object, '-o', 'json'));
  const rulesOf = ({ findings }: ReportObject['report']): string[] =>
    findings.flatMap(({ rule, severity }) => (severity === 'info' ? [] : rule)).sort();
  const fetched = (url: string): string => `busybox wget -qO- ${url}`;
  const lintWarning = (): Promise<string> =>
    lab.sh(`kubectl create cronjob careless --image localhost/busybox:1 --schedule '* * * * *' --dry-run=server 2>&1`);

  let planted: string;
  let jobs: string[];
  const jobUids = async (): Promise<string[]> =>
    (await lab.kubectl('get', 'jobs', '-o', 'jsonpath={.items[*].metadata.uid}')).split(' ');
  const nodeState = async (): Promise<string> =>
    (await healthyState(lab)) + (await lab.sh(`grep -F 'kubernetes.io~empty-dir/cache' /proc/self/mountinfo`));

  test('publishes planted leaks in the report objects, with every rule able to run', { timeout: 900_000 }, async () => {
    await Promise.all([loadImage(lab), lab.fault('healthy', 'cronjob-pileup', 'tmpfs-orphan')]);
    [planted, jobs] = await Promise.all([nodeState(), jobUids()]);
    await installChart(lab);
    await startPrometheus(lab);

    for (const [object, leak] of [
      ['nodereport/node-1', NODE_LEAK],
      ['clusterreport/cluster', CLUSTER_LEAK],
    ] as const) {
      await lab.until(async () => rulesOf((await stored(object)).report).includes(leak));
      const { summary, report } = await stored(object);
      expect(rulesOf(report)).toEqual([leak]);
      expect(summary).toMatchObject({ mode: 'observe', blind: 0 });
      expect(report.sources.filter(({ status }) => status === 'failed')).toEqual([]);
    }
    const columns = await lab.kubectl('get', 'bilge');
    expect(columns).toMatch(/NAME +MODE +CRITICAL +WARNING +INFO +BLIND +FIRST-LIMIT +RUNS-OUT +AGE/);
    expect(columns).toMatch(/node-1 +observe +(1 +0|0 +1) /);
    expect(columns).toMatch(/cluster +observe +(1 +0|0 +1) /);
  });

  test('sets the Node condition and records Events', async () => {
    await lab.until('kubectl wait node/node-1 --for condition=LeaksFound --timeout 0');
    for (const leak of [NODE_LEAK, CLUSTER_LEAK])
      await lab.until(`kubectl get events -A --field-selector reason=LeakFound | grep ${leak}`);
    expect(await lab.kubectl('describe', 'node', 'node-1')).toMatch(new RegExp(`LeaksFound +True .*${NODE_LEAK}`));
  });

  test('is scraped by Prometheus, and passes promtool', async () => {
    const findings = 'sum by (job, node, namespace, rule) (bilge_findings{severity!="info"}) > 0';
    await lab.until(async () => (await query(lab, findings)).length >= 2);
    await lab.until(async () => (await query(lab, 'up == 1')).length === 3);
    expect(await query(lab, findings)).toEqual(
      expect.arrayContaining([
        { job: 'bilge-agent', node: 'node-1', rule: NODE_LEAK, value: 1 },
        { job: 'bilge-controller', rule: CLUSTER_LEAK, value: 1 },
      ]),
    );
    expect(await query(lab, 'sum(bilge_leader)')).toEqual([{ value: 1 }]);
    const header = `--header 'Authorization: Bearer ${await metricsToken(lab)}'`;
    for (const { instance } of await query(lab, 'up')) {
      await lab.sh(`set -o pipefail; ${fetched(`${header} http://${instance}/metrics`)} | promtool check metrics`);
      await expect(lab.sh(fetched(`http://${instance}/metrics`))).rejects.toThrow('401');
    }
  });

  test('shows both leaks to the read-only role, in a scan and in the dashboard', async () => {
    await lab.sh(`kubectl create clusterrolebinding viewer --clusterrole bilge-view --user viewer
      kubectl config view --raw -o json | jq '.users[0].user.as = "viewer"' >/tmp/viewer`);
    const { status, report } = await lab.report('scan', '--scope', 'cluster', ...ANY_AGE, ...asViewer);
    expect(status).toBe(1);
    expect(rulesOf(report)).toEqual([CLUSTER_LEAK, NODE_LEAK]);
    expect(report.coverage.nodes).toMatchObject({ inspected: 1, total: 1 });
    expect(report.sources.filter((source) => source.status === 'failed')).toEqual([]);

    const page = await startDashboard(lab, ...ANY_AGE, ...asViewer);
    for (const leak of [NODE_LEAK, CLUSTER_LEAK]) await lab.until(async () => (await page()).includes(leak));
    expect(await page()).toContain("the controller's report is");
    await expect(lab.sh(fetched('http://127.0.0.1:9758/'))).rejects.toThrow('403');
    await lab.sh('systemctl stop ui');
  });

  test('names in its metrics a node whose agent does not start, and not one that is meant to have none', async () => {
    const nodeOf = (os: string) => ({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: os, labels: { 'kubernetes.io/os': os } },
    });
    await lab.apply([nodeOf('windows'), nodeOf('linux')]);
    const { rules } = parse(await lab.sh('cat chart/files/alerts.yaml'));
    const { expr } = rules.find(({ alert }: { alert: string }) => alert === 'BilgeAgentMissing');
    await lab.until(async () => (await query(lab, expr)).length > 0);
    expect(await query(lab, expr)).toEqual([{ job: 'bilge-controller', node: 'linux', value: 0 }]);
    await lab.sh(`kubectl delete node windows linux
      kubectl -n bilge delete pods --field-selector spec.nodeName!=node-1 --force`);
  });

  test('lets that role neither exec nor delete, until it is given node access', async () => {
    const onNode = ['scan', '--node', 'node-1', '--rule', NODE_LEAK, ...ANY_AGE, ...asViewer];
    expect((await lab.report(...onNode)).report.notes[0]).toMatch(/not a new reading.*pods\/exec/);
    expect(await lab.bilge('reclaim', '--yes', ...onNode.slice(1))).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('pods/exec'),
    });
    const { report } = await lab.report('reclaim', '--scope', 'cluster', '--yes', ...ANY_AGE, ...asViewer);
    expect(report.actions.filter(({ outcome }) => outcome === 'done')).toEqual([]);
    expect(JSON.stringify(report.actions)).toContain('forbidden');

    await lab.kubectl('-n', 'bilge', 'create', 'rolebinding', 'viewer', '--role=bilge-node-access', '--user=viewer');
    const { report: fresh } = await lab.report(...onNode);
    expect(rulesOf(fresh)).toEqual([NODE_LEAK]);
    expect(fresh.notes.join()).not.toContain('not a new reading');
    await lab.sh('kubectl -n bilge delete rolebinding viewer; kubectl delete clusterrolebinding viewer');
  });

  test('has changed nothing', async () => {
    expect(await nodeState()).toBe(planted);
    expect(await jobUids()).toEqual(expect.arrayContaining(jobs));
  });

  test('keeps its certificate, its token, its leader and its webhook through an upgrade', async () => {
    const kept = (): Promise<string> =>
      lab.sh(`kubectl -n bilge get secret/bilge-webhook secret/bilge-metrics lease/bilge-controller validatingwebhookconfiguration/bilge -o json |
        jq -ce '.items[] | .data // .spec.holderIdentity // .webhooks[0].clientConfig.caBundle // error'`);
    await lab.until(async () => (await lintWarning()).includes('Warning'));
    const before = await kept();
    const agent = { relieve: { enabled: true }, reclaim: { allow: ['evict-pod'] } };
    await installChart(lab, { agent, admission: { timeoutSeconds: 20 } });
    expect(await kept()).toBe(before);
    expect(await lintWarning()).toContain('Warning');
  });

  test("confines an agent's writes to its own node", async () => {
    await lab.apply([
      { apiVersion: 'v1', kind: 'Node', metadata: { name: 'node-2' } },
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'elsewhere' },
        spec: { nodeName: 'node-2', containers: [{ name: 'main', image: 'localhost/busybox:1' }] },
      },
    ]);
    await lab.sh(`kubectl config view --raw -o json | jq '.users[0].user += {as: "system:serviceaccount:bilge:bilge-agent",
      "as-user-extra": {"authentication.kubernetes.io/node-name": ["node-1"]}}' >/tmp/agent`);
    const tried = (script: string): Promise<string> => lab.sh(`export KUBECONFIG=/tmp/agent; ${script} 2>&1 || true`);
    const cordon = (node: string): Promise<string> => tried(`kubectl cordon ${node} --dry-run=server`);
    const evict = (pod: string): Promise<string> =>
      tried(`echo '{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "${pod}"}}' |
        kubectl create --raw '/api/v1/namespaces/default/pods/${pod}/eviction?dryRun=All' -f -`);

    expect(await cordon('node-2')).toContain('may write only its own Node');
    expect(await cordon('node-1')).toContain('node/node-1 cordoned');
    await lab.until(async () => (await evict('elsewhere')).includes('may evict only the pods of its own node'));
    expect(await evict('healthy-cache')).toContain('"status":"Success"');
    await lab.sh('kubectl delete pod/elsewhere node/node-2 --force');
  });

  test('leaves nothing in the API when it is uninstalled', async () => {
    await uninstallChart(lab);
    // The cluster's controllers remove these, each in its own time.
    await lab.until(`left=$(kubectl get pods,crds,controllerrevisions,replicasets,endpoints,endpointslices -A -o name)
      ! grep bilge <<<"$left"`);
    const kinds = await lab.sh(`kubectl api-resources --verbs list -o name | grep -vE '^(events|componentstatuses)'`);
    const left = await lab.sh(`kubectl get ${kinds.trim().replaceAll('\n', ',')} -A -o name | grep bilge`);
    expect(left).toBe('namespace/bilge\n');
    expect(await lab.kubectl('get', 'node', 'node-1', '-o', 'jsonpath={.status.conditions[*].type}')).not.toMatch(
      'Leaks',
    );
    expect(await lab.kubectl('get', 'events', '-A', '-o', 'jsonpath={.items[*].source.component}')).not.toMatch(
      'bilge',
    );
  });
});
