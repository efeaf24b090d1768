// Bundles the product: `node scripts/build.mjs [FOLDER]` (default: dist).
import { chmod, mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import * as esbuild from 'esbuild';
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
const completer = "#!/usr/bin/env node\nprocess.argv.splice(2, 0, '__complete');\nawait import('./bilge.js');\n";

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
 * Writes NAME.js for each of `programs` ({ NAME: source file }), their chunks, and the workers. All lie flat in
 * `folder`, because whichever chunk is running spawns a worker as its sibling.
 */
export async function build(folder, programs = { bilge: 'src/cli/bilge.ts' }) {
  const outdir = path.resolve(folder);
  const builds = await Promise.all([
    esbuild.build({
      ...settings,
      entryPoints: programs,
      outdir,
      format: 'esm',
      splitting: true,
      chunkNames: 'chunk-[hash]',
      banner: { js: requireShim },
      plugins: [
        oneCoreChunk(project),
        await groupedImports({ ...settings, entryPoints: programs, outdir, format: 'esm' }),
      ],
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
  const outputFiles = builds.flatMap((each) => each.outputFiles);
  const inputs = new Set(builds.flatMap(({ metafile }) => Object.keys(metafile.inputs)));

  await mkdir(outdir, { recursive: true });
  const entries = new Set(Object.keys(programs).map((name) => path.join(outdir, `${name}.js`)));
  for (const { path: file, text } of outputFiles) {
    const needsShebang = entries.has(file) && !text.startsWith('#!');
    await writeFile(file, needsShebang ? `#!/usr/bin/env node\n${text}` : text);
    if (entries.has(file)) await chmod(file, 0o755);
  }
  if (programs.bilge) await writeFile(path.join(outdir, 'kubectl-complete.js'), completer, { mode: 0o755 });
  await writeFile(path.join(outdir, noticesFile), await noticesFor(project, [...inputs]));
  await removeStaleChunks(outdir, new Set(outputFiles.map((file) => path.basename(file.path))));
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
