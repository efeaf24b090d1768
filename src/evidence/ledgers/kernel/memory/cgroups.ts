// What the kernel has charged to each cgroup. A page is charged to one, however many share it. This runs in the worker.
import { existsSync } from 'node:fs';
import { childCgroups, textOf } from '../../../../platform/linux/cgroups.ts';
import { listFolder } from '../../../../platform/linux/files.ts';
import { containerIdIn, ownerOfCgroup } from '../cgroup-owner.ts';

/** In bytes, with all that is beneath the cgroup. Inactive cached files are left out, as the kubelet leaves them out. */
export interface Charges {
  anon: number;
  cache: number;
  shared: number;
  /** By kind. cgroup v1 has only `unsorted`. */
  kernel: Record<string, number>;
}

export interface ChargedCgroup {
  name: string;
  charges: Charges;
  /** Its own processes, for one that is neither a pod's nor a unit's. */
  pids?: number[];
  /** A pod's containers, and nothing of a unit's but pods. */
  children: ChargedCgroup[];
}

export interface MemorySurvey {
  /** /proc/meminfo, in bytes. */
  machine: Counters;
  /** Set where the top cgroup is not the machine's, as on a node of kind's. */
  isContained: boolean;
  top: ChargedCgroup;
  /** Free pages that each CPU keeps at hand, which MemFree leaves out. */
  spareBytes: number;
  socketBytes: number;
  slabs: { name: string; amount: number }[];
}

type Counters = Partial<Record<string, number>>;

const MOST_DEPTH = 6;

interface MemoryQuery {
  root: string;
  proc: string;
  /** Only the top cgroup is read. */
  isShallow?: boolean;
}

export function surveyMemory({ root, proc, isShallow }: MemoryQuery): MemorySurvey {
  const isV1 = existsSync(`${root}/memory/memory.stat`);
  const hierarchy = isV1 ? `${root}/memory` : root;
  const isContained = isV1 ? !existsSync(`${hierarchy}/release_agent`) : existsSync(`${hierarchy}/memory.current`);
  const machine = countersIn(textOf(`${proc}/meminfo`));
  const hasHugePages = !isContained && hugePageBytes(machine) > 0;

  function chargesOf(path: string, isContainer: boolean): Charges | undefined {
    const text = textOf(`${hierarchy}${path}/memory.stat`);
    if (!text) return undefined;
    const stat = countersIn(text);
    const pages = isV1
      ? workingSet(stat.total_rss, stat.total_cache, stat.total_shmem, stat.total_inactive_file)
      : workingSet(stat.anon, stat.file, stat.shmem, stat.inactive_file);
    if (isContainer) return { ...pages, kernel: {} };
    const kernel = isV1 ? { unsorted: numberIn(`${hierarchy}${path}/memory.kmem.usage_in_bytes`) } : kernelIn(stat);
    const huge = hasHugePages ? hugePagesIn(`${root}${isV1 ? '/hugetlb' : ''}${path}`) : 0;
    return { ...pages, kernel: { ...kernel, 'huge-pages': huge } };
  }

  function visit(parent: string, name: string, depth: number): ChargedCgroup[] {
    const path = `${parent}/${name}`;
    const charges = chargesOf(path, false);
    if (!charges) return [];
    const owner = ownerOfCgroup(name);
    if (!owner) {
      // What a child gains or loses while it is read would pass for that of cgroups that are gone.
      const content = inside(path, depth);
      return [{ name, ...content, charges: lowerOf(charges, chargesOf(path, false) ?? charges) }];
    }
    const children = childCgroups(hierarchy + path).flatMap((child) => {
      if (owner.kind === 'Unit') return ownerOfCgroup(child)?.kind === 'Pod' ? visit(path, child, depth + 1) : [];
      const own = chargesOf(`${path}/${child}`, true);
      return own ? { name: child, charges: own, children: [] } : [];
    });
    return [{ name, charges, children }];
  }

  function inside(path: string, depth: number): Pick<ChargedCgroup, 'pids' | 'children'> {
    // The pods of a cluster that runs in a container here are that container's.
    const goesOn = depth < MOST_DEPTH && !isShallow && containerIdIn(path) === undefined;
    const names = goesOn ? childCgroups(hierarchy + path) : [];
    const pids = (textOf(`${hierarchy}${path}/cgroup.procs`)?.match(/\d+/g) ?? []).map(Number);
    return { pids, children: names.flatMap((name) => visit(path, name, depth + 1)) };
  }

  const cached = (machine.Cached ?? 0) + (machine.Buffers ?? 0);
  const charges = (isContained ? chargesOf('', false) : undefined) ?? {
    ...workingSet(machine.AnonPages, cached, machine.Shmem, machine['Inactive(file)']),
    kernel: {},
  };
  const top = { name: '', charges, ...inside('', 0) };
  return { machine, isContained, top, ...(isContained ? { spareBytes: 0, socketBytes: 0, slabs: [] } : pools(proc)) };
}

