import { describe, expect, test, vi } from 'vitest';
import { assessSaved } from '../../../../src/commands/saved/assess.ts';
import { heldOf } from '../../../../src/engine/forecast/limits.ts';
import { patternOf } from '../../../../src/evidence/objects/names.ts';
import { pruningOf } from '../../../../src/evidence/objects/pruning.ts';
import { objectFlood, ownerFlood } from '../../../../src/leaks/object-flood/index.ts';
import { ago, MemoryCluster, node, object, ownedBy, type Body } from '../../../builders/cluster.ts';
import { list } from '../../../builders/dump.ts';
import { hashOf, helmHistory, managedBy, many, metricLines, replicaSetsOf } from '../../../builders/made.ts';
import { scratchFile } from '../../scratch-folder.ts';

const clusterOf = (...objects: (Body | Body[])[]) => new MemoryCluster(node('node-1'), ...objects);
const findingsIn = async (...objects: (Body | Body[])[]) => (await clusterOf(...objects).scan(ownerFlood)).findings;
const times = (count: number, make: (index: number) => Body[]) =>
  Array.from({ length: count }, (_, at) => make(at)).flat();
const pods = (count: number, namespace = 'default') =>
  many(count, 'v1/Pod', (at) => ({ name: `web-${at}`, namespace }));
const hashed = (count: number, type: string, metadata = {}) =>
  many(count, type, (at) => ({ name: `token-${hashOf(at)}`, ...managedBy('minter'), ...metadata }));
const deployment = (changes) => ({ ...object('Deployment', 'shop', changes), apiVersion: 'apps/v1' });
const counting = (cluster: MemoryCluster, counts: Record<string, number>) =>
  Object.assign(cluster, { lines: async () => metricLines('apiserver_resource_objects', counts) });
