import { beforeAll, describe, expect, test } from 'vitest';
import type { Lab } from '../../lab/harness.ts';
import { healthyState, MiB, mountsMatching, outcomesOf, plantOrphan } from '../node-state.ts';
import type { Fault } from './proxy.script.ts';
import { deletesOf, jobsIn, plantPiles, through, unreadIn, type Seen } from './scene.ts';

const RECHECK = 'list (cron)?jobs';
const DELETE = 'delete jobs';
const STOPPED = /has stopped answering/;
const saying = (words: RegExp): unknown => expect.stringMatching(words);

const LASTING: [string, Fault, RegExp][] = [
  ['429', { kind: 429 }, /429/],
  ['500', { kind: 500 }, /answered 500/],
  ['403 on pods', { kind: 403, on: '.* pods' }, /pods.* is forbidden/],
  ['an expired token', { kind: 401 }, /401 Unauthorized; check the credentials/],
  ['bodies cut short', { kind: 'cut' }, /lost the connection/],
];

const PASSING: Fault[] = [
  { kind: 401, from: RECHECK, on: RECHECK, passing: true },
  { kind: 410, on: 'page .*', passing: true },
  { kind: 'empty page', on: '(list|page) .*', passing: true },
  { kind: 429, on: 'cached pods|list jobs|delete jobs', passing: true },
  { kind: 500, on: '(cached|list|get) .*', passing: true },
  { kind: 'cut', on: '(cached|list|get) .*', passing: true },
];

/** What the first delete comes to, and whether the server made it. */
const AT_THE_DELETE: [string, Fault, RegExp, boolean][] = [
  ['429', { kind: 429, on: DELETE }, /429/, false],
  ['500', { kind: 500, on: DELETE }, /answered 500.*may or may not have been made/, false],
  ['403', { kind: 403, on: DELETE }, /cannot delete/, false],
  ['401', { kind: 401, from: DELETE }, /401 Unauthorized/, false],
  ['cut', { kind: 'cut', on: DELETE }, /may or may not have been made/, true],
];

