// Turns a split build's ES modules into the functions that scripts/loader.cjs calls.
import path from 'node:path';
import * as esbuild from 'esbuild';

const options = {
  format: 'cjs',
  target: 'node20.19',
  // V8 keeps a chunk's text in memory, at two bytes a character if one comment has a dash or an arrow.
  minifyWhitespace: true,
  lineLimit: 200,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'moduleUrl' },
};

/** Each starts with the names of its sources, for whoever follows a stack trace there. */
export function asCommonJs({ outputFiles, metafile }, project) {
  return Promise.all(
    outputFiles.map(async ({ path: file, text }) => {
      const { inputs } = metafile.outputs[path.relative(project, file).replaceAll(path.sep, '/')];
      const sources = Object.keys(inputs).flatMap((name) => (name.startsWith('src/') ? `// ${name}\n` : []));
      const { code } = await esbuild.transform(text, options);
      return {
        path: file,
        text: `${sources.join('')}(function (module, require, moduleUrl) {\n'use strict';\n${code}})\n`,
      };
    }),
  );
}
