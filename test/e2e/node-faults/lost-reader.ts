import { expect, it } from 'vitest';
import { expectNoStackTrace, failedUnits, failUnits, RESET_UNITS } from './runs.ts';

export function lostReaderTests(lab) {
  it.each([
    ['a stdout and stderr that nobody reads', '>&$pipe 2>&$pipe', 0, ''],
    ['a closed stdout and stderr', '>&- 2>&-', 0, ''],
    ['a full stdout', '>/dev/full', 2, expect.stringContaining('bilge: cannot write the report: ENOSPC')],
  ])('as with %s, cuts no plan short', async (_, redirection, status, stderr) => {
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