/** Pages that were given back with MADV_FREE are anonymous, yet on the list of inactive files. */
function workingSet(anon = 0, file = 0, shared = 0, inactive = 0): Omit<Charges, 'kernel'> {
  const cache = file - shared - inactive;
  return { anon: Math.max(0, anon + Math.min(0, cache)), cache: Math.max(0, cache), shared };
}

function lowerOf(a: Charges, b: Charges): Charges {
  const lower = (kind: 'anon' | 'cache' | 'shared'): number => Math.min(a[kind], b[kind]);
  return { ...a, anon: lower('anon'), cache: lower('cache'), shared: lower('shared') };
}

function kernelIn(stat: Counters): Record<string, number> {
  const { slab = 0, pagetables = 0, kernel_stack: stacks = 0, percpu = 0, vmalloc = 0, sock = 0, kernel = 0 } = stat;
  const known = { slab, 'page-tables': pagetables + (stat.sec_pagetables ?? 0), stacks, 'per-cpu': percpu, vmalloc };
  const other = kernel - Object.values(known).reduce((sum, bytes) => sum + bytes, 0);
  return { ...known, sockets: sock, other: Math.max(0, other) };
}

function hugePagesIn(folder: string): number {
  const files = (listFolder(folder) ?? []).filter((name) => /^hugetlb\.\w+\.(current|usage_in_bytes)$/.test(name));
  return files.reduce((sum, name) => sum + numberIn(`${folder}/${name}`), 0);
}

/** The whole pool, in use or not. Linux before 4.16 tells only of the default size. */
export function hugePageBytes({ Hugetlb, HugePages_Total = 0, Hugepagesize = 0 }: Counters): number {
  return Hugetlb ?? HugePages_Total * Hugepagesize;
}

function pools(proc: string): Pick<MemorySurvey, 'spareBytes' | 'socketBytes' | 'slabs'> {
  const [pages, bytes] = [
    parseInt(textOf(`${proc}/self/statm`) ?? '', 10),
    countersIn(textOf(`${proc}/self/status`)).VmSize,
  ];
  const pageBytes = 2 ** Math.round(Math.log2((bytes ?? NaN) / pages)) || 4096;
  const bytesIn = (file: string, pattern: RegExp): number =>
    [...(textOf(`${proc}/${file}`) ?? '').matchAll(pattern)].reduce(
      (sum, [, count]) => sum + Number(count) * pageBytes,
      0,
    );
  const caches = (textOf(`${proc}/slabinfo`) ?? '').matchAll(/^(\S+)(?: +\d+){4} +(\d+) :.* slabdata +\d+ +(\d+)/gm);
  return {
    spareBytes: bytesIn('zoneinfo', /^ +count: +(\d+)$/gm),
    socketBytes: bytesIn('net/sockstat', /^(?:TCP|UDP):.* mem (\d+)$/gm),
    slabs: [...caches].map(([, name = '', each, slabs]) => ({
      name,
      amount: Number(each) * Number(slabs) * pageBytes,
    })),
  };
}

function numberIn(file: string): number {
  return Number(textOf(file) ?? 0);
}

function countersIn(text = ''): Counters {
  const counters: Counters = {};
  for (const [, name = '', value, unit] of text.matchAll(/^([^\s:]+):?[\t ]+(\d+)( kB)?$/gm))
    counters[name] = Number(value) * (unit ? 1024 : 1);
  return counters;
}
