import { expect, it } from 'vitest';
import { ANY_AGE, mountsMatching, outcomesOf, plantOrphan } from '../node-state.ts';
import { AFTER_STEP, RECLAIM, reportOf, tripped, withReport } from './runs.ts';

export function silentRuntimeTest(lab) {
  it('a runtime that stops, before a run or in the middle of one, ends all acting, and is named', async () => {
    const pod = await plantOrphan(lab, 'memory one 1M; memory two 1M');
    const freeze = 'systemctl kill --kill-whom main -s STOP containerd';
    try {
      const during = tripped(lab, { ...AFTER_STEP, run: freeze }, ...RECLAIM).then(withReport);
      await lab.until('grep -q "^State:.T" /proc/$(systemctl show -P MainPID containerd)/status');
      const runs = await Promise.all([
        during,
        reportOf(lab, ...RECLAIM),
        reportOf(lab, 'relieve', '--target', 'memory.available>99.99%', '--yes', '--allow', 'disruptive', ...ANY_AGE),
      ]);
      expect(runs.map(({ status, report }) => [status, outcomesOf(report)])).toEqual([
        [1, ['unmount done', 'unmount failed']],
        [2, []],
        [1, []],
      ]);
      for (const { report } of runs) {
        expect(report.sources).toContainEqual({
          name: 'runtime',
          status: 'failed',
          code: 'error',
          detail: expect.stringContaining('no answer in 10s'),
        });
      }
      expect(runs[1].report.coverage.rules).toContainEqual(
        expect.objectContaining({ id: 'terminated-pod-volume', status: 'blind' }),
      );
      expect(await mountsMatching(lab, new RegExp(pod))).toHaveLength(1);
    } finally {
      await lab.sh(`systemctl kill --kill-whom main -s CONT containerd; umount ${pod}/volumes/*/* || true`);
    }
  });
}

export function processTests(lab) {
  it('that vanish at each read of /proc fail no source, and hide no holder that stays', async () => {
    const pod = await plantOrphan(
      lab,
      `memory cache 1M; cp /bin/sleep /tmp/victim
      daemon victims -p WorkingDirectory=$v bash -c 'exec 3>/var/tmp/gone; rm /var/tmp/gone; for n in $(seq 90); do /tmp/victim infinity & done; touch /tmp/victims; wait'
      until test -e /tmp/victims; do sleep 0.1; done
      daemon stayer -p WorkingDirectory=$v sleep infinity`,
    );
    try {
      const env = { NODE_OPTIONS: `--require ${new URL('reaper.cjs', import.meta.url).pathname}` };
      const { report } = withReport(await lab.run(['bilge', ...RECLAIM, '-o', 'json'], { env }));
      expect((await lab.sh('cat /tmp/vanished')).split('\n')).toEqual(expect.arrayContaining(['exe', 'fd', 'cwd']));
      expect(report.sources.filter(({ status }) => status === 'failed')).toEqual([]);
      expect(report.findings).toMatchObject([{ rule: 'terminated-pod-volume', remedy: { risk: 'disruptive' } }]);
      expect(report.actions).toMatchObject([{ outcome: 'skipped' }]);
      expect(await mountsMatching(lab, new RegExp(pod))).toHaveLength(1);
    } finally {
      await lab.sh(`systemctl stop victims stayer; umount ${pod}/volumes/*/*`);
    }
  });
}
