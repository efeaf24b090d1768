import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { build } from '../../../scripts/build.mjs';
import { run } from '../../lab/process.ts';
import { expectValidReport } from '../../schema.ts';

const CRONJOB = 'test/manifests/cronjob.yaml';
const CHECK = 'cronjob-unbounded-runs';

let folder;
beforeAll(async () => {
  folder = await mkdtemp(`${tmpdir()}/bilge-lint-`);
  await build(folder);
});
afterAll(() => rm(folder, { recursive: true }));

const bilge = (args, input = '') =>
  run([process.execPath, `${folder}/bilge.js`, ...args], { env: { HOME: folder }, input });

test.each([
  [[], '', 2, 'name a file or folder'],
  [['--live'], '', 2, 'no Kubernetes credentials'],
  [['--live', CRONJOB], '', 2, 'not both'],
  [[CRONJOB, '--rule', 'cronjob-pileup'], '', 2, 'there is no check named'],
  [['-'], '', 2, 'could not tell'],
  [['-'], 'apiVersion: v1\nkind: Service\n', 2, 'could not tell'],
  [[CRONJOB, '-n', 'shop'], '', 1, 'activeDeadlineSeconds: 600'],
  [[CRONJOB, '-'], 'a: [', 1, 'stdin: line 1'],
  [[CRONJOB, 'missing.yaml', '--skip-rule', CHECK], '', 2, 'there is no such file'],
  [[CRONJOB, '--config', '-'], `rules: {${CHECK}: {enabled: false}}`, 0, ''],
  [[CRONJOB, '--config', '-'], `rules: {${CHECK}: {thresholds: {podsPerNode: 20000}}}`, 0, 'INFO'],
  [[CRONJOB, '--config', '-'], `rules: {${CHECK}: {minAge: 1h}}`, 2, 'unknown setting'],
  [[CRONJOB, '--config', '-'], 'exclude: [{name: hel*}]', 0, 'hide 1'],
  [['-', '--allow-empty'], 'a: [', 0, 'no workload to check'],
  [['-', '--allow-empty'], 'kind: [', 2, 'could not tell'],
  [[CRONJOB, '--yes'], '', 2, 'only with --fix'],
  [['-', '--fix'], '', 2, '- is not one'],
  [['--live', '--fix'], '', 2, 'does not go with --live'],
  [[CRONJOB, '--fix', '--allow', 'all'], '', 2, 'names no check'],
  [[CRONJOB, '--fix', '--allow', CHECK], '', 1, '\n+      activeDeadlineSeconds: 600\n'],
  [['-', '--baseline', '-'], '', 2, 'only one of'],
  [[CRONJOB, '--finding', '0000000000'], '', 2, '1 other finding not shown'],
  [[CRONJOB, '-l', 'team=none'], '', 2, '1 other finding not shown (leave out -l)'],
])('lint %j given %j exits %i', async (args, input, expected, words) => {
  const { status, stdout, stderr } = await bilge(['lint', ...args], input);
  expect(stdout + stderr).toContain(words);
  expect(status).toBe(expected);
});

test.each([
  ['broken', 'a: [', 2, 'could not tell: stdin could not be read'],
  ['a template', 'name: {{ .Values.name }}', 0, 'nothing found in what was checked; '],
])('does not say "no leaks" beside a document that is %s', async (_, input, expected, words) => {
  const { status, stdout } = await bilge(['lint', CRONJOB, '-', '--skip-rule', CHECK], input);
  expect(stdout).toContain(`Result   ${words}`);
  expect(stdout).not.toContain('no leaks');
  expect(status).toBe(expected);
});

test('the report is valid, and counts what was checked', async () => {
  const report = JSON.parse((await bilge(['lint', 'test/manifests', '-o', 'json'])).stdout);
  expectValidReport(report);
  expect(report.coverage.linted).toEqual({ files: 2, workloads: 4 });
});

test('explain lists the checks and prints their pages', async () => {
  expect((await bilge(['explain'])).stdout).toContain(CHECK);
  expect((await bilge(['explain', CHECK])).stdout).toContain(`# ${CHECK}\n`);
});
