import { beforeAll, expect, it } from 'vitest';
import { AFTER_STEP, BEFORE_STEP, expectNoStackTrace, failedUnits, failUnits } from '../e2e/node-faults/runs.ts';
import { RECLAIM, reportOf, tripped } from '../e2e/node-faults/runs.ts';
import { healthyState, mountsMatching, outcomesOf } from '../e2e/node-state.ts';
import { describeLab } from '../lab/harness.ts';

/** Notes bilge's children, and kills bilge alone. */
const KILL = 'pgrep -P $PPID | grep -vx $$ >/tmp/children; kill -9 $PPID';

describeLab('a sudden end', (lab) => {
  beforeAll(() => lab.fault('healthy'));

  it('by kill -9 before and after each step leaves no child and a true journal, and the next run goes on', async () => {
    const healthy = await healthyState(lab);
    await Promise.all([lab.fault('orphan-dir'), failUnits(lab, 1)]);
    const [pod] = (await mountsMatching(lab, /volume-subpaths\/data\/main\/0/)).slice(-1);
    const folder = pod.replace(/\/volume-subpaths.*/, '');
    const isLeft = {
      unmount: async () => (await mountsMatching(lab, new RegExp(folder))).length > 0,
      'remove-pod-dir': async () => (await lab.run(['test', '-e', folder])).status === 0,
      'reset-failed': async () => (await failedUnits(lab)) > 0,
    };

    // Each run takes up the plan where the last one died.
    const steps = [];
    while (steps.length < Object.keys(isLeft).length) {
      for (const moment of [BEFORE_STEP, AFTER_STEP]) {
        const { status, stderr } = await tripped(lab, { ...moment, run: KILL }, ...RECLAIM);
        expect(status).toBe(137);
        expectNoStackTrace(stderr);
        await lab.until('test -s /tmp/children; ! ps -o stat= -p $(paste -sd, /tmp/children) | grep -v Z');
        const entry = JSON.parse(await lab.sh('cat $(ls -t /var/lib/bilge/journal-* | head -1)'));
        expect(entry.event).toBe('before');
        expect(await isLeft[entry.intent.action]()).toBe(moment === BEFORE_STEP);
        if (moment === AFTER_STEP) steps.push(entry.intent.action);
      }
    }
    expect(steps.sort()).toEqual(Object.keys(isLeft).sort());
    const { status, report } = await reportOf(lab, ...RECLAIM);
    expect([status, report.findings, outcomesOf(report)]).toEqual([0, [], []]);
    expect(await lab.sh('cat /var/precious/subpath/data')).toBe('subpath\n');
    expect(await healthyState(lab)).toBe(healthy);
  });
});
