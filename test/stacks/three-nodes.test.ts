// What one node cannot show. The tests tell one story, in which two of the nodes are lost in the end.
import { beforeAll, describe, expect, test } from 'vitest';
import { ANY_AGE, mountsMatching, outcomesOf } from '../e2e/node-state.ts';
import {
  done,
  get,
  hastenNodeMonitor,
  nodeReports,
  NODES,
  ORPHAN_VOLUME,
  placed,
  plantPile,
  podsOf,
  untilControllerHasDone,
  untilLost,
  untilPublished,
} from './several-nodes.ts';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { NOT_DUE } from '../lab/schedule.mjs';
import { expectValidReport } from '../schema.ts';

const PAUSE_SECONDS = 12;
const CAP = 5;
const DRIVER = 'disk.example';
const STAGED = /globalmount$/;
const offFirstNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'NotIn', values: ['node-1'] }] };
const VALUES = {
  agent: { interval: '6s', reclaim: { rules: ['terminated-pod-volume'], pause: `${PAUSE_SECONDS}s` } },
  controller: {
    interval: '5s',
    reclaim: { rules: ['cronjob-pileup'] },
    // node-1 runs the control plane, and cannot be the one that is lost.
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [offFirstNode] } },
    },
  },
  admission: { timeoutSeconds: 30, cronJobCap: { enabled: true, limit: CAP } },
};

