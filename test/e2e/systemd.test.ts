import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { ANY_AGE, healthyState, outcomesOf } from './node-state.ts';

const RULES = ['--rule', 'dead-systemd-units,failed-systemd-units', ...ANY_AGE];
const findingOf = (report, rule) => report.findings.find((finding) => finding.rule === `${rule}-systemd-units`);
const unitLimit = (report) => report.limits.find(({ name }) => name === 'systemd-units');

describeLab("systemd's unit table", (lab) => {
  const names = async () => Number(await lab.sh('systemctl show --property NNames --value'));
  const reclaim = async (...flags) =>
    (await lab.report('reclaim', '--yes', '--rule', 'dead-systemd-units', ...flags)).report;
  let healthy;

  it('gives the limit in a report that finds nothing, and asks the kubelet for no pod-start latency', async () => {
    await lab.fault('healthy');
    healthy = await healthyState(lab);
    await lab.sh(`systemd-run --unit backup -p DefaultDependencies=no --wait false || true
      systemd-run --scope --unit mine -p DefaultDependencies=no -p RuntimeMaxSec=1 sleep 30 || true`);
    const { status, report } = await lab.report('scan', ...ANY_AGE);
    expect([status, report.findings]).toEqual([0, []]);
    expect(unitLimit(report)).toMatchObject({ node: 'node-1', limit: 131_072 });
    expect(unitLimit(report).detail).toBeUndefined();
    expect(Math.abs(unitLimit(report).used - (await names()))).toBeLessThan(10);
  });

  it('counts dead and failed units, by the system bus and by the private socket', async () => {
    await lab.fault('dead-units', 'failed-units');
    for (const setUp of ['true', 'mount --bind /dev/null /run/dbus/system_bus_socket']) {
      await lab.sh(setUp);
      const { report } = await lab.report('scan', ...RULES);
      expect(findingOf(report, 'dead')).toMatchObject({
        held: { units: 200 },
        evidence: expect.arrayContaining(['from 200 pods: 200 secret mounts']),
        remedy: { risk: 'safe' },
      });
      expect(unitLimit(report).detail).toMatch(/^pods start in \d+\.\ds/);
      expect(findingOf(report, 'failed')).toMatchObject({ held: { units: 25 }, remedy: { risk: 'safe' } });
    }
    await lab.sh('umount /run/dbus/system_bus_socket');
    expect((await lab.report('scan', '--rule', 'failed-systemd-units')).report.findings).toEqual([]);
  });

  // A file that is bound over the unit's can be taken away without a trace, which an edit cannot.
  const UNIT = '/etc/systemd/system/etcd.service';
  const edit = (then) => `{ cat ${UNIT}; echo '# edited'; } >/run/edited; ${then}; mount --bind /run/edited ${UNIT}`;

  it.each([
    ['a staged edit', edit('true'), `umount ${UNIT}`, 'staged for etcd.service'],
    ['an edit whose file kept its time', edit(`touch -r ${UNIT} /run/edited`), `umount ${UNIT}`, `changed in ${UNIT}`],
    ['an NVIDIA GPU', 'touch /dev/nvidiactl', 'rm /dev/nvidiactl', 'NVIDIA'],
  ])('does not reload with %s unless allowed', async (_, plant, undo, hazard) => {
    await lab.sh(plant);
    const report = await reclaim();
    await lab.sh(undo);
    expect(outcomesOf(report)).toEqual(['daemon-reload skipped']);
    expect(findingOf(report, 'dead')).toMatchObject({
      held: { units: 200 },
      remedy: { risk: 'disruptive', summary: expect.stringContaining(hazard) },
    });
  });

  it('explains a refusal for lack of room in /run', async () => {
    await lab.sh(`mount -o remount,size=$(($(df --output=used -k /run | tail -1) + 8000))k /run`);
    const report = await reclaim();
    await lab.sh('mount -o remount,size=2G /run');
    expect(report.actions).toMatchObject([
      { outcome: 'failed', reason: expect.stringContaining('16 MiB free in /run') },
    ]);
  });

  it("clears both, measures the fall, and leaves pods and operators' failures alone", async () => {
    const before = await names();
    const { status, report } = await lab.report('reclaim', '--yes', ...RULES);
    expect([status, report.findings, report.freed.units]).toEqual([0, [], 225]);
    expect(before - (await names())).toBeGreaterThanOrEqual(215);
    expect(unitLimit(report).detail).toContain('before the last reload');
    expect(await lab.sh('systemctl is-failed backup.service mine.scope')).toBe('failed\nfailed\n');
    expect(await healthyState(lab)).toBe(healthy);
  });

  it('does not reload again within the interval', async () => {
    await lab.fault('dead-units');
    expect(await reclaim()).toMatchObject({
      actions: [],
      findings: [{ remedy: { risk: 'manual', summary: expect.stringContaining('will again in') } }],
    });
  });

  it('calls a host without systemd absent, not failed', async () => {
    await lab.sh('mv /run/systemd/system /run/systemd/hidden');
    const { status, report } = await lab.report('scan', ...RULES);
    await lab.sh('mv /run/systemd/hidden /run/systemd/system');
    expect(status).toBe(0);
    expect(report.sources).toContainEqual(expect.objectContaining({ name: 'systemd', status: 'absent' }));
  });

  describe('against a test server on a real bus', () => {
    const address = 'unix:path=/run/test-bus';
    let server;

    async function serve(...reloads) {
      await lab.sh('rm -f /run/fake-pid /run/bilge/last-reload.json');
      server = lab.script(new URL('fake-systemd.script.ts', import.meta.url), address, ...reloads);
      await lab.until('test -s /run/fake-pid');
    }

    async function reclaimThere(...flags) {
      const argv = ['bilge', 'reclaim', '--yes', '--rule', 'dead-systemd-units', '-o', 'json', ...flags];
      const { status, stdout } = await lab.run(argv, { env: { DBUS_SYSTEM_BUS_ADDRESS: address } });
      return { status, ...JSON.parse(stdout), reloads: await lab.sh('cat /run/fake-reloads') };
    }

    beforeAll(async () => {
      await lab.sh(`systemd-run --quiet -p DefaultDependencies=no dbus-daemon --session --nofork --address ${address}`);
      await lab.until('test -S /run/test-bus');
    });
    afterEach(async () => {
      await lab.sh('kill -KILL $(cat /run/fake-pid)');
      await server;
    });

    it('retries after ENOBUFS', async () => {
      await serve('ENOBUFS', 'ENOBUFS', 'clears');
      expect(await reclaimThere()).toMatchObject({
        status: 0,
        reloads: 'ENOBUFS\nENOBUFS\nclears\n',
        actions: [{ outcome: 'done', freed: { units: 22 } }],
      });
    });

    it('says what to do when a reload clears nothing, and does not try again', async () => {
      await serve('nothing', 'nothing');
      await lab.sh(`echo 'rules: {dead-systemd-units: {thresholds: {reloadInterval: 0s}}}' >/tmp/eager.yaml`);
      const advice = expect.stringMatching(/upgrade.*reboot/);
      expect(await reclaimThere('--config', '/tmp/eager.yaml')).toMatchObject({
        status: 1,
        actions: [{ freed: {}, remains: advice }],
        findings: [{ remedy: { risk: 'manual', summary: advice } }],
      });
      expect(await reclaimThere('--config', '/tmp/eager.yaml')).toMatchObject({
        status: 1,
        actions: [],
        reloads: 'nothing\n',
      });
    });

    it('ends, and cannot tell, when systemd does not answer', async () => {
      await serve('silent');
      const report = await reclaimThere();
      expect(report).toMatchObject({ status: 2, actions: [], findings: [] });
      expect(report.sources).toContainEqual({
        name: 'systemd',
        status: 'failed',
        code: 'error',
        detail: expect.stringContaining('did not answer'),
      });
    });
  });
});
