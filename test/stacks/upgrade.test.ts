// A rolling upgrade of the chart on three nodes, held halfway. It needs the release's commit in the clone.
import { beforeAll, expect, test } from 'vitest';
import type { Report } from '../../src/core/report.ts';
import { ANY_AGE, mountsMatching, outcomesOf } from '../e2e/node-state.ts';
import {
  done,
  get,
  nodeReports,
  NODES,
  placed,
  plantPile,
  podsOf,
  untilControllerHasDone,
  untilPublished,
} from './several-nodes.ts';
import { installRelease, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';

const RELEASE = '2c2a046';
const CAP = 3;
const VALUES = {
  agent: { interval: '6s', reclaim: { rules: ['terminated-pod-volume'] } },
  controller: { interval: '5s', reclaim: { rules: ['cronjob-pileup'] } },
  admission: { timeoutSeconds: 30, cronJobCap: { enabled: true, limit: CAP } },
};

// That release was made for the old stack.
describeLab(`an upgrade from ${RELEASE}`, { nodes: 3, stack: 'old' }, (lab) => {
  const scan = () => lab.report('scan', '--scope', 'cluster');
  const clusterReport = async (): Promise<Report> => (await get(lab, 'clusterreport', 'cluster')).report;
  const lease = async () => (await get(lab, '-n', 'bilge', 'lease', 'bilge-controller')).spec;
  const certificate = async () => (await get(lab, '-n', 'bilge', 'secret', 'bilge-webhook')).data;
  const journals = (node: string) => lab.on(node).sh('sha256sum /var/lib/bilge/journal-*');
  const tagOf = ({ spec }) => spec.containers[0].image.split(':')[1];
  const agentTags = async () =>
    Object.fromEntries((await podsOf(lab, 'agent')).map((pod) => [pod.spec.nodeName, tagOf(pod)]));
  const watchedSince = ({ limits }: Report, wanted: string) =>
    limits.find(({ name }) => name === wanted)!.history![0][0] * 1000;
  const rollAgents = (type: string) =>
    lab.kubectl(
      '-n',
      'bilge',
      'patch',
      'daemonset/bilge-agent',
      '-p',
      `{"spec":{"updateStrategy":{"type":"${type}"}}}`,
    );
  const rolledOut = (workload: string) =>
    lab.kubectl('-n', 'bilge', 'rollout', 'status', workload, '--timeout', '600s');
  /** Plants a leak on every node, and waits until each agent has reclaimed that many in all. */
  const reclaimedEverywhere = async (count: number) => {
    await Promise.all(NODES.map((node) => lab.on(node).fault('tmpfs-orphan')));
    await untilPublished(lab, NODES, (report) => done(report).length >= count);
  };
  const STAGED_EVERYWHERE = NODES.map((node) => `${node} orphaned-staging-mount`);

  let old: {
    at: number;
    nodes: Record<string, Report>;
    cluster: Report;
    transitions: number;
    certificate: object;
    journals: string[];
  };

  beforeAll(async () => {
    await Promise.all([
      loadImage(lab),
      plantPile(lab, 'first', 'node-2').then(() => installRelease(lab, RELEASE, VALUES)),
      ...NODES.map((node) => lab.on(node).fault('orphan-staging', 'tmpfs-orphan')),
    ]);
    await untilPublished(lab, NODES, (report) => done(report).length > 0);
    await untilControllerHasDone(lab, 2);
    old = {
      at: Date.now(),
      nodes: await nodeReports(lab),
      cluster: await clusterReport(),
      transitions: (await lease()).leaseTransitions,
      certificate: await certificate(),
      journals: await Promise.all(NODES.map(journals)),
    };
  });

  test("today's bilge reads the old release's reports, and keeps their commands", async () => {
    expect(Object.values(await agentTags())).toEqual([RELEASE, RELEASE, RELEASE]);
    const { status, report } = await scan();
    expectValidReport(report);
    expect([status, placed(report)]).toEqual([1, STAGED_EVERYWHERE]);
    expect(report.coverage).toMatchObject({ nodes: { inspected: 3, total: 3 }, unreported: [] });
    for (const { node, remedy } of report.findings) expect(remedy.command).toContain(`--node ${node} `);
  });

  test('the new controller takes over the Lease and the report, and goes on from there', async () => {
    await rollAgents('OnDelete');
    await lab.sh('helm upgrade bilge chart --namespace bilge --reset-then-reuse-values --set image.tag=lab');
    await rolledOut('deployment/bilge-controller');
    await lab.until(async () => (await podsOf(lab, 'controller')).length === 2);
    const replicas = await podsOf(lab, 'controller');
    expect(replicas.map(tagOf)).toEqual(['lab', 'lab']);
    expect(new Set(replicas.map(({ spec }) => spec.nodeName)).size).toBe(2);

    await plantPile(lab, 'second', 'node-3');
    await untilControllerHasDone(lab, 4);
    const [report, { holderIdentity, leaseTransitions }] = [await clusterReport(), await lease()];
    expect(replicas.map(({ metadata }) => metadata.name)).toContain(holderIdentity.split('_')[0]);
    expect(leaseTransitions).toBeGreaterThan(old.transitions);
    expect(done(report).slice(0, 2)).toEqual(done(old.cluster));
    expect(report.actionTotals).toMatchObject({ done: 4, failed: 0 });
    expect(watchedSince(report, 'pod-slots')).toBeLessThan(old.at);
  });

  test('its webhook answers under the certificate that the old one made', async () => {
    const refused = await lab.run([
      'sh',
      '-ec',
      `for n in $(seq ${CAP}); do kubectl create job x-$n --from cronjob/first; done`,
    ]);
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining('kubebilge.dev" denied the request') });
    expect(await certificate()).toEqual(old.certificate);
    await lab.kubectl('delete', 'cronjobs', '--all');
  });

  test('halfway, old and new agents share the turns and make one report', async () => {
    const agentOnFirst = ['-l', 'app.kubernetes.io/component=agent', '--field-selector', 'spec.nodeName=node-1'];
    await lab.kubectl('-n', 'bilge', 'delete', 'pods', ...agentOnFirst);
    await reclaimedEverywhere(2);
    expect(await agentTags()).toEqual({ 'node-1': 'lab', 'node-2': RELEASE, 'node-3': RELEASE });

    const { report } = await scan();
    expectValidReport(report);
    expect(placed(report)).toEqual(STAGED_EVERYWHERE);
    expect(report.coverage).toMatchObject({ nodes: { inspected: 3, total: 3 }, unreported: [] });
    expect(report.coverage.rules.filter(({ blindOn }) => blindOn)).toEqual([]);
    const idsOf = (reports: Report[]) => reports.flatMap(({ findings }) => findings.map(({ id }) => id)).sort();
    expect(idsOf([report])).toEqual(idsOf(Object.values(old.nodes)));
  });

  test('halfway, --node works through an old agent', async () => {
    const { status, report } = await lab.report('reclaim', '--node', 'node-2', '--yes', ...ANY_AGE);
    expect([status, outcomesOf(report), report.findings]).toEqual([0, ['unmount-staging done'], []]);
    expect(await mountsMatching(lab.on('node-2'), /globalmount$/)).toEqual([]);
  });

  test('in the end nothing is pending, and the agents have kept their past', async () => {
    await rollAgents('RollingUpdate');
    await rolledOut('daemonset/bilge-agent');
    await reclaimedEverywhere(3);
    const { items } = await get(lab, '-n', 'bilge', 'pods');
    const states = items.map((pod) => [tagOf(pod), pod.status.phase, pod.status.containerStatuses[0].restartCount]);
    expect(states).toEqual(Array(5).fill(['lab', 'Running', 0]));

    const reports = await nodeReports(lab);
    for (const [index, node] of NODES.entries()) {
      expect(done(reports[node])[0]).toEqual(done(old.nodes[node])[0]);
      expect(reports[node].actionTotals).toMatchObject({ done: 3, failed: 0 });
      expect(watchedSince(reports[node], 'mounts')).toBeLessThan(old.at);
      expect(await journals(node)).toContain(old.journals[index]);
    }
    const { report } = await scan();
    expect([placed(report), report.notes]).toEqual([[STAGED_EVERYWHERE[0], STAGED_EVERYWHERE[2]], []]);
  });
});
