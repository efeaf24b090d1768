// Bundles the product: `node scripts/build.mjs [FOLDER]` (default: dist).
import { copyFile, mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import * as esbuild from 'esbuild';
import { writeCodeCache } from './code-cache.mjs';
import { asCommonJs } from './common-js.mjs';
import { groupedImports } from './grouped-imports.mjs';
import { noticesFor } from './notices.mjs';
import { oneCoreChunk } from './one-core-chunk.mjs';

const project = fileURLToPath(new URL('..', import.meta.url));
const workers = {
  worker: 'src/engine/worker.ts',
  'file-worker': 'src/platform/own-files/file-worker.ts',
  'probe-worker': 'src/platform/linux/probe-worker.ts',
  'disk-worker': 'src/evidence/ledgers/disk/disk-worker.ts',
};
const noticesFile = 'THIRD-PARTY-NOTICES.txt';

// Installed as kubectl_complete-bilge, which kubectl runs to complete `kubectl bilge`.
const completer = "#!/usr/bin/env node\nprocess.argv.splice(2, 0, '__complete');\nrequire('./bilge.js');\n";

// Bundled CommonJS packages call require() for Node's own modules, which ES modules lack.
const requireShim =
  "import { createRequire as createBundleRequire } from 'node:module'; const require = createBundleRequire(import.meta.url);";

const settings = {
  absWorkingDir: project,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  external: ['koffi'],
  // ws would look for its optional addons as far as ~/.node_modules, and the home folder may be hung.
  define: { 'process.env.WS_NO_BUFFER_UTIL': 'true', 'process.env.WS_NO_UTF_8_VALIDATE': 'true' },
  loader: { '.md': 'text' },
  metafile: true,
  write: false,
  logLevel: 'warning',
};

/**
 * Writes bilge.js, or else NAME.js for each of `scripts` ({ NAME: source file }), with the chunks and the workers. All
 * lie flat in `folder`, because whichever chunk is running spawns a worker as its sibling.
 */
export async function build(folder, scripts) {
  const outdir = path.resolve(folder);
  const options = { ...settings, entryPoints: scripts ?? { main: 'src/cli/bilge.ts' }, outdir, format: 'esm' };
  // Of its formats, esbuild can split only ES modules.
  const [program, children] = await Promise.all([
    esbuild.build({
      ...options,
      splitting: true,
      chunkNames: 'chunk-[hash]',
      banner: { js: scripts ? requireShim : '' },
      plugins: [oneCoreChunk(project), await groupedImports(options)],
    }),
    // One file each, and CommonJS: the loader of ES modules starts threads, which would stay outside the node.
    esbuild.build({
      ...settings,
      entryPoints: workers,
      outdir,
      format: 'cjs',
      outExtension: { '.js': '.cjs' },
      define: { ...settings.define, 'import.meta.url': 'moduleUrl' },
      banner: { js: `'use strict'; const moduleUrl = require('node:url').pathToFileURL(__filename);` },
    }),
  ]);
  const files = [...(scripts ? program.outputFiles : await asCommonJs(program, project)), ...children.outputFiles];
  const inputs = new Set([program, children].flatMap(({ metafile }) => Object.keys(metafile.inputs)));

  await mkdir(outdir, { recursive: true });
  for (const { path: file, text } of files) await writeFile(file, text);
  await writeFile(path.join(outdir, 'package.json'), `{ "type": "${scripts ? 'module' : 'commonjs'}" }\n`);
  await writeFile(path.join(outdir, noticesFile), await noticesFor(project, [...inputs]));
  await removeStaleChunks(outdir, new Set(files.map((file) => path.basename(file.path))));
  if (scripts) return;
  await copyFile(path.join(project, 'scripts/loader.cjs'), path.join(outdir, 'bilge.js'));
  await writeFile(path.join(outdir, 'kubectl-complete.js'), completer, { mode: 0o755 });
  await writeCodeCache(outdir);
}

async function removeStaleChunks(outdir, current) {
  const stale = (await readdir(outdir)).filter((name) => /^chunk-\w+\.js$/.test(name) && !current.has(name));
  await Promise.all(stale.map((name) => rm(path.join(outdir, name), { force: true })));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  try {
    await build(process.argv[2] ?? path.join(project, 'dist'));
  } catch (error) {
    if (!error.errors) throw error; // esbuild has printed its own
    process.exitCode = 1;
  }
}
