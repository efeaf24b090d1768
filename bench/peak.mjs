// Runs a command, and prints its time and the peak resident memory of its process, and of it with its children.
// With --json first, that is the last line of stderr as JSON, with the exit status.
import { spawn } from 'node:child_process';
import { memoryOf } from './memory.mjs';

const asJson = process.argv[2] === '--json';
const [program, ...args] = process.argv.slice(asJson ? 3 : 2);
const started = performance.now();
const child = spawn(program, args, { stdio: 'inherit' });
let [own, withChildren] = [0, 0];

const sampler = setInterval(() => {
  const now = memoryOf(child.pid);
  own = Math.max(own, now.peak);
  withChildren = Math.max(withChildren, own, now.withChildren);
}, 10);

child.on('exit', (status) => {
  clearInterval(sampler);
  const ms = performance.now() - started;
  const words = `${(ms / 1000).toFixed(1)} s, peak ${own.toFixed(0)} MiB, ${withChildren.toFixed(0)} MiB with its children`;
  console.error(asJson ? `\n${JSON.stringify({ status, ms, mib: own, mibWithChildren: withChildren })}` : words);
});
