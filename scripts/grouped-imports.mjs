// esbuild makes a chunk for each import(), and one for each set of them that shares code. With an import() for every
// reader and action, a scan would load hundreds of files. So the bundle loads them in a few groups.
import { readFile } from 'node:fs/promises';
import path from 'node:path';
import * as esbuild from 'esbuild';

const DECLARES = /^src\/((leaks|evidence|actions|relieve|teardown|engine)\/|platform\/host\.ts$)/;
const ACTS = /^src\/(actions|teardown|engine)\/|\.action\.ts$/;
const FOR_A_NODE =
  /^src\/(platform\/(linux|cri|systemd)\/|evidence\/(kubelet\/|node\/(local|node)-pods|ledgers\/kernel\/counter))/;

/** An esbuild plugin for a build with these options. A scan still loads no action, and a cluster command no Linux code. */
export async function groupedImports(options) {
  const { inputs } = (await esbuild.build({ ...options, logLevel: 'error' })).metafile;
  const importsOf = (file, kind) => inputs[file]?.imports.filter((each) => each.kind === kind) ?? [];
  const deferredBy = (file) =>
    DECLARES.test(file) ? importsOf(file, 'dynamic-import').filter((each) => each.path.startsWith('src/')) : [];

  function groupOf(file) {
    const loaded = new Set([file]);
    for (const each of loaded) for (const { path } of importsOf(each, 'import-statement')) loaded.add(path);
    const scope = [...loaded].some((each) => FOR_A_NODE.test(each)) ? 'node' : 'cluster';
    return `group:${scope}-${ACTS.test(file) ? 'actions' : 'readers'}`;
  }
  const groups = new Map(
    Object.keys(inputs).flatMap((file) => deferredBy(file).map(({ path }) => [path, groupOf(path)])),
  );

  return {
    name: 'grouped-imports',
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, async ({ path: file }) => {
        const deferred = deferredBy(path.relative(options.absWorkingDir, file).replaceAll(path.sep, '/'));
        if (deferred.length === 0) return undefined;
        let contents = await readFile(file, 'utf8');
        for (const { original, path } of deferred)
          contents = contents.replaceAll(
            `import('${original}')`,
            `import('${groups.get(path)}').then((all) => all['${path}'])`,
          );
        return { contents, loader: 'ts' };
      });
      build.onResolve({ filter: /^group:/ }, ({ path }) => ({ path, namespace: 'group' }));
      build.onLoad({ filter: /^/, namespace: 'group' }, ({ path: group }) => ({
        contents: [...groups]
          .flatMap(([file, its]) => (its === group ? `export * as '${file}' from './${file}';` : []))
          .join('\n'),
        resolveDir: options.absWorkingDir,
      }));
    },
  };
}
