import { availableParallelism } from 'node:os';
import { messageOf } from '../../../core/errors.ts';
import { listed } from '../../../core/prose.ts';
import { withDeadline } from '../../../platform/abort.ts';
import { runsInPod } from '../../../platform/this-process.ts';
import type { Kubelet } from '../../node/node.ts';
import type { ReadContext } from '../../source.ts';
import type { Ledger } from '../ledger.ts';
import { countAll, newCount, type DiskCount } from './count.ts';
import { entriesOf } from './entries.ts';
import type { Filesystem } from './filesystem.ts';
import { readRuntimeClaims } from './runtime-claims.ts';
import { WalkerProcess } from './walker-process.ts';
import type { DeletedTally, DiskOperations } from './worker.ts';

type Layout = Pick<Kubelet, 'root' | 'podLogsDir' | 'runtimeEndpoint'>;

interface Books {
  counts: DiskCount[];
  common: ReadonlySet<string>;
  /** Unset if they were not counted. */
  deleted?: DeletedTally[];
}

const USUAL_LAYOUT: Layout = { root: '/var/lib/kubelet', podLogsDir: '/var/log/pods' };
/** Each takes about 10 MiB, and the node's pods need its cores and its disks too. */
const MOST_WALKERS = 2;
const RUNTIME_MS = 15_000;
const PROC_MS = 30_000;
const SHARES_BLOCKS = /^(xfs|btrfs|zfs|bcachefs)$/;

export async function readDiskLedgers(context: ReadContext, earlier: { kubelet?: Kubelet }): Promise<Ledger[]> {
  const { host, signal, note, ledgers: { totalsOnly, only = () => true, budgetMs } = {} } = context;
  const layout = earlier.kubelet ?? USUAL_LAYOUT;
  const { filesystems, unreachable } = await host.reader<DiskOperations>({ signal })('listFilesystems', layout);
  if (unreachable.length > 0) note(`could not reach the filesystem at ${listed(unreachable)}`);
  const ledgers = filesystems.flatMap(totalsOf).filter((ledger) => only(ledger));
  if (totalsOnly || ledgers.length === 0) return ledgers;

  const wanted = filesystems.filter(({ device }) => ledgers.some(({ filesystem }) => filesystem === device));
  const keep = (until: AbortSignal): Promise<Books> => keepBooks({ ...context, signal: until }, layout, wanted);
  const { counts, common, deleted } = await (budgetMs === undefined
    ? keep(signal)
    : withDeadline(budgetMs, signal, keep));
  if (counts.some(({ hasMissed }) => hasMissed))
    note(process.geteuid?.() === 0 ? 'some folders could not be read' : "only root can read other users' folders");
  if (counts.some(({ isCovered }) => isCovered))
    note('what lies beneath mount points was not seen: that takes root, and Linux 5.2');

  return ledgers.map((ledger) => {
    const count = counts.find(({ filesystem }) => filesystem.device === ledger.filesystem);
    if (!count) return { ...ledger, isPartial: true };
    const entries = entriesOf(count, ledger.resource === 'disk' ? 'bytes' : 'inodes', common, deleted ?? []);
    return { ...ledger, entries, ...((count.unfinished > 0 || count.hasMissed || !deleted) && { isPartial: true }) };
  });
}

/** What is reserved for root counts as used, as it does for the kubelet. */
function totalsOf(filesystem: Filesystem): Ledger[] {
  const { device, name, bytes, availableBytes, inodes, freeInodes } = filesystem;
  const ledgers: Ledger[] = [
    { resource: 'disk', name, unit: 'bytes', used: bytes - availableBytes, limit: bytes, entries: [] },
    { resource: 'inodes', name, unit: 'inodes', used: inodes - freeInodes, limit: inodes, entries: [] },
  ];
  // btrfs has no limit on inodes, and a tmpfs need have none at all.
  return ledgers
    .filter(({ limit }) => limit > 0)
    .map((ledger) => ({ ...ledger, filesystem: device, basis: basisOf(filesystem, ledger) }));
}

function basisOf({ type, views }: Filesystem, { resource }: Ledger): string | undefined {
  const remarks = [
    !views.some(({ root }) => root === '/') &&
      'only some folders of this filesystem are mounted here, and the others are not accounted for',
    resource === 'disk' &&
      SHARES_BLOCKS.test(type) &&
      `${type}'s own records are not accounted for, and cloned or compressed files can add up to more than is used`,
  ];
  return remarks.filter((remark) => remark !== false).join('; ') || undefined;
}

/** Undefined unless each filesystem keeps a count, and is walked from its root. */
function inodesToWalk(filesystems: Filesystem[]): number | undefined {
  const isKnown = filesystems.every(({ inodes, views }) => inodes > 0 && views.some(({ root }) => root === '/'));
  return isKnown ? filesystems.reduce((sum, { inodes, freeInodes }) => sum + inodes - freeInodes, 0) : undefined;
}

/** Once the signal aborts, it returns what it has. */
async function keepBooks(context: ReadContext, layout: Layout, filesystems: Filesystem[]): Promise<Books> {
  const { host, signal, note, ledgers: { budgetMs = Infinity, progress } = {} } = context;
  const read = host.reader<DiskOperations>({ signal, deadlineMs: PROC_MS });
  const until = performance.now() + budgetMs;
  const isLean = host.options.lean ?? runsInPod();
  const length = isLean ? 1 : Math.min(MOST_WALKERS, availableParallelism());
  const walkers = Array.from({ length }, () => new WalkerProcess(signal, isLean));
  const deleting = read('tallyDeletedFiles').catch((error: unknown) => {
    if (!signal.aborted) note(`deleted files were not counted: ${messageOf(error)}`, error);
    return undefined;
  });
  try {
    for (const walker of walkers) walker.start();
    const runtime = await readRuntimeClaims(context, layout.runtimeEndpoint, Math.min(RUNTIME_MS, budgetMs / 2));
    const { trees, common } = await read('findTrees', { ...layout, filesystems, runtime });
    const counts = filesystems.map((filesystem) => newCount(filesystem, trees));
    const extent = { total: inodesToWalk(filesystems), unit: 'inodes', until };
    const onProgress = (): void =>
      progress?.('Counting files', { ...extent, done: counts.reduce((sum, { total }) => sum + total.inodes, 0) });
    await countAll(counts, walkers, { signal, sliceMs: 50, note, onProgress });
    return { counts, common, deleted: await deleting };
  } catch (error) {
    if (!signal.aborted) throw error;
    return { counts: [], common: new Set() };
  } finally {
    await Promise.all(walkers.map((walker) => walker.close()));
  }
}
