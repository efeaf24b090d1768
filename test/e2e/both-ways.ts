import { expect } from 'vitest';
import type { Lab } from '../lab/harness.ts';

/** Asks again while they differ, since the cluster may change between the two readings. */
export async function expectSameBothWays(lab: Lab, rule: string): Promise<void> {
  const compare = async () => {
    const { stdout, stderr } = await lab.script('test/e2e/both-ways.script.ts', rule);
    expect(stderr).toBe('');
    const { quick, full, hadTables } = JSON.parse(stdout);
    expect(hadTables).toEqual([true, true]);
    expect(full.findings).not.toEqual([]);
    expect(quick).toEqual(full);
  };
  await compare().catch(compare).catch(compare).catch(compare);
}
