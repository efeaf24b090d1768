import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import type { Report } from '../../../src/core/report.ts';
import { Webhook } from '../../../src/daemon/admission/webhook.ts';
import { Metrics } from '../../../src/daemon/metrics.ts';
import { run, stdoutOf } from '../../lab/process.ts';
import { Cluster } from '../daemon/admission/cluster.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { describeChart, EVERYTHING, named, render, toolPath, type Manifest } from './helm.ts';
import { alertNames } from './values-schema.ts';
import path from 'node:path';

const alertsOf = (objects: Manifest[]): Manifest => named(objects, 'PrometheusRule', 'bilge')!.spec;

function queriesOf(objects: Manifest[]): string[] {
  const { panels } = JSON.parse(named(objects, 'ConfigMap', 'bilge-dashboard')!.data['bilge.json']);
  return panels.flatMap(({ targets }: Manifest) => targets.map(({ expr }: Manifest) => expr));
}

async function promtool(cwd: string, ...args: string[]): Promise<string> {
  return stdoutOf(`promtool ${args.join(' ')}`, await run([toolPath('promtool'), ...args], { cwd }));
}

describeChart("the chart's monitoring", () => {
  test('has alerts that promtool accepts, and that fire only when they should', async () => {
    const folder = scratchFolder();
    await writeFile(path.join(folder, 'rules.yaml'), stringify(alertsOf(await render(EVERYTHING))));
    await copyFile(new URL('alerts.yaml', import.meta.url), path.join(folder, 'cases.yaml'));
    expect(await promtool(folder, 'check', 'rules', 'rules.yaml')).toContain(`${alertNames.length} rules found`);
    expect(await promtool(folder, 'test', 'rules', 'cases.yaml')).toContain('SUCCESS');
  });

  test("has a dashboard whose queries Prometheus' parser accepts", async () => {
    const folder = scratchFolder();
    const rules = queriesOf(await render(EVERYTHING)).map((expr, index) => ({ record: `panel_${index}`, expr }));
    await writeFile(path.join(folder, 'rules.yaml'), stringify({ groups: [{ name: 'dashboard', rules }] }));
    expect(await promtool(folder, 'check', 'rules', 'rules.yaml')).toContain(`${rules.length} rules found`);
  });

  test('names only metrics that the daemons serve', async () => {
    const report: Report = JSON.parse(await readFile(new URL('../../formats/report-v1.json', import.meta.url), 'utf8'));
    const held = { memoryBytes: 1, mounts: 1 };
    const metrics = new Metrics('controller', 60_000);
    metrics.heartbeats = () => ({ isKnown: true, agents: [{ node: 'a' }] });
    metrics.isLeader = true;
    metrics.report = {
      ...report,
      findings: report.findings.flatMap((finding) => [
        { ...finding, held },
        { ...finding, staleSince: report.observedAt },
      ]),
      limits: [{ name: 'pod-slots', used: 1, limit: 110, exhaustedAt: report.observedAt, topHolder: 'Job a/b' }],
    };
    metrics.countReading(1);
    metrics.countActions(report.actions.map((action) => ({ ...action, freed: held })));

    const objects = await render(EVERYTHING);
    const used = new Set(JSON.stringify([alertsOf(objects), queriesOf(objects)]).match(/bilge_\w+/g));
    const served = metrics.text() + new Webhook(await new Cluster().options(), undefined).metrics();
    expect(served.match(/^bilge_\w+/gm)).toEqual(expect.arrayContaining([...used]));
    expect(used).toContain('bilge_findings');
  });

  test.each([
    [{}, 'bilge-metrics', ['bilge-metrics']],
    [{ tokenSecret: 'mine' }, 'mine', []],
    [{ anonymous: true }, undefined, []],
  ])('with %j, gives the daemons and the PodMonitor the token of %s', async (values, secret, made) => {
    const objects = await render({ monitoring: { ...values, podMonitor: { enabled: true } } });
    const [{ authorization }] = named(objects, 'PodMonitor', 'bilge')!.spec.podMetricsEndpoints;
    expect(authorization?.credentials.name).toBe(secret);
    expect(objects.flatMap(({ data, metadata }) => (data?.token ? metadata.name : []))).toEqual(made);
    for (const daemon of [
      named(objects, 'DaemonSet', 'bilge-agent'),
      named(objects, 'Deployment', 'bilge-controller'),
    ]) {
      const { containers, volumes } = daemon!.spec.template.spec;
      expect(containers[0].args.includes('--anonymous-metrics')).toBe(secret === undefined);
      expect(volumes[0].projected.sources[1]?.secret.name).toBe(secret);
    }
  });

  test('leaves out skipped alerts, and those of a daemon that is off', async () => {
    const alerts = { enabled: true, skip: ['BilgeLeak'], labels: { release: 'prometheus' } };
    const objects = await render({ agent: { enabled: false }, monitoring: { alerts } });
    const kept = alertsOf(objects).groups[0].rules.map(({ alert }: Manifest) => alert);
    expect(alertNames.filter((name) => !kept.includes(name))).toEqual([
      'BilgeLeak',
      'BilgeAgentSilent',
      'BilgeAgentMissing',
      'BilgeAgentsUnknown',
      'BilgeNoAgents',
    ]);
    expect(named(objects, 'PrometheusRule', 'bilge')!.metadata.labels).toMatchObject(alerts.labels);
  });
});
