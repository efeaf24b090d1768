// The kubelet's eviction signals, computed as it computes them.
import { groupBy } from '../../core/collections.ts';
import { messageOf } from '../../core/errors.ts';
import { isWithin, type Mount } from '../../core/node/mount.ts';
import { readRuntimeFolders, type RuntimeFolders } from '../../platform/cri/read-disk-usage.ts';
import type { Runtime } from '../../platform/cri/runtime.ts';
import type { Reader } from '../../platform/host.ts';
import type { filesystemSpace } from '../../platform/linux/files.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import { runsInPod } from '../../platform/this-process.ts';
import type { Kubelet } from '../node/node.ts';
import type { Given } from '../snapshot.ts';
import type { ReadContext } from '../source.ts';
import type { Reading } from './pressure.ts';

type Context = Pick<ReadContext, 'host' | 'signal'> & Partial<Pick<ReadContext, 'note'>>;

type Role = 'nodefs' | 'imagefs' | 'containerfs';

type Counters = Partial<Record<string, number>>;

/** A runtime that did not answer is not waited for again, until there is a new connection to it. */
const answers = new WeakMap<Runtime, Promise<RuntimeFolders>>();

const CGROUPS = '/sys/fs/cgroup';
const KUBEPODS = /(\/kubepods|[/-]kubepods\.slice)$/;
/** A limit is rounded down to whole pages. */
const ROUNDING_BYTES = 2 ** 20;

/** Cheap enough to poll. Without the runtime, imagefs and containerfs have no reading. */
export async function readSignals(
  { host, signal, note = () => undefined }: Context,
  { kubelet, mounts }: Given<'kubelet', 'mounts'>,
): Promise<Reading[]> {
  const read = host.reader({ signal });
  async function memories(): Promise<Reading[]> {
    const memory = await readMemory(read);
    return [memory, (await readAllocatableMemory(read, memory)) ?? []].flat();
  }
  async function filesystems(): Promise<Reading[]> {
    const folders = await runtimeFolders({ host, signal }, kubelet).catch((error: unknown) => {
      signal.throwIfAborted();
      note(`imagefs and containerfs are not measured: ${messageOf(error)}`, error);
    });
    return readFilesystems(read, mounts ?? (await readMounts()), { nodefs: kubelet.root, ...folders }, note);
  }
  return (await Promise.all([memories(), filesystems(), readPids(read)])).flat();
}

async function runtimeFolders({ host, signal }: Context, { runtimeEndpoint }: Kubelet): Promise<RuntimeFolders> {
  if (runtimeEndpoint === undefined)
    throw new Error("the container runtime's socket was not found; pass --runtime-endpoint");
  const runtime = await host.runtime(runtimeEndpoint);
  const answer = answers.get(runtime) ?? readRuntimeFolders(runtime.channel, signal);
  answers.set(runtime, answer);
  try {
    return await answer;
  } finally {
    if (signal.aborted) answers.delete(runtime);
  }
}

/** Roles that share a filesystem share one measurement, so that they never disagree. */
export async function readFilesystems(
  read: Reader,
  mounts: readonly Mount[],
  folders: Partial<Record<Role, string>>,
  note: (detail: string) => void,
): Promise<Reading[]> {
  const measured = new Map<string, ReturnType<typeof filesystemSpace>>();
  const readings: Reading[] = [];
  for (const [role, folder] of Object.entries(folders) as [Role, string][]) {
    const path = await read('resolveLinks', folder);
    const filesystem = path === undefined ? undefined : mountHolding(mounts, path)?.device;
    if (path === undefined || filesystem === undefined) {
      note(`${role} is not measured: ${folder} is not on this machine`);
      continue;
    }
    const space = measured.get(filesystem) ?? (await read('filesystemSpace', path));
    measured.set(filesystem, space);
    readings.push(
      { signal: `${role}.available`, available: space.freeBytes, capacity: space.bytes, filesystem },
      { signal: `${role}.inodesFree`, available: space.freeInodes, capacity: space.inodes, filesystem },
    );
  }
  return readings.filter(({ capacity }) => capacity > 0);
}

