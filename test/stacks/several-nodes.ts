// What the suites with several nodes share.
import type { Report } from '../../src/core/report.ts';
import type { Lab } from '../lab/harness.ts';

export const NODES = ['node-1', 'node-2', 'node-3'];
export const ORPHAN_VOLUME = /empty-dir\/cache$/;

export async function get(lab: Lab, ...args: string[]) {
  return JSON.parse(await lab.kubectl('get', ...args, '-o', 'json'));
}

export async function podsOf(lab: Lab, component: 'agent' | 'controller') {
  return (await get(lab, '-n', 'bilge', 'pods', '-l', `app.kubernetes.io/component=${component}`)).items;
}

/** What each agent has published, by node. */
export async function nodeReports(lab: Lab): Promise<Record<string, Report>> {
  const { items } = await get(lab, 'nodereports');
  return Object.fromEntries(items.map(({ metadata, report }) => [metadata.name, report]));
}

/** Waits until the agents of just these nodes have published, and each report passes `holds`. */
export function untilPublished(lab: Lab, nodes: string[], holds: (report: Report) => unknown = () => true) {
  return lab.until(
    async () => {
      const reports = await nodeReports(lab);
      return String(Object.keys(reports)) === String(nodes) && Object.values(reports).every(holds);
    },
    { timeoutMs: 240_000 },
  );
}

/** Waits until the controller has reported that many steps as done, and returns its report. */
export async function untilControllerHasDone(lab: Lab, count: number): Promise<Report> {
  const report = async () => (await get(lab, 'clusterreport', 'cluster')).report;
  await lab.until(async () => done(await report()).length >= count, { timeoutMs: 400_000 });
  return report();
}

export function placed({ findings }: Report): string[] {
  return findings.map(({ node, rule }) => `${node} ${rule}`).sort();
}

export function done({ actions }: Report) {
  return actions.filter(({ outcome }) => outcome === 'done');
}

/** Halves the wait for a lost node. A kubelet renews its Lease every 10 s, so less would lose a busy one too. */
export async function hastenNodeMonitor(lab: Lab): Promise<void> {
  await lab.sh(`sed -i 's/^ExecStart=.*/& --node-monitor-grace-period 25s --node-monitor-period 2s/' \
      /etc/systemd/system/kube-controller-manager.service
    systemctl daemon-reload; systemctl restart kube-controller-manager`);
}

export async function untilLost(lab: Lab, node: string): Promise<void> {
  await lab.kubectl('wait', `node/${node}`, '--for', 'condition=Ready=Unknown', '--timeout', '240s');
}

/** A CronJob with three runs that are stuck on their image. Reclaiming deletes the first two of the names returned. */
export async function plantPile(lab: Lab, name: string, node: string, annotations = {}): Promise<string[]> {
  const spec = {
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 1,
    nodeSelector: { 'kubernetes.io/hostname': node },
    containers: [{ name, image: 'localhost/absent:1', imagePullPolicy: 'Never' }],
  };
  await lab.apply({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name, annotations },
    spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: { template: { spec } } } },
  });
  const job = JSON.parse(
    await lab.kubectl('create', 'job', 'x', '--from', `cronjob/${name}`, '--dry-run=client', '-o', 'json'),
  );
  const minute = Math.floor(Date.now() / 60_000);
  const names = [3, 2, 1].map((age) => `${name}-${minute - age}`);
  await lab.apply(names.map((name) => ({ ...job, metadata: { ...job.metadata, name, annotations: {} } })));
  return names;
}
