import { expect, test } from 'vitest';
import { clusterSources } from '../../builders/sources.ts';
import { describeChart, EVERYTHING, named, render, type Manifest } from './helm.ts';

/** Such as "delete jobs", or "update leases/bilge-controller". */
function rightsOf(objects: Manifest[], role: string): string[] {
  const rules = ['ClusterRole', 'Role'].flatMap((kind) => named(objects, kind, `bilge-${role}`)?.rules ?? []);
  const rights = rules.flatMap(({ verbs, resources, nonResourceURLs, resourceNames = [undefined] }) =>
    verbs.flatMap((verb: string) =>
      (resources ?? nonResourceURLs).flatMap((resource: string) =>
        resourceNames.map((name?: string) => `${verb} ${resource}${name ? `/${name}` : ''}`),
      ),
    ),
  );
  return [...new Set<string>(rights)].sort();
}

const writesOf = (objects: Manifest[], role: string): string[] =>
  rightsOf(objects, role).filter((right) => !/^(get|list|watch) /.test(right));

test.each(clusterSources)('$name says what it asks of the API server', ({ watches, rights, ifRefused }) => {
  expect(watches ?? rights ?? ifRefused).toBeDefined();
});

describeChart("the chart's rights", () => {
  let observing: Promise<Manifest[]> | undefined;
  const byDefault = (): Promise<Manifest[]> => (observing ??= render());

  test('let an observing daemon write only what is its own', async () => {
    expect(writesOf(await byDefault(), 'agent')).toEqual([
      'create events',
      'create nodereports',
      'patch events',
      'patch nodes/status',
      'update nodereports',
    ]);
    expect(writesOf(await byDefault(), 'controller')).toEqual([
      'create clusterreports',
      'create events',
      'create leases',
      'patch events',
      'patch mutatingwebhookconfigurations/bilge',
      'patch validatingwebhookconfigurations/bilge',
      'update clusterreports/cluster',
      'update leases/bilge-controller',
      'update secrets/bilge-webhook',
    ]);
  });

  const reclaim = (rules: string[], ...allow: string[]): object => ({ reclaim: { rules, allow } });
  const turn = 'update leases/bilge-acting-0';
  test.each<[string, object, string[]]>([
    ['agent', reclaim([], 'disruptive'), []],
    ['agent', reclaim(['all'], 'disruptive'), ['create leases', turn]],
    ['agent', { relieve: { enabled: true } }, ['create leases', turn]],
    [
      'agent',
      { ...reclaim([], 'evict-pod'), relieve: { enabled: true } },
      ['create leases', 'create pods/eviction', 'patch nodes', turn],
    ],
    ['controller', reclaim([], 'disruptive'), []],
    ['controller', { trimCronJobs: true }, ['delete jobs', 'delete pods']],
    ['controller', { notices: { secret: 'hook' } }, ['update leases/bilge-notices']],
    ['controller', reclaim(['finished-jobs']), []],
    ['controller', reclaim(['finished-jobs'], 'delete-job'), []],
    ['controller', reclaim(['finished-jobs'], 'delete-pod'), ['delete pods']],
    ['controller', reclaim(['finished-jobs'], 'delete-finished-job'), ['delete jobs', 'delete pods']],
    ['controller', reclaim(['finished-jobs'], 'disruptive'), ['delete jobs', 'delete pods']],
    ['controller', reclaim(['cronjob-pileup']), ['delete jobs', 'delete pods']],
    ['controller', reclaim(['cronjob-pileup'], 'suspend-cronjob'), ['delete jobs', 'delete pods', 'patch cronjobs']],
    ['controller', reclaim(['terminated-pod-flood']), ['delete pods']],
    ['controller', reclaim(['memory-volume-oom-loop']), []],
    ['controller', reclaim(['memory-volume-oom-loop'], 'evict-pod'), ['create pods/eviction']],
    ['controller', reclaim(['leftover-cordon']), []],
    ['controller', reclaim(['leftover-cordon'], 'uncordon'), ['patch nodes']],
    ['controller', reclaim(['all']), ['delete jobs', 'delete pods']],
  ])('add for the %s with %j only %j', async (daemon, values, added) => {
    const before = writesOf(await byDefault(), daemon);
    const after = writesOf(await render({ [daemon]: values }), daemon);
    expect(after.filter((right) => !before.includes(right))).toEqual(added);
  });

  test("let the default sizeLimit look for kubebilge.dev/keep on a pod's owners", async () => {
    const objects = await render({ admission: { defaults: { memorySizeLimit: '1Gi' } } });
    expect(rightsOf(objects, 'controller')).toEqual(expect.arrayContaining(['get deployments', 'get replicasets']));
  });

  test('go with a rule or a webhook that is turned off', async () => {
    const off = { enabled: false };
    const objects = await render({
      config: { rules: { 'stranded-storage': off, 'stuck-terminating': off, 'terminated-pod-flood': off } },
      controller: reclaim(['all']),
      admission: { lintWarnings: false },
    });
    const rights = rightsOf(objects, 'controller');
    expect(rights).toContain('delete jobs');
    expect(rights.filter((right) => /volume|webhook|secret|services/.test(right))).toEqual([]);
  });

  test("never reach the kubelet's API, or a Secret or Lease of anyone else's", async () => {
    const objects = await render(EVERYTHING);
    const rights = ['agent', 'controller', 'view', 'node-access', 'uninstall'].flatMap((role) =>
      rightsOf(objects, role),
    );
    expect(rights.filter((right) => /proxy|\*|secrets|leases/.test(right))).toEqual([
      'create leases',
      'get leases/bilge-acting-0',
      'get leases/bilge-acting-1',
      'update leases/bilge-acting-0',
      'update leases/bilge-acting-1',
      'create leases',
      'get leases/bilge-cap',
      'get leases/bilge-controller',
      'get secrets/bilge-webhook',
      'update leases/bilge-cap',
      'update leases/bilge-controller',
      'update secrets/bilge-webhook',
    ]);
    expect(JSON.stringify(objects.filter(({ kind }) => kind === 'ClusterRole'))).not.toContain('leases');
    expect(objects.filter(({ kind }) => kind === 'Lease').map(({ metadata }) => metadata.name)).toEqual(
      ['acting-0', 'acting-1', 'controller', 'cap'].map((suffix) => `bilge-${suffix}`),
    );
  });

  test('for people are bound to nobody, and the one for scanning only reads', async () => {
    const objects = await byDefault();
    expect(rightsOf(objects, 'view')).toContain('list nodereports');
    expect(writesOf(objects, 'view')).toEqual([]);
    const bound = new Set(objects.flatMap(({ roleRef }) => roleRef?.name ?? []));
    expect([...bound].sort()).toEqual(['bilge-agent', 'bilge-controller', 'bilge-roster', 'bilge-uninstall']);
  });
});
