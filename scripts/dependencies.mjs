// Runs on a bare clone, so it imports nothing but Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const project = fileURLToPath(new URL('..', import.meta.url));

const readJson = (...parts) => JSON.parse(readFileSync(path.join(project, ...parts), 'utf8'));

function isInstalled() {
  const { packages } = readJson('package-lock.json');
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies }).every((name) => {
    const folder = `node_modules/${name}`;
    const exists = existsSync(path.join(project, folder, 'package.json'));
    return exists && readJson(folder, 'package.json').version === packages[folder].version;
  });
}

/** The folders of the installed packages that are not bundled, and so are needed beside dist/. */
export function runtimePackages() {
  return Object.entries(readJson('package-lock.json').packages)
    .filter(([folder, { dev }]) => folder && !dev && existsSync(path.join(project, folder)))
    .map(([folder]) => folder);
}

/** Installs the locked dependencies unless they are there already. Exits if that fails. */
export function installDependencies() {
  if (isInstalled()) return;
  console.error('Installing dependencies from npm...');
  // An outer npm hands its own flags down through the environment, such as --global, --prefix and --dry-run.
  const here = ['--global=false', '--location=project', '--prefix=.', '--dry-run=false'];
  const flags = ['--include=dev', '--include=optional', '--no-save', '--ignore-scripts', '--no-audit', '--no-fund'];
  const { status } = spawnSync('npm', ['install', ...here, ...flags], {
    cwd: project,
    stdio: ['ignore', process.stderr, process.stderr], // stdout is for results
    shell: process.platform === 'win32',
  });
  if (status === 0) return;
  console.error('Could not install the dependencies. Run `npm ci` to see why.');
  process.exit(2);
}