const APPLIED = { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":{"key":"hunter2"}}' } };

test.each([
  ['build-x7k2p', 'build-*', true],
  ['run-0b9e4c52-6f0e-4d1c-beef-3c8f5a7d2e10-driver', 'run-*-driver', true],
  ['backup-20260301120000', 'backup-*', true],
  ['tenant17', 'tenant*', false],
  ['ip-10-0-1-245678', 'ip-*', false],
  ['kube-root-ca.crt', 'kube-root-ca.crt', false],
])('%s is one of %s', (name, pattern, isGenerated) => {
  expect(patternOf(name)).toEqual({ pattern, isGenerated });
});

test.each([
  ['ReplicaSet', 'set spec.revisionHistoryLimit'],
  ['Secret', undefined],
])("a Deployment's %ss are bounded by: %s", (kind, setting) => {
  const owner = { apiVersion: 'apps/v1', kind: 'Deployment' };
  expect(pruningOf([owner, { apiVersion: 'v1', kind }], {})?.setting).toBe(setting);
});

describe('revisions', () => {
  test.each([
    [{ spec: { revisionHistoryLimit: 10 }, status: { collisionCount: 600 } }, 'mutating webhook'],
    [{ spec: { revisionHistoryLimit: 10 } }, 'only when a rollout completes'],
    [{ spec: { revisionHistoryLimit: 2147483647 } }, 'revisionHistoryLimit is 2,147,483,647'],
  ])("are put down to what a Deployment's own state shows: %j", async (changes, cause) => {
    expect(await findingsIn(deployment(changes), replicaSetsOf('shop', 600))).toMatchObject([
      {
        severity: 'warning',
        subject: { kind: 'Deployment', namespace: 'default', name: 'shop' },
        cause: expect.stringContaining(cause),
        held: { objects: 600 },
        remedy: { steps: [] },
      },
    ]);
  });

  test("of a release are pruned Helm's way, and nothing of their annotations is kept", async () => {
    const cluster = clusterOf(helmHistory('cart', 110, APPLIED), helmHistory('web', 10));
    const { findings, snapshot } = await cluster.scan(ownerFlood);
    const remedy = { steps: [], summary: expect.stringContaining('--history-max') };
    expect(findings).toMatchObject([{ severity: 'info', subject: { kind: 'Release', name: 'cart' }, remedy }]);
    expect(JSON.stringify(snapshot)).not.toContain('hunter2');
  });

  test('of a kind that bilge has never heard of', async () => {
    const plans = many(120, 'acme.test/v1/Plan', (at) => ({
      name: `site-${String(at).padStart(5, '0')}`,
      labels: { 'acme.test/generation': String(at) },
      ...ownedBy('Site', 'site', 'acme.test/v1'),
    }));
    const [{ prevention, remedy }] = await findingsIn(plans);
    expect(prevention).toMatch(/controller of Site .* count\/plans.acme.test/);
    expect(remedy.commands![0]).toBe('kubectl --context prod -n default describe site.acme.test site');
  });

  test('of many makers share a finding past the five largest, which an excluded one is not among', async () => {
    const cluster = clusterOf(times(9, (at) => helmHistory(`app${at}`, 120 - at)));
    const { findings, excluded } = await cluster.scan(ownerFlood, { exclude: [{ name: 'app0' }] });
    expect(findings.map(({ subject }) => subject.name)).toEqual(['*', 'app1', 'app2', 'app3', 'app4', 'app5']);
    expect([findings[0]!.held.objects, excluded.length]).toEqual([114 + 113 + 112, 1]);
  });

  test('that are few for each release and many in all', async () => {
    const releases = times(20, (at) => helmHistory('app', 60, { namespace: `team-${at}` }));
    expect(await findingsIn(releases)).toMatchObject([
      { subject: { kind: 'Secret', name: '*' }, held: { objects: 1200 } },
    ]);
  });
});

describe('other objects', () => {
  test('of one owner are one finding, whatever their kinds', async () => {
    const owned = ownedBy('Certificate', 'web', 'cert-manager.io/v1');
    const requests = many(1200, 'cert-manager.io/v1/CertificateRequest', (at) => ({ name: `web-${at}`, ...owned }));
    expect(await findingsIn(requests, hashed(1000, 'v1/Secret', owned))).toMatchObject([
      {
        severity: 'warning',
        subject: { name: 'web' },
        held: { objects: 2200 },
        prevention: 'set spec.revisionHistoryLimit',
      },
    ]);
  });

  test.each([
    [0.5, true],
    [60, false],
  ])('made every %d minutes are put down to a loop: %s', async (minutes, isLoop) => {
    const owned = ownedBy('Site', 'web', 'acme.test/v1');
    const made = many(1000, 'v1/Secret', (at) => ({
      name: `web-${at}`,
      creationTimestamp: ago(at * minutes),
      ...owned,
    }));
    expect((await findingsIn(made))[0]!.cause.includes('looping')).toBe(isLoop);
  });

  test('with no owner go by field manager, labels and name, however many pods are elsewhere', async () => {
    const [finding] = await findingsIn(hashed(1000, 'v1/Secret', { labels: { app: 'mint' } }), pods(900, 'other'));
    expect(finding).toMatchObject({ severity: 'warning', subject: { kind: 'Secret', name: 'token-*' } });
    expect(finding!.evidence).toEqual(
      expect.arrayContaining(['written by the field manager minter', 'labelled app=mint']),
    );
  });

  test('are found when they are spread over namespaces, or have none', async () => {
    const spread = times(20, (at) => hashed(50, 'v1/Secret', { namespace: `team-${at}` }));
    const findings = await findingsIn(spread, hashed(1000, 'acme.test/v1/Ticket', { namespace: undefined }));
    expect(findings.map(({ subject }) => subject)).toEqual([
      { kind: 'Secret', name: '*' },
      { kind: 'Ticket', name: 'token-*' },
    ]);
  });

  test.each([
    [() => hashed(1000, 'v1/PersistentVolumeClaim'), "its volume's data"],
    [() => hashed(1000, 'v1/Namespace', { namespace: undefined }), "its volumes' data"],
    [() => hashed(1000, 'a.io/v1/VolumeSnapshot'), 'the copy of the data'],
    [() => hashed(1000, 'tekton.dev/v1/PipelineRun'), 'the claims that they own'],
  ])('are not advised away without what is lost with them: %#', async (make, loss) => {
    expect((await findingsIn(make()))[0]!.remedy.summary).toContain(loss);
  });

  test('that are merely numbered may be an inventory', async () => {
    const numbered = many(1000, 'v1/ConfigMap', (at) => ({ name: `tenant-${at}` }));
    expect(await findingsIn(numbered)).toMatchObject([{ severity: 'info' }]);
  });
});

test.each<[string, () => Body[]]>([
  ['many Deployments with ten revisions', () => times(200, (at) => replicaSetsOf(`web${at}`, 11))],
  ['many releases with ten', () => times(200, (at) => helmHistory(`app${at}`, 10))],
  [
    "a big Service's slices",
    () => [...pods(2000), ...hashed(1500, 'discovery.k8s.io/v1/EndpointSlice', ownedBy('Service', 'web', 'v1'))],
  ],
  ['a Lease a node', () => [...hashed(1100, 'v1/Node', { namespace: undefined }), ...hashed(1100, 'a.io/v1/Lease')]],
  ['a claim a pod', () => [...pods(1000), ...hashed(1000, 'v1/PersistentVolumeClaim')]],
  [
    "a month of each volume's snapshots",
    () => [...hashed(40, 'v1/PersistentVolume', { namespace: undefined }), ...hashed(1200, 'a.io/v1/VolumeSnapshot')],
  ],
  [
    'a report for each owner',
    () => many(1500, 'a.io/v1/Report', (at) => ({ name: hashOf(at), ...ownedBy('Role', `r${at}`) })),
  ],
  ['a declared inventory', () => many(1500, 'v1/ConfigMap', (at) => ({ name: `tenant-${at}`, ...APPLIED }))],
  ['Events', () => hashed(3000, 'v1/Event')],
  ["a CronJob's Jobs", () => hashed(1500, 'batch/v1/Job', ownedBy('CronJob', 'hello'))],
  ['objects that are being deleted', () => hashed(1500, 'v1/Secret', { deletionTimestamp: ago(60) })],
  ['a burst of a minute ago', () => hashed(1500, 'v1/Secret', { creationTimestamp: ago(1) })],
])('is quiet about %s', async (_, objects) => {
  expect(await findingsIn(objects())).toEqual([]);
});

test.each([
  [150, 150, 1],
  [400, 150, 0],
  [120, 99, 0],
])('%i generated namespaces, of which %i have Pending pods, are %i findings', async (count, stalled, expected) => {
  const namespaces = hashed(count, 'v1/Namespace', { namespace: undefined });
  const waiting = namespaces.slice(0, stalled).flatMap(({ metadata }) => pods(1, metadata.name));
  const findings = await findingsIn(
    namespaces,
    waiting,
    times(150, (at) => pods(1, `team-${at}`)),
  );
  expect(findings.map(({ subject }) => subject)).toEqual(Array(expected).fill({ kind: 'Namespace', name: 'token-*' }));
});

describe('reading', () => {
  test('lists only kinds whose count allows a flood, and asks nothing more of a healthy cluster', async () => {
    const cluster = counting(clusterOf(helmHistory('a', 9), replicaSetsOf('web', 9)), {
      nodes: 1,
      secrets: 99,
      'replicasets.apps': 100,
    });
    const fold = vi.spyOn(cluster, 'fold');
    await cluster.scan(ownerFlood);
    expect(fold.mock.calls).toMatchObject([{ 0: '/apis/apps/v1/replicasets', 1: { metadataOnly: true } }]);
  });

  test.each(['secrets', 'nodes'])('says when it may not list %s, and does not guess', async (plural) => {
    const cluster = Object.assign(clusterOf(hashed(1000, 'v1/Secret')), { forbidden: [plural] });
    const { findings, snapshot } = await cluster.scan(ownerFlood);
    expect(findings).toEqual([]);
    expect(snapshot.sources).toContainEqual(
      expect.objectContaining({ code: 'forbidden', detail: expect.stringContaining(plural) }),
    );
  });

  test('works within one namespace', async () => {
    const cluster = clusterOf(hashed(1000, 'v1/Secret'), helmHistory('cart', 200, { namespace: 'other' }));
    expect((await cluster.scan(ownerFlood, { namespace: 'default' })).findings).toMatchObject([
      { subject: { name: 'token-*' } },
    ]);
  });

  test('samples a kind that is too large to list, and names its maker for the total too', async () => {
    const cluster = counting(clusterOf(hashed(10_001, 'v1/Secret')), { nodes: 1, pods: 0, secrets: 500_000 });
    expect((await cluster.scan(ownerFlood)).findings[0]!.summary).toMatch(/^At least 10,000 secrets/);
    expect((await cluster.scan(objectFlood)).findings[0]!.evidence[1]).toContain('the field manager minter');
  });

  test('takes any kind from a dump', async () => {
    const policies = hashed(1000, 'acme.test/v1/Policy');
    const typed = [node('node-1'), object('Pod', 'web', { spec: { containers: [] } })].map((body) => ({
      ...body,
      apiVersion: 'v1',
    }));
    const file = scratchFile('dump', JSON.stringify(list([...typed, ...policies, ...helmHistory('cart', 110)])));
    const { assessment } = await assessSaved([file], { output: 'json', rule: ['owner-flood'], minAge: 0 });
    expect(assessment.findings.map(({ summary }) => summary)).toEqual([
      '1,000 policies.acme.test have piled up, made by the field manager minter, as default/token-*.',
      '110 secrets are kept as revisions, made by release default/cart.',
    ]);
  });
});

test('holds its share of the database, for the forecast', async () => {
  const cluster = counting(clusterOf(helmHistory('cart', 150)), { nodes: 50, secrets: 150 });
  const { findings, snapshot } = await cluster.scan(ownerFlood);
  expect(heldOf(findings[0]!, { name: 'database-bytes', used: 4000, limit: 9000 }, snapshot)).toBe(3000);
});

describe('records', () => {
  const REPORT = 'scan.test/v1/Report';
  const nameOf = (at: number) => `app${at}-6d4cf56db6`;
  const uidOf = (at: number) => `0b9e4c52-6f0e-4d1c-beef-${String(at).padStart(12, '0')}`;
  const workloads = (count: number, metadata = {}) =>
    many(count, 'apps/v1/ReplicaSet', (at) => ({ name: nameOf(at), uid: uidOf(at), ...metadata }));
  const reports = (count: number, make: (at: number) => object) =>
    many(count, REPORT, (at) => ({ name: hashOf(at), namespace: 'scanner', ...managedBy('scanner'), ...make(at) }));
  const leases = (minutes: number) =>
    hashed(1000, 'coordination.k8s.io/v1/Lease', { managedFields: [{ time: ago(minutes) }] });
  const WAYS: [string, (at: number) => object][] = [
    ['name in their own', (at) => ({ name: `replicaset-${nameOf(at % 600)}-${hashOf(at)}` })],
    ['UID in their own name', (at) => ({ name: `${uidOf(at % 600)}.${hashOf(at)}` })],
    ['name in a label', (at) => ({ labels: { 'scan.test/target': nameOf(at % 600) } })],
  ];

  test.each(WAYS)("that have a workload's %s are a flood only once the workloads have gone", async (_, make) => {
    expect(await findingsIn(workloads(600), reports(1200, make))).toEqual([]);
    expect(await findingsIn(workloads(100), reports(1200, make))).toMatchObject([{ held: { objects: 1000 } }]);
  });

  test('hide no flood of their kind, nor many for each workload', async () => {
    const leaked = hashed(1000, REPORT);
    expect(await findingsIn(workloads(600), reports(1200, WAYS[0][1]), leaked)).toMatchObject([
      { subject: { name: 'token-*' }, held: { objects: 1000 } },
    ]);
    const repeated = reports(1500, (at) => ({ labels: { target: nameOf(at % 50) } }));
    expect(await findingsIn(workloads(600), repeated)).toMatchObject([{ held: { objects: 1250 } }]);
  });

  test('are not those that own what they name, nor workloads, nor revisions', async () => {
    const owned = workloads(600, ownedBy('Report', 'a', 'scan.test/v1'));
    const kindsIn = async (...objects) => (await findingsIn(...objects)).map(({ held }) => held.objects);
    expect(await kindsIn(owned, reports(1200, WAYS[0][1]))).toContain(1200);
    expect(await kindsIn(hashed(1000, 'apps/v1/Deployment'), hashed(1000, 'v1/Service'))).toEqual([1000, 1000]);
    const secrets = many(1200, 'v1/Secret', WAYS[0][1]);
    expect(await kindsIn(workloads(600), deployment({}), secrets, helmHistory('shop', 102))).toEqual([102]);
  });

  test('are no flood by their total either', async () => {
    const owner = (at: number) => ({ ownerReferences: [{ kind: 'ReplicaSet', name: nameOf(at), uid: uidOf(at) }] });
    const scan = async (live: number) => {
      const cluster = clusterOf(
        workloads(live),
        reports(10_000, (at) => owner(at % 2500)),
      );
      return (await counting(cluster, { nodes: 1, pods: 10, 'reports.scan.test': 10_000 }).scan(objectFlood)).findings;
    };
    expect([await scan(2500), await scan(0)]).toMatchObject([[], [{ held: { objects: 10_000 } }]]);
  });

  test('Leases are in use for as long as they are renewed', async () => {
    expect([await findingsIn(leases(1)), await findingsIn(leases(60))]).toMatchObject([
      [],
      [{ held: { objects: 1000 } }],
    ]);
  });
});
