// Ledgers from a kubelet's /stats/summary. Any figure in it may be missing.
import type { Entry, Ledger, LedgerOwner } from '../ledger.ts';

type FsStats = Partial<
  Record<'capacityBytes' | 'availableBytes' | 'usedBytes' | 'inodes' | 'inodesFree' | 'inodesUsed', number>
>;

interface Consumer {
  name: string;
  memory?: { workingSetBytes?: number };
}

interface PodStats extends Omit<Consumer, 'name'> {
  podRef: { namespace: string; name: string; uid: string };
  containers?: (Consumer & { rootfs?: FsStats; logs?: FsStats })[] | null;
  volume?: (FsStats & { name: string; pvcRef?: { namespace: string; name: string } })[] | null;
  'ephemeral-storage'?: FsStats;
  process_stats?: { process_count?: number };
}

export interface Summary {
  node?: {
    memory?: { workingSetBytes?: number; availableBytes?: number };
    fs?: FsStats;
    runtime?: { imageFs?: FsStats; containerFs?: FsStats };
    rlimit?: { maxpid?: number; curproc?: number };
    systemContainers?: Consumer[] | null;
  };
  pods?: PodStats[] | null;
}

const BYTES = {
  resource: 'disk',
  unit: 'bytes',
  all: 'capacityBytes',
  free: 'availableBytes',
  used: 'usedBytes',
} as const;
const INODES = { resource: 'inodes', unit: 'inodes', all: 'inodes', free: 'inodesFree', used: 'inodesUsed' } as const;
type Measure = typeof BYTES | typeof INODES;

const BASIS = "from the kubelet's summary";

export function ledgersOfSummary(node: string, summary: Summary): Ledger[] {
  const ledgers = [
    ...[BYTES, INODES].flatMap((measure) => [...nodeDisks(summary, measure), ...claims(summary, measure)]),
    ...memory(summary),
    ...pids(summary),
  ];
  return ledgers.map((ledger) => ({ ...ledger, node, entries: ledger.entries.filter(({ amount }) => amount > 0) }));
}

function ownerOf({ podRef: { uid, namespace, name } }: PodStats): LedgerOwner {
  return { kind: 'Pod', uid, namespace, name };
}

function total(entries: Entry[]): number {
  return entries.reduce((sum, { amount }) => sum + amount, 0);
}

/** The summary names no device, and its figures are taken at different moments. */
function isSameFilesystem(a: FsStats, b: FsStats): boolean {
  const apart = Math.abs((a.availableBytes ?? 0) - (b.availableBytes ?? 0));
  return a.capacityBytes === b.capacityBytes && apart <= (a.capacityBytes ?? 0) / 50;
}

function filesystemLedger(name: string, stats: FsStats, measure: Measure, basis: string, entries: Entry[]): Ledger[] {
  const [limit, free] = [stats[measure.all], stats[measure.free]];
  if (!limit || free === undefined) return [];
  return [{ resource: measure.resource, name, unit: measure.unit, used: limit - free, limit, basis, entries }];
}

