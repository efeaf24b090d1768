#!/usr/bin/env node
// The build's bilge.js. It loads the chunks as `require` would, but with the bytecode that the build made for this Node.
/* eslint-disable @typescript-eslint/no-require-imports -- it is the CommonJS loader */
'use strict';
const { existsSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { Script } = require('node:vm');

const cache = join(__dirname, 'code-cache', `${process.version}-${process.arch}`);
// V8 refuses bytecode that was made under other flags.
const isCached = process.execArgv.length === 0 && existsSync(cache);
const moduleUrl = pathToFileURL(__filename).href;
const chunks = new Map();

function load(name) {
  if (!name.startsWith('./')) return require(name);
  if (!chunks.has(name)) {
    const [filename, chunk] = [join(__dirname, name), {}];
    const cachedData = isCached ? readFileSync(join(cache, `${name}.bin`)) : undefined;
    new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext()(chunk, load, moduleUrl);
    chunks.set(name, chunk.exports ?? {});
  }
  return chunks.get(name);
}

load('./main.js');
