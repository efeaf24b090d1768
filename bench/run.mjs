// `npm run bench [-- NAME...]`: runs bench/rows/NAME.mjs, or all of them, and prints a Markdown table.
import { mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { availableParallelism, loadavg } from 'node:os';
import path from 'node:path';
import { installDependencies } from '../scripts/dependencies.mjs';
import { Bench, project } from './bench.mjs';

const all = (await readdir(path.join(project, 'bench/rows'))).map((file) => path.basename(file, '.mjs'));
const names = process.argv.length > 2 ? process.argv.slice(2) : all;
const unknown = names.find((name) => !all.includes(name));
if (unknown) {
  console.error(`bench: there is no row named ${unknown}; choose from ${all.join(', ')}`);
  process.exit(2);
}

installDependencies();
const { build } = await import('../scripts/build.mjs');
const folder = path.join(project, '.build', `bench-${process.pid}`);
const bench = new Bench(path.join(folder, 'bin'));
await build(folder);
await mkdir(bench.bin);
await symlink('../bilge.js', path.join(bench.bin, 'bilge'));

console.log(
  `Node ${process.versions.node}, ${availableParallelism()} cores, load ${loadavg()[0].toFixed(1)} at the start\n`,
);
for (const name of names) {
  console.error(`bench: ${name}`);
  try {
    await (await import(`./rows/${name}.mjs`)).default(bench);
  } catch (error) {
    console.error(`bench: ${name} failed: ${error.message}`);
    process.exitCode = 1;
  }
}
await rm(folder, { recursive: true });
console.log(['| Work | Measured | Baseline | Target | |', '| - | - | - | - | - |', ...bench.rows].join('\n'));
