// Runs a command, and prints its time and the peak resident memory of its process, and of it with its children.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';

const [program, ...args] = process.argv.slice(2);
const started = performance.now();
const child = spawn(program, args, { stdio: 'inherit' });
let [own, withChildren] = [0, 0];

function read(pid, entry) {
  try {
    return readFileSync(`/proc/${pid}/${entry}`, 'utf8');
  } catch {
    return '';
  }
}

const mebibytes = (pid, entry, field) =>
  Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(read(pid, entry))?.[1] ?? 0) / 1024;

const sampler = setInterval(() => {
  const children = read(child.pid, `task/${child.pid}/children`).split(' ').filter(Boolean);
  own = Math.max(own, mebibytes(child.pid, 'status', 'VmHWM'));
  // Children share Node's own pages with their parent, so only their private memory is added.
  const added = children.reduce((sum, pid) => sum + mebibytes(pid, 'status', 'RssAnon'), 0);
  withChildren = Math.max(withChildren, own, mebibytes(child.pid, 'status', 'VmRSS') + added);
}, 10);

child.on('exit', () => {
  clearInterval(sampler);
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  console.error(`${seconds} s, peak ${own.toFixed(0)} MiB, ${withChildren.toFixed(0)} MiB with its children`);
});
