// `npm start [-- FLAGS]`: builds bilge and scans the user's cluster, or the demo's recording if there is none.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { project } from './dependencies.mjs';
import './prepare.mjs';

const leaksFound = 1;
const couldNotTell = 2;

async function scan(flags) {
  const child = spawn(process.execPath, [path.join(project, 'dist/bilge.js'), 'scan', ...flags], {
    cwd: process.env.INIT_CWD, // where npm was run, which paths among the flags are relative to
    stdio: ['inherit', 'inherit', 'pipe'],
  });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    stderr += text;
    process.stderr.write(text);
  });
  const [status] = await once(child, 'close');
  return { status: status ?? couldNotTell, stderr };
}

const flags = process.argv.slice(2);
let result = await scan(flags);
if (result.status === couldNotTell && result.stderr.includes('no Kubernetes credentials')) {
  console.error('\nThere is no cluster to scan, so here is `bilge scan --demo`, which reads a recording.\n');
  result = await scan(['--demo', ...flags]);
}
process.exitCode = result.status === leaksFound ? 0 : result.status;
