// Compiles a build's chunks for scripts/loader.cjs. Only the Node that made the bytecode can use it.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

const thisFile = fileURLToPath(import.meta.url);

/** In a process of its own, with none of the caller's flags. */
export async function writeCodeCache(folder, node = process.execPath) {
  await promisify(execFile)(node, [thisFile, folder], { env: {} });
}

function compile(folder) {
  const [caches, partial] = [path.join(folder, 'code-cache'), path.join(folder, 'code-cache/partial')];
  rmSync(caches, { recursive: true, force: true });
  mkdirSync(partial, { recursive: true });
  for (const name of readdirSync(folder).filter((each) => /^(main|chunk-\w+)\.js$/.test(each))) {
    // Or it would hold only the top level. The flags are recorded in it, and so must be the usual ones again by then.
    setFlagsFromString('--no-lazy');
    const script = new Script(readFileSync(path.join(folder, name), 'utf8'), { filename: name });
    setFlagsFromString('--lazy');
    writeFileSync(path.join(partial, `${name}.bin`), script.createCachedData());
  }
  renameSync(partial, path.join(caches, `${process.version}-${process.arch}`));
}

if (process.argv[1] === thisFile) compile(process.argv[2]);
