import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../lab/process.ts';
import { checkOut, succeed, userEnv, type Checkout } from './checkout.ts';

let checkout: Checkout;
beforeAll(async () => {
  checkout = await checkOut();
});
afterAll(() => checkout.remove());

test('npm start installs, builds, and shows the demo when there are no credentials', async () => {
  const options = { cwd: await checkout.bareClone('start'), env: userEnv };
  const first = await run(['npm', 'start'], options);
  expect(first.status, first.stderr).toBe(0);
  expect(first.stderr).toContain('no Kubernetes credentials');
  expect(first.stdout).toContain('cronjob-pileup');

  const withFlags = await run(['npm', 'start', '--silent', '--', '-o', 'json'], options);
  expect(withFlags.stderr).not.toContain('Installing');
  expect(JSON.parse(withFlags.stdout).findings).not.toEqual([]);

  const misused = await run(['npm', 'start', '--', '--no-such-flag'], options);
  expect(misused.status).toBe(2);
  expect(misused.stdout).not.toContain('cronjob-pileup');
});

test('npm test installs, and says why it skips the lab, or fails where that is required', async () => {
  const cwd = await checkout.bareClone('test');
  const env = { ...userEnv, LAB_TOOLS: await checkout.emptyFolder('no-tools') };
  const argv = ['npm', 'test', '--', 'test/e2e/lab.test.ts'];
  expect(await succeed(argv, { cwd, env })).toMatch(/Skipped .* the lab: it (is not installed|needs Linux)/);

  const required = await run(argv, { cwd, env: { ...env, LAB_REQUIRED: '1' } });
  expect(required.status).toBe(1);
  expect(required.stderr).toContain('the lab cannot run');
});