function nodeDisks({ node = {}, pods }: Summary, measure: Measure): Ledger[] {
  const { fs, runtime: { imageFs, containerFs } = {} } = node;
  if (!fs) return [];
  const amountOf = (stats: FsStats | undefined): number => stats?.[measure.used] ?? 0;
  const layers: Entry[] = [];
  const own: Entry[] = [];
  for (const pod of pods ?? []) {
    const owner = ownerOf(pod);
    const containers = pod.containers ?? [];
    const itsLayers = containers.map(({ name, rootfs }): Entry => ({
      owner,
      use: 'layer',
      name,
      amount: amountOf(rootfs),
    }));
    // From cAdvisor, a log's inodes are those of its whole filesystem.
    const logs = containers
      .filter(({ logs = {} }) => measure === BYTES || logs.inodesUsed !== (logs.inodes ?? 0) - (logs.inodesFree ?? 0))
      .map(({ name, logs }): Entry => ({ owner, use: 'logs', name, amount: amountOf(logs) }));
    // Volumes are measured once a minute, so their free space is no guide. A tmpfs has a capacity of its own.
    const volumes = (pod.volume ?? [])
      .filter(({ pvcRef, capacityBytes }) => !pvcRef && capacityBytes === fs.capacityBytes)
      .map((volume): Entry => ({ owner, use: 'empty-dir', name: volume.name, amount: amountOf(volume) }));
    const rest = amountOf(pod['ephemeral-storage']) - total([...itsLayers, ...logs, ...volumes]);
    layers.push(...itsLayers);
    own.push(...logs, ...volumes, { owner, use: 'pod-files', amount: rest });
  }
  if (measure === BYTES && fs.usedBytes !== undefined) {
    const amount = (fs.capacityBytes ?? 0) - (fs.availableBytes ?? 0) - fs.usedBytes;
    own.push({ owner: { kind: 'Kernel', name: 'reserved-blocks' }, use: 'reserved', amount });
  }

  const imageDisk = imageFs && !isSameFilesystem(imageFs, fs) ? imageFs : fs;
  const layerDisk = containerFs
    ? ([imageDisk, fs].find((disk) => isSameFilesystem(disk, containerFs)) ?? containerFs)
    : imageDisk;
  // containerd's figure is of all its snapshots, the writable layers among them.
  const amount = amountOf(imageFs) - (layerDisk === imageDisk ? total(layers) : 0);
  const images: Entry = { owner: { kind: 'Runtime', name: 'images' }, use: 'image-store', amount };
  const basis = `${BASIS}, which knows only running pods and the images`;
  return [...new Set([fs, imageDisk, layerDisk])].flatMap((disk) =>
    filesystemLedger(disk === fs ? 'nodefs' : disk === imageDisk ? 'imagefs' : 'containerfs', disk, measure, basis, [
      ...(disk === fs ? own : []),
      ...(disk === layerDisk ? layers : []),
      ...(disk === imageDisk ? [images] : []),
    ]),
  );
}

/** A claim's figures are of its whole filesystem, so one that is a folder of the node's tells nothing. */
function claims({ node, pods }: Summary, measure: Measure): Ledger[] {
  const ledgers = new Map<string, Ledger[]>();
  for (const pod of pods ?? []) {
    for (const { pvcRef, name, ...stats } of pod.volume ?? []) {
      if (!pvcRef || stats.capacityBytes === node?.fs?.capacityBytes) continue;
      const claim = `${pvcRef.namespace}/${pvcRef.name}`;
      const entry: Entry = { owner: ownerOf(pod), use: 'volume', name, amount: stats[measure.used] ?? 0 };
      const basis = `${BASIS}; the filesystem of a claim, put down to one pod that mounts it`;
      if (!ledgers.has(claim)) ledgers.set(claim, filesystemLedger(claim, stats, measure, basis, [entry]));
    }
  }
  return [...ledgers.values()].flat();
}

function memory({ node = {}, pods }: Summary): Ledger[] {
  const { workingSetBytes: used, availableBytes } = node.memory ?? {};
  if (used === undefined || availableBytes === undefined) return [];
  const amountOf = (consumer: Pick<Consumer, 'memory'>): number => consumer.memory?.workingSetBytes ?? 0;
  const entries = (pods ?? []).flatMap((pod): Entry[] => {
    const owner = ownerOf(pod);
    const containers = (pod.containers ?? []).map((container): Entry => ({
      owner,
      use: 'processes',
      name: container.name,
      amount: amountOf(container),
    }));
    // The pod's own cgroup also has its sandbox, and what earlier containers left in memory volumes.
    return [...containers, { owner, use: 'processes', amount: Math.max(0, amountOf(pod) - total(containers)) }];
  });
  const seen = new Set<number>();
  for (const system of node.systemContainers ?? []) {
    const amount = amountOf(system);
    // `pods` is their sum. The kubelet and the runtime can share a cgroup, or be in one that holds the pods too.
    if (system.name === 'pods' || seen.has(amount) || amount > used - total(entries)) continue;
    seen.add(amount);
    entries.push({ owner: { kind: 'Unit', name: system.name }, use: 'processes', amount });
  }
  const basis = `working sets, ${BASIS}`;
  return [{ resource: 'memory', name: 'node', unit: 'bytes', used, limit: used + availableBytes, basis, entries }];
}

function pids({ node, pods }: Summary): Ledger[] {
  const { curproc: used, maxpid: limit } = node?.rlimit ?? {};
  if (used === undefined || !limit) return [];
  const entries = (pods ?? []).map((pod): Entry => ({
    owner: ownerOf(pod),
    use: 'processes',
    amount: pod.process_stats?.process_count ?? 0,
  }));
  const basis = `${BASIS}, which counts a pod's processes and not their threads`;
  return [{ resource: 'pids', name: 'node', unit: 'PIDs', used, limit, basis, entries }];
}
