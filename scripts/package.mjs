// `npm run package [-- --node PATH] [--out FOLDER]`: builds an archive that runs on a Linux host with no Node.js.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { writeCodeCache } from './code-cache.mjs';
import { installDependencies, project, runtimePackages } from './dependencies.mjs';
import { copyNode, fetchNode } from './node-runtime.mjs';

const fromCaller = (file) => path.resolve(process.env.INIT_CWD ?? '.', file);

async function assemble(folder, node) {
  const { build } = await import('./build.mjs');
  const app = path.join(folder, 'app');
  await build(app);
  for (const each of runtimePackages()) cpSync(path.join(project, each), path.join(app, each), { recursive: true });
  copyNode(node, path.join(folder, 'node'));
  await writeCodeCache(app, path.join(folder, 'node/bin/node'));
  cpSync(path.join(project, 'scripts/launcher.sh'), path.join(folder, 'bilge'));
  cpSync(path.join(project, 'LICENSE'), path.join(folder, 'LICENSE'));

  // koffi is optional to npm, but without it nothing can be unmounted.
  execFileSync(path.join(folder, 'node/bin/node'), ['-e', 'require("koffi")'], { cwd: app, env: {} });
  execFileSync(path.join(folder, 'bilge'), ['--version']);
}

async function pack(staging) {
  const { values } = parseArgs({ options: { node: { type: 'string' }, out: { type: 'string' } } });
  if (process.platform !== 'linux') throw new Error('the archive is built on the kind of host that it is for: Linux');
  installDependencies();
  const { version } = JSON.parse(readFileSync(path.join(project, 'package.json'), 'utf8'));
  const name = `bilge-${version}-linux-${process.arch}`;
  const node = values.node ? fromCaller(values.node) : fetchNode(path.join(staging, 'conda'));
  await assemble(path.join(staging, name), node);

  const out = values.out ? fromCaller(values.out) : path.join(project, 'release');
  const archive = path.join(out, `${name}.tar.gz`);
  mkdirSync(out, { recursive: true });
  // Root unpacks it with the owners and modes that it records.
  execFileSync('tar', ['--owner=0', '--group=0', '--mode=u+w,go-w,a+rX', '-czf', archive, '-C', staging, name]);
  const digest = createHash('sha256').update(readFileSync(archive)).digest('hex');
  writeFileSync(`${archive}.sha256`, `${digest}  ${path.basename(archive)}\n`);
  return archive;
}

const staging = mkdtempSync(path.join(tmpdir(), 'bilge-package-'));
try {
  console.log(await pack(staging));
} catch (error) {
  console.error(`package: ${error.message}`);
  process.exitCode = 1;
} finally {
  rmSync(staging, { recursive: true });
}