describeLab('three nodes', { nodes: 3 }, (lab) => {
  const scan = (...flags: string[]) => lab.report('scan', '--scope', 'cluster', ...flags);
  const scanNodes = () => scan('--rule', 'terminated-pod-volume');
  const clusterReport = async () => (await get(lab, 'clusterreport', 'cluster')).report;
  const lease = async () => (await get(lab, '-n', 'bilge', 'lease', 'bilge-controller')).spec;
  const jobsOf = async (name: string) =>
    (await get(lab, 'jobs')).items.map(({ metadata }) => metadata.name).filter((each) => each.startsWith(`${name}-`));
  const logOf = async (pod: string) =>
    (await lab.kubectl('-n', 'bilge', 'logs', pod))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const stepsOf = async (pod: string) =>
    (await logOf(pod)).filter(({ msg }) => msg === 'step').map(({ target, outcome }) => `${target} ${outcome}`);
  const deletionsOf = (pile: string[]) => pile.slice(0, 2).map((name) => `Job default/${name} done`);
  const pod = (name: string, node: string, volume: object, more = {}) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: {
      nodeName: node,
      terminationGracePeriodSeconds: 1,
      containers: [{ name, image: 'localhost/busybox:1', volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
      volumes: [{ name: 'data', ...volume }],
      ...more,
    },
  });

  /** The controller's two replicas. */
  let leader: { pod: string; node: string };
  let standby: typeof leader;

  beforeAll(async () => {
    await Promise.all([loadImage(lab), hastenNodeMonitor(lab)]);
    await installChart(lab, VALUES);
    await untilPublished(lab, NODES);
  });

  describe('the fleet', () => {
    test('gives no finding while it is healthy', async () => {
      const { status, report } = await scan();
      expect([status, report.findings, report.notes]).toEqual([0, [], []]);
      expect(report.coverage).toMatchObject({ nodes: { inspected: 3, total: 3 }, unreported: [] });
    });

    test('has each leak put down to its own node, even one with the same path on two', async () => {
      await Promise.all([
        lab.fault('deleted-open'),
        lab.on('node-2').fault('orphan-staging'),
        lab.on('node-3').fault('orphan-staging', 'orphan-dir'),
      ]);
      const planted = [
        'node-1 deleted-open-files',
        'node-2 orphaned-staging-mount',
        'node-3 orphaned-pod-dir',
        'node-3 orphaned-staging-mount',
      ];
      await lab.until(async () => Object.values(await nodeReports(lab)).flatMap(placed).length >= planted.length);
      // On a node, its own reading stands in place of its agent's.
      for (const { report } of [await scan(), await lab.on('node-2').report('scan', ...ANY_AGE)]) {
        expectValidReport(report);
        expect(placed(report)).toEqual(planted);
        expect(new Set(report.findings.map(({ id }) => id)).size).toBe(planted.length);
        expect(report.coverage.nodes).toEqual({ inspected: 3, total: 3 });
      }
    });

    test("has commands that reclaim one node's leak, and no other's", async () => {
      const { id, remedy } = (await scan()).report.findings.find(({ node }) => node === 'node-2')!;
      const elsewhere = await lab.report('reclaim', '--node', 'node-3', '--finding', id, '--yes', ...ANY_AGE);
      expect([elsewhere.status, elsewhere.report.actions]).toEqual([2, []]);

      const report = JSON.parse(await lab.sh(`${remedy.command} -o json`));
      expect([report.coverage.node, outcomesOf(report)]).toEqual(['node-2', ['unmount-staging done']]);
      expect(await mountsMatching(lab.on('node-2'), STAGED)).toEqual([]);
      expect(await mountsMatching(lab.on('node-3'), STAGED)).toHaveLength(1);
      expect(await lab.on('node-2').sh(`cat /var/precious/staged/data ${report.journal}`)).toMatch(/^staged\n.*before/);

      await lab.report('reclaim', '--node', 'node-3', '--yes', ...ANY_AGE);
      await lab.sh('systemctl stop log-shipper');
      await untilPublished(lab, NODES, ({ findings }) => findings.length === 0);
    });

    test('takes turns when every node has a leak', async () => {
      await Promise.all(NODES.map((node) => lab.on(node).fault('tmpfs-orphan')));
      await untilPublished(lab, NODES, (report) => done(report).length > 0);
      const steps = Object.values(await nodeReports(lab)).map(done);
      expect(steps).toMatchObject(NODES.map((node) => [{ node, action: 'unmount' }]));
      for (const node of NODES) expect(await mountsMatching(lab.on(node), ORPHAN_VOLUME)).toEqual([]);

      const spells = await Promise.all(
        NODES.map(async (node) => {
          const entries = (await lab.on(node).sh('cat /var/lib/bilge/journal-*')).trim().split('\n');
          const own = entries.filter((line) => line.includes('terminated-pod-volume'));
          return own.map((line) => Date.parse(JSON.parse(line).time));
        }),
      );
      const [first, second, third] = spells.sort((a, b) => a[0] - b[0]);
      expect(second[0] - first.at(-1)!).toBeGreaterThanOrEqual(PAUSE_SECONDS * 1000);
      expect(third[0] - second.at(-1)!).toBeGreaterThanOrEqual(PAUSE_SECONDS * 1000);
    });
  });

  describe('two controllers', () => {
    test('run on different nodes, and only the leader acts, once', async () => {
      const { holderIdentity } = await lease();
      const replicas = (await podsOf(lab, 'controller')).map(({ metadata, spec }) => ({
        pod: metadata.name,
        node: spec.nodeName,
      }));
      expect(replicas.map(({ node }) => node).sort()).toEqual(['node-2', 'node-3']);
      leader = replicas.find(({ pod }) => holderIdentity.startsWith(pod));
      standby = replicas.find((each) => each !== leader);

      const pile = await plantPile(lab, 'first', 'node-1');
      await untilControllerHasDone(lab, 2);
      expect((await stepsOf(leader.pod)).sort()).toEqual(deletionsOf(pile));
      expect((await logOf(standby.pod)).filter(({ msg }) => ['leading', 'step'].includes(msg))).toEqual([]);
    });

    test('admit no more of a burst than the cap', async () => {
      await lab.sh(`kubectl create cronjob burst --image localhost/busybox:1 --schedule '${NOT_DUE}'
        kubectl patch cronjob burst -p '{"spec": {"jobTemplate": {"spec": {"suspend": true}}}}'
        seq ${2 * CAP} | xargs -P 0 -I % kubectl create job burst-% --from cronjob/burst || true`);
      expect(await jobsOf('burst')).toHaveLength(CAP);
      await lab.kubectl('delete', 'cronjob', 'burst');
    });
  });

  describe("the leader's node, when it loses power", () => {
    let stuck: string[];
    let before: { leaseTransitions: number; actions: object[] };
    const attachment = async () => (await get(lab, 'volumeattachments')).items[0];
    const stranded = async () => (await scan('--rule', 'stranded-storage', ...ANY_AGE)).report.findings;
    /** No external-attacher runs here, so the test writes what that would: a finalizer, and the attachment's status. */
    const asAttacher = async (patch: object, ...flags: string[]) => {
      const { name } = (await attachment()).metadata;
      await lab.kubectl('patch', 'volumeattachment', name, '--type', 'merge', '-p', JSON.stringify(patch), ...flags);
    };

    beforeAll(async () => {
      const claim = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
      const tolerations = [
        { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 0 },
      ];
      await lab.apply([
        {
          apiVersion: 'v1',
          kind: 'PersistentVolume',
          metadata: { name: 'disk' },
          spec: { ...claim, capacity: { storage: '5Gi' }, csi: { driver: DRIVER, volumeHandle: 'disk-1' } },
        },
        {
          apiVersion: 'v1',
          kind: 'PersistentVolumeClaim',
          metadata: { name: 'disk' },
          spec: { ...claim, volumeName: 'disk', resources: { requests: { storage: '5Gi' } } },
        },
        pod('database', leader.node, { persistentVolumeClaim: { claimName: 'disk' } }, { tolerations }),
        pod('web', leader.node, { emptyDir: {} }, { tolerations }),
        pod('cache', standby.node, { emptyDir: { medium: 'Memory' } }),
      ]);
      stuck = await plantPile(lab, 'stuck', leader.node, { 'kubebilge.dev/keep': 'true' });
      await lab.until(attachment);
      await asAttacher({ metadata: { finalizers: ['external-attacher/disk-example'] } });
      await asAttacher({ status: { attached: true } }, '--subresource', 'status');
      await lab.until(`kubectl get node ${leader.node} -o json | jq -e '.status | .volumesAttached and .volumesInUse'
        (($(kubectl get pods | grep -c '^stuck-.*ErrImageNeverPull') == 3))
        kubectl wait pod/web pod/cache --for condition=Ready --timeout 1s`);
      before = { ...(await lease()), actions: done(await clusterReport()) };
      expect((await scanNodes()).status).toBe(0);

      await lab.on(leader.node).powerOff();
      await untilLost(lab, leader.node);
    });

    test('is not called clean, and --node says why it cannot get in', async () => {
      const { status, report } = await scanNodes();
      expect([status, report.verdict?.status]).toEqual([2, 'unknown']);
      expect(report.coverage).toMatchObject({
        nodes: { inspected: 2, total: 3 },
        unreported: [{ node: leader.node, status: 'stale' }],
      });
      expect(await lab.bilge('reclaim', '--yes', '--node', leader.node)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining('kubelet has stopped reporting'),
      });
    });

    test('leaves the lead to the other replica, which spares the runs that may be at work there', async () => {
      await lab.until(async () => (await lease()).holderIdentity.startsWith(standby.pod));
      expect((await lease()).leaseTransitions).toBe(before.leaseTransitions + 1);

      await lab.kubectl('annotate', 'cronjob', 'stuck', 'kubebilge.dev/keep-');
      const { report } = await lab.report('reclaim', '--rule', 'cronjob-pileup', '--yes', ...ANY_AGE);
      expect(done(report)).toEqual([]);
      expect(JSON.stringify(report.findings)).toContain(`node ${leader.node} is not Ready`);

      const pile = await plantPile(lab, 'second', 'node-1');
      await untilControllerHasDone(lab, 4);
      expect((await stepsOf(standby.pod)).sort()).toEqual(deletionsOf(pile));
      expect(done(await clusterReport()).slice(0, 2)).toEqual(before.actions);
      expect(await jobsOf('stuck')).toEqual(stuck);
    });

    test('is blamed for its pods that stay Terminating, while its volume is not yet stranded', async () => {
      await lab.sh(`echo 'rules: {stuck-terminating: {thresholds: {overdue: 1s}}}' >/tmp/eager.yaml`);
      const findings = async () =>
        (await scan('--rule', 'stuck-terminating', '--config', '/tmp/eager.yaml', ...ANY_AGE)).report.findings;
      await lab.until(
        async () =>
          (await findings())[0]?.evidence.filter((line) => /default\/(web|database) /.test(line)).length === 2,
      );
      expect(await findings()).toMatchObject([
        {
          subject: { kind: 'Node', name: leader.node },
          cause: expect.stringContaining('is not Ready'),
          remedy: { risk: 'manual', summary: expect.stringContaining('known to be powered off') },
        },
      ]);
      expect(await stranded()).toEqual([]);
    });

    test('takes its report along when it is deleted, and strands its volume', async () => {
      await lab.kubectl('delete', 'node', leader.node);
      const left = NODES.filter((node) => node !== leader.node);
      await untilPublished(lab, left);
      const { status, report } = await scanNodes();
      expect([status, report.coverage.nodes]).toEqual([0, { inspected: 2, total: 2 }]);

      const [finding] = await stranded();
      expect(finding).toMatchObject({
        subject: { kind: 'Node', name: leader.node },
        held: { attachments: 1, storageBytes: 5 * 2 ** 30 },
        cause: expect.stringContaining(`kube-controller-manager has not asked ${DRIVER}`),
        remedy: { risk: 'manual', summary: expect.not.stringContaining('attacher') },
      });
      expect(await lab.sh(finding.remedy.commands![0])).toContain(leader.node);
    });

    test('has the attacher blamed only once it was asked, and is forgotten when that has done its work', async () => {
      // The controller manager does this after 6 minutes, which no flag shortens.
      await lab.kubectl('delete', 'volumeattachments', '--all', '--wait=false');
      await asAttacher({ status: { detachError: { message: 'no such instance' } } }, '--subresource', 'status');
      expect(await stranded()).toMatchObject([
        {
          cause: `${DRIVER} has not detached them: no such instance`,
          remedy: { risk: 'manual', summary: expect.stringContaining("the driver's attacher") },
        },
      ]);
      await asAttacher({ metadata: { finalizers: null } });
      expect(await stranded()).toEqual([]);
      expect(await jobsOf('stuck')).toEqual(stuck);
    });
  });

  describe('a node that runs on', () => {
    test('has a report again soon after it registers anew', async () => {
      await lab.kubectl('delete', 'node', standby.node);
      await lab.on(standby.node).sh('systemctl restart kubelet');
      await lab.until(async () => {
        const [node, report] = (await get(lab, `node/${standby.node}`, `nodereport/${standby.node}`)).items;
        return report.metadata.ownerReferences[0].uid === node.metadata.uid;
      });
    });

    test('stays inspected without its kubelet, since its agent is still heard from', async () => {
      await lab.on(standby.node).sh('systemctl stop kubelet');
      await untilLost(lab, standby.node);
      await lab.until(async () => {
        const { conditions } = (await get(lab, 'node', standby.node)).status;
        const [ready, own] = ['Ready', 'LeaksFound'].map((name) => conditions.find(({ type }) => type === name));
        return own.lastHeartbeatTime >= ready.lastTransitionTime;
      });
      expect((await scan()).report.coverage.unreported).toEqual([]);
    });

    test("keeps a running pod's volume after the cluster has forgotten both", async () => {
      const node = lab.on(standby.node);
      const { uid } = (await get(lab, 'pod', 'cache')).metadata;
      const file = `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~empty-dir/data/file`;
      await node.sh(`echo precious >${file}`);
      const state = () => node.sh(`cat ${file}; ctr -n k8s.io tasks list | sort; grep /pods/ /proc/self/mountinfo`);
      const untouched = await state();
      await lab.kubectl('delete', 'node', standby.node);
      await lab.kubectl('wait', 'pod/cache', '--for', 'delete', '--timeout', '240s');

      const { report } = await node.report('reclaim', '--scope', 'node', '--yes', ...ANY_AGE);
      expect(done(report)).toEqual([]);
      expect(await state()).toBe(untouched);
    });
  });
});
