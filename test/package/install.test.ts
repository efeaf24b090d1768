import { readFile, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { labTools } from '../lab/availability.mjs';
import { run } from '../lab/process.ts';
import { checkOut, succeed, userEnv, type Checkout } from './checkout.ts';

const PATH = [userEnv.PATH, path.join(labTools, 'bin')].join(path.delimiter);
const hasKubectl = await run(['kubectl', 'version', '--client'], { env: { PATH } }).then(
  () => true,
  () => false,
);

let checkout: Checkout;
beforeAll(async () => {
  checkout = await checkOut();
});
afterAll(() => checkout.remove());

async function packed(name: string): Promise<string> {
  const clone = await checkout.bareClone(`${name}-clone`);
  const folder = await checkout.emptyFolder(`${name}-archive`);
  // Not --silent: pre-commit, too, takes all that this prints for the name.
  const archive = (await succeed(['npm', 'pack', '--pack-destination', folder], { cwd: clone })).trim();
  await rm(clone, { recursive: true });
  return path.join(folder, archive);
}
const gitUrl = async () => `git+${pathToFileURL(checkout.repository)}`;

describe.each([
  { name: 'archive-global', source: packed, global: true },
  { name: 'git-local', source: gitUrl, global: false },
  { name: 'git-global', source: gitUrl, global: true },
])('installed as $name', ({ name, source, global }) => {
  let prefix: string, installed: string, env: NodeJS.ProcessEnv;

  beforeAll(async () => {
    prefix = await checkout.emptyFolder(name);
    if (!global) await writeFile(path.join(prefix, 'package.json'), '{}');
    const flags = global ? ['--global', '--prefix', prefix] : [];
    await succeed(['npm', 'install', ...flags, await source(name)], { cwd: prefix });
    installed = path.join(prefix, global ? 'lib' : '', 'node_modules/kubebilge');
    env = { ...userEnv, PATH: [path.join(prefix, global ? 'bin' : 'node_modules/.bin'), PATH].join(path.delimiter) };
  });

  test('bilge scans the demo', async () => {
    const { status, stdout, stderr } = await run(['bilge', 'scan', '--demo'], { env, cwd: prefix });
    expect(status, stderr).toBe(1);
    expect(stdout).toContain('cronjob-pileup');
  });

  test('kubectl bilge explains a rule', async ({ skip }) => {
    skip(!hasKubectl && !process.env.LAB_REQUIRED, 'there is no kubectl');
    expect(await succeed(['kubectl', 'bilge', 'explain', 'cronjob-pileup'], { env, cwd: prefix })).toContain('CronJob');
  });

  test('kubectl completes the words after bilge', async ({ skip }) => {
    skip(!hasKubectl && !process.env.LAB_REQUIRED, 'there is no kubectl');
    expect(await succeed(['kubectl', '__complete', 'bilge', 'recl'], { env, cwd: prefix })).toMatch(/^reclaim\t/);
  });

  test.runIf(process.platform === 'linux')('the native library loads', async () => {
    await succeed(['node', '-e', 'require("koffi")'], { cwd: path.join(installed, 'dist') });
  });

  test('the licences come along', async () => {
    expect(await readFile(path.join(installed, 'LICENSE'), 'utf8')).toContain('Apache License');
    const notices = await readFile(path.join(installed, 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
    expect(notices).toMatch(/^commander \S+ \(MIT\)\n\n.*MIT License/m);
  });
});
