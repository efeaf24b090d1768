// `bilge agent` with no pause between readings, which its --interval does not allow: soak.js CYCLES [FLAG...]
// It prints a line of JSON for every tenth of them, and then stops as it would for SIGTERM.
import { readdirSync, readFileSync } from 'node:fs';
import { getHeapStatistics } from 'node:v8';
import { Command } from 'commander';
import { addAgentFlags } from '../src/cli/flags.ts';
import { agent } from '../src/daemon/agent/command.ts';
import type { AgentFlags } from '../src/daemon/options.ts';
import { ACTION_NAMES } from '../src/engine/actions.ts';
import { Host } from '../src/platform/host.ts';
import { memoryOf } from './memory.mjs';

const [, , count = '', ...rest] = process.argv;
const cycles = Number(count);
const flags = addAgentFlags(new Command(), ACTION_NAMES).parse(rest, { from: 'user' }).opts<AgentFlags>();

/**
 * Of resident memory, the most. Of the rest the least, which a leak raises and nothing in passing does: garbage, the
 * history being saved, the connection that a heartbeat leaves open for 30 s, or a worker being replaced.
 */
const fresh = { heap: Infinity, rss: 0, withChildren: 0, descriptors: Infinity, children: Infinity };
let seen = fresh;
let cycle = 0;

function look(): void {
  const { now, withChildren } = memoryOf(process.pid);
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').split(' ').length - 1;
  seen = {
    heap: Math.min(seen.heap, getHeapStatistics().used_heap_size / 2 ** 20),
    rss: Math.max(seen.rss, now),
    withChildren: Math.max(seen.withChildren, withChildren),
    descriptors: Math.min(seen.descriptors, readdirSync('/proc/self/fd').length),
    children: Math.min(seen.children, children),
  };
}

function print(): void {
  if (seen !== fresh) console.log(JSON.stringify({ cycle, seconds: Math.round(process.uptime()), ...seen }));
  seen = fresh;
}

const { betweenReadings } = Host.prototype;
Host.prototype.betweenReadings = function (this: Host): void {
  if (++cycle <= cycles) look();
  if (cycle % Math.ceil(cycles / 10) === 0) print();
  if (cycle === cycles) process.kill(process.pid, 'SIGTERM');
  betweenReadings.call(this);
};

await agent({ ...flags, interval: 1 });
print();
