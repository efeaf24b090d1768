// Public reports of floods, rebuilt on the real API server by floods/plant.mjs, and the ledgers that need only the API.
import { expect, test } from 'vitest';
import type { Holding } from '../../src/core/account.ts';
import { describeLab, type Lab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';

const LONG = 900_000;
const SCAN = ['scan', '--scope', 'cluster', '--min-age', '0s'];

const plant = (lab: Lab, scene: string) => lab.sh(`node test/stacks/floods/plant.mjs ${scene}`);

async function findingsOf(lab: Lab, ...flags: string[]) {
  const { report } = await lab.report(...SCAN, ...flags);
  expectValidReport(report);
  return report.findings;
}

/** The API server counts its objects once a minute. */
function counted(lab: Lab, resource: string, fewest: number): Promise<void> {
  const check = `$1 == "apiserver_storage_objects{resource=\\"${resource}\\"}" { n = $2 } END { exit n < ${fewest} }`;
  return lab.until(`sleep 5; kubectl get --raw /metrics | awk '${check}'`, { timeoutMs: 300_000 });
}

describeLab('floods', (lab) => {
  const text = (words: string) => expect.stringContaining(words);
  const seen = new Set<string>();

  /** Earlier scenes stay, so each is judged by what it adds. */
  async function addedBy(scene: string, resource?: string, fewest = 0) {
    await plant(lab, scene);
    if (resource) await counted(lab, resource, fewest);
    const added = (await findingsOf(lab)).filter(({ id }) => !seen.has(id));
    for (const { id } of added) seen.add(id);
    return added;
  }

  test(
    "the kubelet's summary puts a pod's files down to it",
    async () => {
      const command = [
        'sh',
        '-c',
        'head -c 30000000 /dev/zero >/tmp/a; head -c 20000000 /dev/zero >/scratch/b; sleep 9999',
      ];
      const containers = [
        {
          name: 'app',
          image: 'localhost/busybox:1',
          command,
          volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
        },
      ];
      await lab.apply({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'writer' },
        spec: { containers, volumes: [{ name: 'scratch', emptyDir: {} }] },
      });
      const about = (bytes: number) => expect.toSatisfy((amount) => amount >= bytes && amount < bytes * 1.05);
      const accountOf = async (resource: string) =>
        (await lab.report('why', resource, '--scope', 'cluster')).report.accounts![0]!;
      const writerIn = ({ holders }: { holders: Holding[] }) =>
        holders.find(({ subject }) => subject.name === 'writer');
      await lab.until(
        `sleep 5; kubectl get --raw /api/v1/nodes/node-1/proxy/stats/summary | jq -e '.pods[0]["ephemeral-storage"].usedBytes > 5e7'`,
        { timeoutMs: 300_000 },
      );

      const disk = await accountOf('disk');
      expect(disk).toMatchObject({ node: 'node-1', name: 'nodefs', detail: text("the kubelet's summary") });
      expect(writerIn(disk)!.parts!.slice(0, 2)).toMatchObject([
        { what: 'writable layer of app', amount: about(30e6) },
        { what: 'emptyDir scratch', amount: about(20e6) },
      ]);
      expect(writerIn(await accountOf('memory'))!.amount).toBeGreaterThan(0);
    },
    LONG,
  );

  test(
    'a release is found live, from a snapshot and from a dump, and no data of it is kept',
    async () => {
      const release = [{ rule: 'owner-flood', subject: { kind: 'Release', name: 'cart' }, remedy: { risk: 'manual' } }];
      expect(await addedBy('release', 'secrets', 120)).toMatchObject(release);
      await lab.sh(
        'bilge snapshot --scope cluster /tmp/saved.json; kubectl get secrets,nodes -A -o json >/tmp/dump.json',
      );
      expect(await lab.sh('cat /tmp/saved.json')).not.toMatch(/hunter2|aHVudGVy/);
      for (const file of ['/tmp/saved.json', '/tmp/dump.json'])
        expect(await findingsOf(lab, '--from', file)).toMatchObject(release);
    },
    LONG,
  );

  test('the report says when Secrets may not be listed', async () => {
    await lab.sh(`kubectl create clusterrole metrics --verb get --non-resource-url /metrics
      for role in view metrics; do kubectl create clusterrolebinding $role --clusterrole $role --user viewer; done`);
    const { report } = await lab.report(...SCAN, '--rule', 'owner-flood', '--as', 'viewer');
    expect(report.sources).toContainEqual(expect.objectContaining({ code: 'forbidden', detail: text('secrets') }));
    const { accounts } = (await lab.report('why', 'database', '--as', 'viewer')).report;
    expect(accounts![0]!.detail).toContain('not allowed to list secrets');
  });

  async function expectReleaseInDatabase(basis: string): Promise<void> {
    await lab.sh(`echo 'rules: {object-flood: {thresholds: {databaseQuota: 1Gi}}}' >/tmp/quota.yaml`);
    const [account] = (await lab.report('why', 'database', '--config', '/tmp/quota.yaml')).report.accounts!;
    expect(account).toMatchObject({ limit: 2 ** 30, detail: text(basis) });
    const amount = expect.toSatisfy((bytes) => bytes > 0.8 * 120 * 49_000 && bytes < 1.2 * 120 * 49_000);
    const parts = [{ subject: { name: 'apps' }, parts: [{ subject: { kind: 'Release', name: 'cart' }, amount }] }];
    expect(account!.holders[0]).toMatchObject({ subject: { name: 'secrets' }, parts });
  }

  test(
    "the database's bytes are put down to it, without the API server's estimates and with them",
    async () => {
      await expectReleaseInDatabase('does not estimate sizes');
      await lab.sh(`sed 's/SizeBasedListCostEstimate=false/SizeBasedListCostEstimate=true/' -i $(systemctl show -P FragmentPath kube-apiserver)
      systemctl daemon-reload; systemctl kill -s KILL kube-apiserver; systemctl restart kube-apiserver`);
      await lab.until(
        `sleep 5; kubectl get --raw /metrics | grep -E '^apiserver_resource_size_estimate_bytes.*"secrets"} [1-9]'`,
        { timeoutMs: 300_000 },
      );
      await expectReleaseInDatabase("the API server's estimates");
    },
    LONG,
  );

  test(
    'rancher/rke2#6272: a RoleBinding with the same subject 18,000 times',
    async () => {
      expect(await addedBy('swollen')).toMatchObject([
        {
          severity: 'warning',
          subject: { kind: 'RoleBinding' },
          summary: text('18,000 entries in subjects'),
          cause: text('rke2'),
        },
      ]);
    },
    LONG,
  );

  test(
    'velero-io/velero#8593: failed maintenance Jobs',
    async () => {
      expect(await addedBy('failedJobs')).toMatchObject([
        {
          severity: 'warning',
          subject: { kind: 'Job', namespace: 'velero' },
          held: { jobs: 120 },
          remedy: { risk: 'manual' },
        },
      ]);
    },
    LONG,
  );

  test(
    "cert-manager/cert-manager#6714: one Certificate's requests",
    async () => {
      const added = await addedBy('reissued', 'certificaterequests.cert-manager.io', 1500);
      expect(added).toMatchObject([{ severity: 'warning', subject: { kind: 'Certificate' }, held: { objects: 1500 } }]);
      for (const command of added[0]!.remedy.commands!) expect(await lab.sh(command)).toContain('hostcluster-certs');
    },
    LONG,
  );

  test(
    'microsoft/retina#1132: records of pods that are gone',
    async () => {
      expect(await addedBy('records', 'retinaendpoints.retina.sh', 2230)).toMatchObject([
        { severity: 'warning', subject: { kind: 'RetinaEndpoint' }, summary: text('retina-operator') },
      ]);
    },
    LONG,
  );

  test(
    'kubernetes/kubernetes#17342: the namespaces of tests',
    async () => {
      expect(await addedBy('testNamespaces', 'namespaces', 700)).toMatchObject([
        { severity: 'warning', subject: { kind: 'Namespace', name: 'e2e-tests-*' }, held: { objects: 700 } },
      ]);
    },
    LONG,
  );

  test(
    "a big Service's slices and many short histories are no flood",
    async () => {
      expect(await addedBy('healthy', 'secrets', 1220)).toEqual([]);
    },
    LONG,
  );
});
