// Four leaks on one node. Each set leaves the node as healthy as it found it, so they can follow any suite's tests.
import { afterAll, describe, expect, it } from 'vitest';
import type { Lab } from '../lab/harness.ts';
import { ANY_AGE, outcomesOf } from './node-state.ts';

export function under(lab: Lab, rule: string) {
  const run = async (...args: string[]) => {
    const { report } = await lab.report(...args, '--rule', rule, ...ANY_AGE);
    expect(report.sources.filter(({ status }) => status !== 'ok')).toEqual([]);
    return report;
  };
  return { scan: () => run('scan'), reclaim: (...args: string[]) => run('reclaim', '--yes', ...args) };
}

export const answerOn = async (lab: Lab, port: number) =>
  (await lab.sh(`timeout 2 busybox wget -qO- http://127.0.0.1:${port}/ || true`)).trim();

export function stalePortTests(lab: Lab, fault: string, port: number, backend: string): void {
  const { scan, reclaim } = under(lab, 'stale-host-ports');

  it(`names the pod whose host port ${backend} shadows, and gives it back`, async () => {
    await lab.fault(fault);
    expect(await answerOn(lab, port)).toBe('');
    expect((await scan()).findings).toMatchObject([
      {
        severity: 'critical',
        victims: [{ subject: { name: `new-${port}` } }],
        evidence: [expect.stringContaining(`${backend} sends ${port}/tcp`)],
        remedy: { risk: 'safe' },
      },
    ]);
    expect(await reclaim()).toMatchObject({ findings: [], freed: { hostPorts: 1 } });
    await lab.until(async () => (await answerOn(lab, port)) === `new-${port}`);
  });
}

export function runtimeLogTests(lab: Lab): void {
  const { scan, reclaim } = under(lab, 'growing-runtime-log');

  it('names the probe that fills /run, not one that merely fails, and trims its log', async () => {
    await lab.fault('failing-probe');
    const found = {
      subject: { name: 'no-program' },
      cause: expect.stringContaining('the readinessProbe of container app'),
      remedy: { risk: 'manual' },
    };
    const report = await scan();
    expect(report).toMatchObject({ findings: [found], limits: [{ name: 'runtime-state-bytes' }] });
    expect(JSON.stringify(report)).not.toContain('hunter2');

    await lab.fault('old-probe-log');
    const trimmed = await reclaim();
    expect(trimmed.freed.memoryBytes).toBeGreaterThan(4_900_000);
    expect(trimmed.findings).toMatchObject([found]);
    // The shim reads the log for the cause of each failure.
    expect((await lab.run(['kubectl', 'exec', 'no-program', '--', '/absent'])).stderr).toContain('/absent');
    await lab.kubectl('delete', 'pod', 'no-program', 'not-ready');
  });
}

export function imageDataTests(lab: Lab): void {
  const { scan, reclaim } = under(lab, 'orphaned-image-data');
  const usedBytes = async () => 1024 * Number(await lab.sh('du -sk /var/lib/containerd | cut -f1'));

  it('leaves a pull that is under way, and frees what it leaves when containerd dies', async () => {
    await lab.fault('stalled-pull');
    expect((await scan()).findings).toEqual([]);

    await lab.fault('interrupted-pull');
    await lab.until(async () => (await scan()).findings.length > 0);
    const before = await usedBytes();
    const report = await reclaim('--allow', 'delete-pull-lease');
    expect([outcomesOf(report), report.findings]).toEqual([['delete-pull-lease done'], []]);
    // A layer, its unpacked copy, and half of another.
    expect(Math.round(report.freed.diskBytes / 10 / 2 ** 20)).toBe(5);
    expect(Math.round((before - (await usedBytes())) / 10 / 2 ** 20)).toBe(5);
    expect(await lab.sh('ctr -n k8s.io images check')).toMatch(/localhost\/busybox:1 .* complete .* true/);
  });
}

export function loopDeviceTests(lab: Lab): void {
  const { reclaim } = under(lab, 'leaked-loop-devices');
  const attached = async () =>
    Number(await lab.sh('for disk in /var/precious/block/*; do losetup --associated $disk; done | wc -l'));

  describe('loop devices', () => {
    afterAll(() => lab.fault('no-loops'));

    it("detaches a vanished pod's, and none that is open, pathless, another node's or a stranger's", async () => {
      await lab.fault('block-loops');
      const [before, left] = [await attached(), (await lab.sh('cat /run/loop-pv-left')).trim()];
      const report = await reclaim('--allow', 'disruptive');
      expect(report.actions).toMatchObject([
        { target: left, risk: 'safe', outcome: 'done', freed: { loopDevices: 1 } },
      ]);
      expect(report.findings.map(({ evidence, remedy }) => `${remedy.risk}: ${evidence.join()}`).sort()).toEqual(
        expect.arrayContaining([
          expect.stringMatching(/^manual: .*pv-open.* has it open$/),
          expect.stringMatching(/^manual: \S+ was attached to \/var\/lib\/kubelet\/plugins/),
        ]),
      );
      expect([report.findings.length, await attached()]).toEqual([2, before - 1]);
    });
  });
}
