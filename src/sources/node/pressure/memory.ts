import type { Reading } from '../../../model/pressure.ts';
import type { Reader } from '../../../platform/host.ts';

type Counters = Partial<Record<string, number>>;

const CGROUPS = '/sys/fs/cgroup';

/** The machine's memory less the root cgroup's working set. Unlike MemAvailable, it counts active page cache as used. */
export async function readMemory(read: Reader): Promise<Reading> {
  const machine = await readCounters(read, '/proc/meminfo');
  const capacity = machine.MemTotal;
  if (!capacity) throw new Error('/proc/meminfo does not give MemTotal');
  const workingSet = (await workingSetV1(read)) ?? (await workingSetV2(read)) ?? workingSetOfMachine(machine);
  return { signal: 'memory.available', available: Math.max(0, capacity - Math.max(0, workingSet)), capacity };
}

async function workingSetV1(read: Reader): Promise<number | undefined> {
  const usage = await read('readText', `${CGROUPS}/memory/memory.usage_in_bytes`);
  if (usage === undefined) return undefined;
  const { total_inactive_file: inactive = 0 } = await readCounters(read, `${CGROUPS}/memory/memory.stat`);
  return Number(usage) - inactive;
}

/** The true root has no memory.current, so runc adds up its pages. The root of a cgroup namespace has one. */
async function workingSetV2(read: Reader): Promise<number | undefined> {
  const { anon, file = 0, inactive_file: inactive = 0 } = await readCounters(read, `${CGROUPS}/memory.stat`);
  if (anon === undefined) return undefined;
  return Number((await read('readText', `${CGROUPS}/memory.current`)) ?? anon + file) - inactive;
}

/** The same pages, for a kernel whose root cgroup has no memory.stat. */
function workingSetOfMachine(machine: Counters): number {
  const lists = ['Active(anon)', 'Inactive(anon)', 'Active(file)', 'Unevictable'];
  return lists.reduce((sum, list) => sum + (machine[list] ?? 0), 0);
}

async function readCounters(read: Reader, path: string): Promise<Counters> {
  const lines = ((await read('readText', path)) ?? '').matchAll(/^([^\s:]+):? +(\d+)( kB)?$/gm);
  return Object.fromEntries([...lines].map(([, name = '', value, unit]) => [name, Number(value) * (unit ? 1024 : 1)]));
}