/** bilge through a faulty proxy. `pile` and the orphan are reclaimed only at the end, so tests can run side by side. */
export function describeApiFaults(lab: Lab): void {
  const own = [
    'stalled',
    'stalled-later',
    'unmeasured',
    'untold',
    'measured',
    ...AT_THE_DELETE.map(([name]) => `delete-${name}`),
  ];
  const reclaimIn = (namespace: string, faults: Fault[], ...more: string[]): Promise<Seen> =>
    through(lab, faults, 'reclaim', '--yes', '--scope', 'cluster', '-n', namespace, '--allow', 'delete-job', ...more);
  let healthy: string;
  let orphan: string;
  let pile: string[];

  const orphanMounts = (): Promise<string[]> => mountsMatching(lab, new RegExp(`^${orphan}/`));

  async function expectNoChange({ writes, report }: Seen): Promise<void> {
    expect(writes).toEqual([]);
    expect(report.freed).toBeUndefined();
    expect(await orphanMounts()).toHaveLength(1);
  }

  function expectBlind({ status, report }: Seen, words: RegExp): void {
    expect({ status, findings: report.findings, actions: report.actions }).toEqual({
      status: 2,
      findings: [],
      actions: [],
    });
    expect(unreadIn(report)).toMatchObject({ pods: saying(words), 'node-pods': saying(words) });
    const blind = report.coverage.rules.filter(({ status }) => status === 'blind').map(({ id }) => id);
    expect(blind).toEqual(expect.arrayContaining(['cronjob-pileup', 'terminated-pod-volume']));
  }

  function expectUnchecked({ report }: Seen, words: RegExp, actions = ['delete-job']): void {
    for (const action of actions) {
      const reason = saying(new RegExp(`could not be checked again: .*${words.source}`));
      expect(report.actions).toContainEqual(expect.objectContaining({ action, outcome: 'skipped', reason }));
    }
    expect(report.actions.filter(({ outcome }) => outcome !== 'skipped')).toEqual([]);
  }

  describe('API faults', () => {
    beforeAll(async () => {
      await Promise.all([lab.fault('healthy'), plantPiles(lab, ['pile'], 'image'), plantPiles(lab, own, 'place')]);
      orphan = await plantOrphan(lab, 'memory cache 32M');
      [healthy, pile] = await Promise.all([healthyState(lab), jobsIn(lab, 'pile')]);
    });

    describe.concurrent('that last', () => {
      // Side by side, since each takes the client's real 20 seconds. test/unit/platform/outages.test.ts has the longer waits.
      test('a stall ends by itself, wherever it begins', async () => {
        const before = await jobsIn(lab, 'stalled');
        const [scan, reclaim, recheck, deleting, measuring] = await Promise.all([
          through(lab, [{ kind: 'stall' }], 'scan'),
          through(lab, [{ kind: 'stall' }], 'reclaim', '--yes'),
          reclaimIn('pile', [{ kind: 'stall', from: RECHECK }]),
          reclaimIn('stalled', [{ kind: 'stall', from: DELETE }]),
          reclaimIn('stalled-later', [{ kind: 'stall', after: DELETE }]),
        ]);
        for (const seen of [scan, reclaim]) {
          expectBlind(seen, STOPPED);
          expect(seen.struck[0], 'pods come later, and are not waited for').not.toContain('cached pods');
        }
        expectUnchecked(recheck, STOPPED);
        expect([recheck.status, deleting.status, measuring.status]).toEqual([2, 1, 2]);
        expect(measuring.steps).toMatchObject([
          { outcome: 'done', remains: saying(/^not measured: .*stopped answering/) },
          { outcome: 'skipped', reason: saying(STOPPED) },
        ]);
        expect([measuring.writes.length, (await jobsIn(lab, 'stalled-later')).length]).toEqual([1, 2]);
        expect(deleting.steps).toMatchObject([
          { outcome: 'failed', reason: saying(/stopped answering.*may or may not have been made/) },
          { outcome: 'skipped' },
        ]);
        for (const seen of [scan, reclaim, recheck, deleting]) await expectNoChange(seen);
        expect(await jobsIn(lab, 'stalled')).toEqual(before);
      });

      test('410 on every second page stops both the deletes and the unmount', async () => {
        const seen = await through(lab, [{ kind: 410, from: RECHECK, on: 'page .*' }], 'reclaim', '--yes');
        expectUnchecked(seen, /too old/, ['delete-job', 'unmount']);
        expect(seen.status).toBe(1);
        await expectNoChange(seen);
      });

      test.each(LASTING)('%s: the first reading is reported as blind', async (_name, fault, words) => {
        for (const command of [['scan'], ['reclaim', '--yes']]) {
          const seen = await through(lab, [fault], ...command);
          expectBlind(seen, words);
          await expectNoChange(seen);
        }
      });

      test.each(LASTING)('%s: a step that cannot be checked again is skipped', async (_name, fault, words) => {
        const seen = await reclaimIn('pile', [{ ...fault, from: RECHECK }]);
        expectUnchecked(seen, words);
        expect(seen.status).toBe(2);
        expect(unreadIn(seen.report)).toMatchObject({ pods: saying(words) });
        await expectNoChange(seen);
      });

      test.each([
        ['nodes', 'stalled-kubelet'],
        ['persistentvolumes', 'stranded-storage'],
        ['volumeattachments', 'stranded-storage'],
        ['/metrics', 'object-flood'],
        ['namespaces', 'stuck-terminating'],
      ])('on %s alone, a 403 is a named gap and a 500 is no all-clear', async (resource, rule) => {
        const scan = ['scan', '--scope', 'cluster', '--rule', rule, '--rule', 'terminated-pod-flood'];
        const refused = await through(lab, [{ kind: 403, on: `.* ${resource}` }], ...scan);
        expect(refused.report.verdict?.summary).toMatch(/^no leaks found .*(not allowed to read|read in part)/);
        const failed = await through(lab, [{ kind: 500, on: `.* ${resource}` }], ...scan);
        expect(failed.report.verdict?.summary).toMatch(/^could not tell/);
        expect([refused.status, failed.status]).toEqual([0, 2]);
      });

      test('403 on namespaces, which may say keep, stops the deletes', async () => {
        const seen = await reclaimIn('pile', [{ kind: 403, on: '.* namespaces' }]);
        const skipped = { outcome: 'skipped', reason: saying(/cannot tell whether .*keep.* is forbidden/) };
        expect(seen).toMatchObject({ status: 1, steps: [skipped, skipped] });
        await expectNoChange(seen);
      });

      test.each(AT_THE_DELETE)('%s: a delete is sent once, and claims nothing', async (name, fault, words, isMade) => {
        const namespace = `delete-${name}`;
        const before = await jobsIn(lab, namespace);
        const { report, steps, status, struck, writes } = await reclaimIn(namespace, [fault]);
        expect(steps).toMatchObject([{ outcome: 'failed', reason: saying(words) }, { outcome: 'skipped' }]);
        expect({ status, freed: report.freed }).toEqual({ status: 1 });
        expect(struck[0]?.filter((label) => label === DELETE)).toHaveLength(1);
        expect(writes).toEqual(deletesOf(namespace, before.slice(0, Number(isMade))));
        expect(await jobsIn(lab, namespace)).toEqual(before.slice(Number(isMade)));
      });

      test('Events and reviews that get no answer stop no delete', async () => {
        const stall: Fault = { kind: 'stall', on: 'post (events|selfsubjectreviews)' };
        const { report, steps } = await reclaimIn('untold', [stall], '--max-actions', '1');
        expect(steps).toMatchObject([{ outcome: 'done', by: saying(/^root \(local account/) }]);
        expect(report.notes).toContainEqual(saying(/1 Event could not be recorded: no answer in 3s/));
      });

      test('500 after a delete: nothing counts as freed', async () => {
        const before = await jobsIn(lab, 'unmeasured');
        const { report, steps, status, writes } = await reclaimIn(
          'unmeasured',
          [{ kind: 500, after: DELETE }],
          '--max-actions',
          '1',
        );
        expect(steps).toMatchObject([{ outcome: 'done', remains: saying(/^not measured: .*500/) }]);
        expect({ status, freed: report.freed }).toEqual({ status: 2, freed: {} });
        expect(writes).toEqual(deletesOf('unmeasured', before.slice(0, 1)));
      });
    });

    describe('that pass', () => {
      test('do not disturb a scan, or the measuring read', async () => {
        const ofScan = PASSING.map((fault) => (fault.kind === 401 ? { kind: 401 as const, passing: true } : fault));
        const measuring = ([429, 500, 'cut'] as const).map((kind) => ({
          kind,
          after: DELETE,
          on: 'get .*',
          passing: true,
        }));
        const [scan, measured] = await Promise.all([
          through(lab, [{ kind: 'stall', on: 'cached jobs', passing: true }, ...ofScan], 'scan'),
          reclaimIn('measured', measuring, '--max-actions', '1'),
        ]);
        expect({ status: scan.status, unread: unreadIn(scan.report) }).toEqual({ status: 1, unread: {} });
        const found = scan.report.findings.filter(({ subject }) => !own.includes(subject.namespace ?? ''));
        expect(found.map(({ rule }) => rule).sort()).toEqual(['cronjob-pileup', 'terminated-pod-volume']);
        await expectNoChange(scan);
        expect(measured.report.freed).toMatchObject({ jobs: 1, pods: 1 });
      });

      test('do not keep a reclaim from its job', async () => {
        expect(await jobsIn(lab, 'pile')).toEqual(pile);
        await lab.sh(`for name in ${own.join(' ')}; do kubectl -n $name delete cronjob task & done; wait`);
        const { report, status, writes } = await through(lab, PASSING, 'reclaim', '--yes');
        expect(outcomesOf(report)).toEqual(expect.arrayContaining(['delete-job done', 'unmount done']));
        expect({ status, unread: unreadIn(report) }).toEqual({ status: 1, unread: {} });
        expect(report.findings).toMatchObject([{ rule: 'cronjob-pileup', remedy: { risk: 'manual' } }]);
        expect(report.freed).toMatchObject({ jobs: 2, pods: 2, mounts: 1 });
        expect(report.freed?.memoryBytes).toBeGreaterThanOrEqual(32 * MiB);
        expect(writes).toEqual(deletesOf('pile', pile.slice(0, 2)));
        expect([await jobsIn(lab, 'pile'), await orphanMounts()]).toEqual([pile.slice(2), []]);
      });
    });

    test('a stale cache costs neither a new pod its mount, nor a run that has since started', async () => {
      await plantPiles(lab, ['stale'], 'image', 4);
      const [started = '', ...stuck] = await jobsIn(lab, 'stale');
      const plan = await through(lab, [{ kind: 'freeze', on: 'cached .*' }], 'reclaim');
      expect(outcomesOf(plan.report).filter((each) => each === 'delete-job planned')).toHaveLength(3);

      // It waits for a Secret with its memory volume mounted, and has no sandbox: only the API can vouch for it.
      const volumes = [
        { name: 'early', emptyDir: { medium: 'Memory' } },
        { name: 'late', secret: { secretName: 'late' } },
      ];
      const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
      const spec = { volumes, containers: [{ name: 'main', image: 'localhost/busybox:1', volumeMounts }] };
      await lab.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace: 'stale', name: 'newcomer' }, spec });
      await lab.kubectl('-n', 'stale', 'set', 'image', 'pods', '-l', `job-name=${started}`, 'main=localhost/busybox:1');
      const early = `grep "$(kubectl -n stale get pod newcomer -o jsonpath={.metadata.uid}).*/early " /proc/self/mountinfo`;
      await lab.until(`${early} && kubectl -n stale get pods -l job-name=${started} | grep Running`);
      const mount = await lab.sh(early);

      const { report, steps, writes } = await through(lab, [{ kind: 'stale', on: 'cached .*' }], 'reclaim', '--yes');
      expect(steps.map(({ outcome }) => outcome)).toEqual(['skipped', 'done', 'done']);
      expect(report.findings.filter(({ rule }) => rule !== 'cronjob-pileup')).toEqual([]);
      expect(writes).toEqual(deletesOf('stale', stuck.slice(0, 2)));
      expect([await jobsIn(lab, 'stale'), await lab.sh(early)]).toEqual([[started, stuck[2]], mount]);
    });

    test('nothing healthy was touched', async () => {
      expect(await healthyState(lab)).toBe(healthy);
    });
  });
}
