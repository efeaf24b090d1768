import { expect, it } from 'vitest';
import { mountsMatching, outcomesOf } from '../node-state.ts';
import { AFTER_STEP, BEFORE_STEP, expectNoStackTrace, failedUnits, failUnits } from './runs.ts';
import { RECLAIM, reportOf, RESET_UNITS, tripped } from './runs.ts';

/** Notes bilge's children, and kills bilge alone. */
const KILL = 'pgrep -P $PPID | grep -vx $$ >/tmp/children; kill -9 $PPID';

export function crashTests(lab) {
  it('by kill -9 before and after each step leaves no child and a true journal, and the next run goes on', async () => {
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
  });

  it.each([
    ['a stdout and stderr that nobody reads', '>&$pipe 2>&$pipe', 0, ''],
    ['a closed stdout and stderr', '>&- 2>&-', 0, ''],
    ['a full stdout', '>/dev/full', 2, expect.stringContaining('bilge: cannot write the report: ENOSPC')],
  ])('of the reader, as with %s, cuts no plan short', async (_, redirection, status, stderr) => {
    await failUnits(lab, 2);
    // A journal that has to move says so on stderr, in the middle of the plan.
    const config = redirection.includes('2>') ? '{journalFolder: /dev/null/journal}' : '{}';
    const script = `exec {pipe}> >(:); wait $!; ! (echo >&$pipe) 2>/dev/null || exit 99
      echo '${config}' >/tmp/reader.yaml; bilge ${RESET_UNITS.join(' ')} --config /tmp/reader.yaml ${redirection}`;
    const result = await lab.run(['bash', '-c', script]);
    expect(result).toEqual({ status, stdout: '', stderr });
    expectNoStackTrace(result.stderr);
    expect(await failedUnits(lab)).toBe(0);
  });
}