/** Goes down as a lookup does, since the longest path may belong to a mount that a later one hides. */
function mountHolding(mounts: readonly Mount[], path: string): Mount | undefined {
  const onTheWay = mounts.filter((mount) => isWithin(path, mount.path)).sort((a, b) => a.path.length - b.path.length);
  const children = groupBy(onTheWay, ({ parentId }) => parentId);
  const reached = new Set(onTheWay.slice(0, 1));
  for (const { id } of reached) {
    const next = children.get(id)?.find((mount) => mount.id !== id);
    if (next) reached.add(next);
  }
  return [...reached].at(-1);
}

/** The machine's memory less the root cgroup's working set. Unlike MemAvailable, it counts active page cache as used. */
export async function readMemory(read: Reader): Promise<Reading> {
  const machine = await readCounters(read, '/proc/meminfo');
  const capacity = machine.MemTotal;
  if (!capacity) throw new Error('/proc/meminfo does not give MemTotal');
  const workingSet = (await workingSetV1(read)) ?? (await workingSetV2(read)) ?? workingSetOfMachine(machine);
  return { signal: 'memory.available', available: Math.max(0, capacity - Math.max(0, workingSet)), capacity };
}

/**
 * The limit of the cgroup that holds all pods, less its working set. Undefined where the kubelet reserves nothing: that
 * limit is then the machine's memory, which runs short first.
 */
export async function readAllocatableMemory(read: Reader, machine: Reading): Promise<Reading | undefined> {
  const isV1 = (await read('readText', `${CGROUPS}/memory/memory.usage_in_bytes`)) !== undefined;
  const [limitFile, usageFile, inactive] = isV1
    ? (['memory.limit_in_bytes', 'memory.usage_in_bytes', 'total_inactive_file'] as const)
    : (['memory.max', 'memory.current', 'inactive_file'] as const);
  const found = [];
  for (const folder of await findKubepods(read, isV1 ? `${CGROUPS}/memory` : CGROUPS)) {
    const capacity = Number(await read('readText', `${folder}/${limitFile}`));
    const used = Number(await read('readText', `${folder}/${usageFile}`));
    const idle = (await readCounters(read, `${folder}/memory.stat`))[inactive] ?? 0;
    found.push({ capacity, workingSet: Math.max(0, used - idle) });
  }
  // A change of driver leaves an empty cgroup beside the real one.
  const [pods] = found.sort((a, b) => b.workingSet - a.workingSet);
  if (!pods || !(pods.capacity < machine.capacity - ROUNDING_BYTES)) return undefined;
  const { capacity, workingSet } = pods;
  const available = Math.max(0, capacity - workingSet);
  return { signal: 'allocatableMemory.available', available, capacity, excludesBilge: !runsInPod() };
}

/** At the top, or one level down under a `cgroupRoot`. */
async function findKubepods(read: Reader, top: string): Promise<string[]> {
  const entries = async (folder: string): Promise<string[]> =>
    ((await read('listFolder', folder)) ?? []).map((name) => `${folder}/${name}`);
  const first = await entries(top);
  if (first.some((path) => KUBEPODS.test(path))) return first.filter((path) => KUBEPODS.test(path));
  const second = [];
  for (const folder of first.filter((path) => /\/[^/.]+(\.slice)?$/.test(path)))
    second.push(...(await entries(folder)));
  return second.filter((path) => KUBEPODS.test(path));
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

/** Every thread takes a PID, so the lower of the two limits holds. */
export async function readPids(read: Reader): Promise<Reading> {
  const limits = [];
  for (const name of ['pid_max', 'threads-max'])
    limits.push(Number(await read('readText', `/proc/sys/kernel/${name}`)));
  const capacity = Math.min(...limits.filter((limit) => limit > 0));
  const [, tasks] = /\d+\/(\d+)/.exec((await read('readText', '/proc/loadavg')) ?? '') ?? [];
  if (tasks === undefined || capacity === Infinity)
    throw new Error('/proc does not give the number of tasks and its limit');
  return { signal: 'pid.available', available: Math.max(0, capacity - Number(tasks)), capacity };
}
