import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { NOT_DUE } from '../lab/schedule.mjs';
import { expectValidReport } from '../schema.ts';
import {
  ANY_AGE,
  EVERYTHING,
  healthyState,
  MiB,
  mountsMatching,
  outcomesOf,
  untilAllRunsAreStuck,
} from './node-state.ts';

describeLab('scan and reclaim', (lab) => {
  let healthy;
  const stuck = async (kind) =>
    (await lab.kubectl('get', kind, '-o', 'name')).split('\n').filter((name) => name.includes('/hello-'));
  const caches = () => mountsMatching(lab, /empty-dir\/cache$/);
  const findingOn = (report, name) => report.findings.find(({ subject }) => subject.name === name);

  it('finds nothing on a healthy cluster, and changes nothing however much is allowed', async () => {
    await lab.fault('healthy');
    healthy = await healthyState(lab);
    const scan = await lab.report('scan', ...ANY_AGE);
    expect(scan).toMatchObject({
      status: 0,
      report: { findings: [], coverage: { context: 'lab', nodes: { inspected: 1, total: 1 } } },
    });
    expect(scan.report.sources.filter(({ status }) => status === 'failed')).toEqual([]);
    expect(await lab.report('reclaim', ...EVERYTHING)).toMatchObject({ status: 0, report: { actions: [] } });
    expect(await healthyState(lab)).toBe(healthy);
  });

  it('finds each leak once, with its cause', async () => {
    await Promise.all([lab.fault('tmpfs-oom-loop'), lab.fault('tmpfs-busy', 'cronjob-pileup')]);
    await lab.fault('tmpfs-orphan');
    // A tick in the middle of a test would add a run to those that are counted.
    await lab.kubectl('patch', 'cronjob', 'hello', '-p', JSON.stringify({ spec: { schedule: NOT_DUE } }));
    await untilAllRunsAreStuck(lab);
    // Where the runtime missed the OOM kill, the finding waits for the kubelet to measure the pod.
    let status, report;
    await lab.until(async () => {
      ({ status, report } = await lab.report('scan', ...ANY_AGE));
      return findingOn(report, 'tmpfs-oom-loop');
    });
    // It is no finding in the moments when its container runs.
    await lab.kubectl('delete', 'pod', 'tmpfs-oom-loop');

    expect(status).toBe(1);
    expectValidReport(report);
    expect(report.findings).toHaveLength(4);
    expect(findingOn(report, 'hello')).toMatchObject({
      rule: 'cronjob-pileup',
      cause: expect.stringContaining('localhost:1/busybox:does-not-exist'),
      held: { pods: (await stuck('pods')).length },
      remedy: { risk: 'safe' },
    });
    expect(findingOn(report, 'tmpfs-oom-loop')).toMatchObject({
      rule: 'memory-volume-oom-loop',
      cause: expect.stringContaining('cache'),
      remedy: { risk: 'manual' },
    });
    expect(findingOn(report, 'tmpfs-busy')).toMatchObject({
      rule: 'terminated-pod-volume',
      cause: expect.stringMatching(/PID \d+ \(sleep, unit tmpfs-holder\.service\) by its working directory/),
      held: { memoryBytes: 64 * MiB },
      remedy: { risk: 'disruptive' },
    });
    expect(report.findings).toContainEqual(
      expect.objectContaining({
        rule: 'terminated-pod-volume',
        cause: expect.stringContaining('neither the API'),
        held: { mounts: 1, memoryBytes: 32 * MiB },
      }),
    );
  });

  it('plans nothing while they are younger than the default --min-age, and shows the one whose cause is proven', async () => {
    expect(await lab.report('reclaim')).toMatchObject({
      status: 1,
      report: { findings: [{ rule: 'cronjob-pileup' }], actions: [] },
    });
  });

  it('changes nothing without --yes, and writes no journal', async () => {
    const before = [await stuck('jobs'), await caches()];
    const { status, report } = await lab.report('reclaim', '--allow', 'disruptive', ...ANY_AGE);
    expect(status).toBe(1);
    expect(outcomesOf(report)).toEqual(
      expect.arrayContaining(['delete-job planned', 'unmount planned', 'empty-and-detach planned']),
    );
    expect([await stuck('jobs'), await caches()]).toEqual(before);
    await lab.sh('test ! -e /var/lib/bilge');
  });

  it('stops at --max-actions, and says so', async () => {
    const before = await stuck('jobs');
    const { report } = await lab.report(
      'reclaim',
      '--yes',
      '--rule',
      'cronjob-pileup',
      '--max-actions',
      '2',
      ...ANY_AGE,
    );
    expect(report.notes.join()).toContain(`${before.length - 3} more actions`);
    expect(await stuck('jobs')).toHaveLength(before.length - 2);
  });

  it('with --yes keeps the newest run and measures the orphan as freed', async () => {
    const before = await stuck('jobs');
    const { status, report } = await lab.report('reclaim', '--yes', ...ANY_AGE);
    expectValidReport(report);
    expect(status).toBe(1);
    expect(await stuck('jobs')).toEqual([before.at(-1)]);
    expect(await stuck('pods')).toHaveLength(1);
    expect(report.freed).toMatchObject({ memoryBytes: 32 * MiB, jobs: before.length - 1, pods: before.length - 1 });
    expect(report.findings.map(({ subject }) => subject.name).sort()).toEqual(['hello', 'tmpfs-busy']);
    expect(report.actions).toContainEqual(
      expect.objectContaining({ outcome: 'skipped', reason: 'disruptive: needs --allow empty-and-detach' }),
    );

    const journal = (await lab.sh(`cat ${report.journal}`))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const eventsOf = (name) => journal.filter(({ event }) => event === name);
    expect(report.journal).toMatch(/^\/var\/lib\/bilge\//);
    expect(eventsOf('before').filter(({ record }) => record.items?.[0].spec.template)).toHaveLength(before.length - 1);
    expect([eventsOf('before').length, eventsOf('after').length]).toEqual([before.length, before.length]);
  });

  it("with --allow disruptive frees the busy volume's memory too, and signals nobody", async () => {
    const { report } = await lab.report('reclaim', ...EVERYTHING);
    expect(outcomesOf(report)).toEqual(['empty-and-detach done']);
    expect(report.freed.memoryBytes).toBe(64 * MiB);
    expect(report.findings.map(({ rule }) => rule).sort()).toEqual(['cronjob-pileup']);
    // The holder still stands in the detached filesystem, which is now empty.
    expect(
      await lab.sh(`stat -fc '%b - %f' /proc/$(systemctl show -P MainPID tmpfs-holder)/cwd/. | xargs expr || true`),
    ).toBe('0\n');
    expect(await healthyState(lab)).toBe(healthy);
  });

  it('reclaims nothing on the node while the API server is stopped, and says why', async () => {
    await lab.fault('tmpfs-orphan');
    const before = await caches();
    await lab.sh('systemctl kill -s KILL kube-apiserver; systemctl stop kube-apiserver');
    await lab.until('! kubectl get --raw /livez');
    const { status, stdout } = await lab.bilge('reclaim', ...EVERYTHING);
    expect(status).toBe(2);
    expect(stdout).toMatch(/127\.0\.0\.1.*refused/s);
    expect(stdout).toContain('terminated-pod-volume');
    expect(await caches()).toEqual(before);
  });
});
