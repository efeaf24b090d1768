import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';

// A round is made from its seed alone, so TORTURE_SEED=N TORTURE_ROUNDS=1 plants and runs the same again.
const { TORTURE_SEED = '1', TORTURE_ROUNDS = '3', TORTURE_LOG } = process.env;
const seeds = Array.from({ length: Number(TORTURE_ROUNDS) }, (_, index) => Number(TORTURE_SEED) + index);

describeLab('a random command, interrupted among live pods and precious files', (lab) => {
  test.each(seeds)('does no harm, and a second run finishes the job: seed %i', async (seed) => {
    const { status, stdout, stderr } = await lab.script('test/e2e/torture/round.script.ts', 'bilge', String(seed));
    if (TORTURE_LOG) appendFileSync(TORTURE_LOG, `${stdout.trim() || JSON.stringify({ seed })}\n${stderr}`);
    expect(status, stderr).toBe(0);
    expect(JSON.parse(stdout).faults, stdout + stderr).toEqual([]);
  });
});
