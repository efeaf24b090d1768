// The Dockerfile's `node scripts/image.mjs FOLDER`: writes the image's two layers, as FOLDER/runtime and FOLDER/app.
import { cpSync, existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { build } from './build.mjs';
import { project, runtimePackages } from './dependencies.mjs';

const home = '/opt/bilge';
const licences = [
  path.resolve(process.execPath, '../../LICENSE'),
  ...['libc6', 'libgcc-s1', 'libstdc++6'].map((name) => `/usr/share/doc/${name}/copyright`),
  ...['GPL-3', 'LGPL-2.1'].map((name) => `/usr/share/common-licenses/${name}`),
];

function write(file, text) {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text);
}

function writeRuntime(root, libraries) {
  for (const file of [process.execPath, ...libraries, ...licences.filter(existsSync)]) {
    cpSync(realpathSync(file), path.join(root, file));
  }
  write(path.join(root, 'etc/passwd'), 'root:x:0:0::/:\nbilge:x:65532:65532::/:\n');
  write(path.join(root, 'etc/group'), 'root:x:0:\nbilge:x:65532:\n');
}

async function writeApp(root, addons) {
  const app = path.join(root, home);
  await build(app);
  cpSync(path.join(project, 'LICENSE'), path.join(app, 'LICENSE'));

  // koffi ships its sources and manual, and an addon for each C library.
  const isUnused = (file) =>
    file.endsWith('.node')
      ? !addons.includes(realpathSync(file))
      : /\/koffi\/(doc|vendor|lib)$|\.(cc|hh|inc|S|asm|md)$/.test(file);
  for (const each of runtimePackages()) {
    cpSync(path.join(project, each), path.join(app, each), { recursive: true, filter: (file) => !isUnused(file) });
  }
  createRequire(path.join(app, 'bilge.js'))('koffi');

  // The image has no /usr/bin/env.
  const program = path.join(app, 'bilge.js');
  write(program, readFileSync(program, 'utf8').replace(/^#!.*/, `#!${process.execPath}`));
  mkdirSync(path.join(root, 'usr/local/bin'), { recursive: true });
  symlinkSync(path.join(home, 'bilge.js'), path.join(root, 'usr/local/bin/bilge'));
  // The chart starts the agent through `node`, to give it flags.
  if (process.execPath !== '/usr/local/bin/node') symlinkSync(process.execPath, path.join(root, 'usr/local/bin/node'));
}

// With koffi loaded, this process has mapped just what bilge needs.
createRequire(import.meta.url)('koffi');
const mapped = process.report.getReport().sharedObjects.filter((file) => path.isAbsolute(file));
const addons = mapped.filter((file) => file.endsWith('.node'));
const libraries = mapped.filter((file) => !addons.includes(file));
writeRuntime(path.join(process.argv[2], 'runtime'), libraries);
await writeApp(path.join(process.argv[2], 'app'), addons);
