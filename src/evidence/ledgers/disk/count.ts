// Hands the trees to walkers, and adds up what they report. All that is known is here, so a walker can be killed at any time.
import { posix } from 'node:path';
import { formatDuration } from '../../../core/duration.ts';
import { messageOf } from '../../../core/errors.ts';
import { isWithin } from '../../../core/node/mount.ts';
import type { Filesystem, Tree } from './filesystem.ts';
import type { Ruler, Size, SizeRecord } from './recorder.ts';
import type { Order, Progress, Task } from './walker.ts';

/** With all that is inside it. */
export interface Sized extends Size {
  isFile?: boolean;
  /** The large ones, by name. */
  inside?: Map<string, Sized>;
}

export interface DiskCount {
  filesystem: Filesystem;
  /** Among them is one for each view, with all that is in no other. */
  trees: (Tree & { size: Sized })[];
  total: Size;
  /** Jobs that have not ended. */
  unfinished: number;
  hasMissed: boolean;
  isCovered: boolean;
}

export interface WalkerLink {
  /** Undefined if it did not answer in time. After that, or a failure, the next call goes to a new process. */
  walk(order: Order, deadlineMs: number): Promise<Progress | undefined>;
}

interface Counting {
  signal: AbortSignal;
  sliceMs: number;
  note: (detail: string) => void;
  onProgress: () => void;
}

/** A folder or file is named from this share of what is used, which bounds the number of records. */
const LEAST_SHARE = 1 / 4096;
const LEAST = { bytes: 64 * 1024, inodes: 16 };
const STALL_MS = 30_000;

export function newCount(filesystem: Filesystem, claimed: Tree[]): DiskCount {
  const { device, views } = filesystem;
  const own = claimed.filter((tree) => tree.device === device && views.some(({ root }) => isWithin(tree.folder, root)));
  const rests = views
    .filter(({ root }) => !own.some(({ folder }) => folder === root))
    .map(({ root: folder, path }): Tree => ({ owner: { kind: 'Path', path }, use: 'folder', path, device, folder }));
  const trees = [...rests, ...own].map((tree) => ({ ...tree, size: { bytes: 0, inodes: 0, files: 0 } }));
  return {
    filesystem,
    trees,
    total: { bytes: 0, inodes: 0, files: 0 },
    unfinished: 0,
    hasMissed: false,
    isCovered: false,
  };
}

/** Files that share blocks can add up to more than is used. */
export function rulerOf({ filesystem, total }: DiskCount): Ruler {
  const { type, bytes, availableBytes, reservedBytes, inodes, freeInodes } = filesystem;
  return {
    leastBytes: Math.max(LEAST.bytes, LEAST_SHARE * Math.max(total.bytes, bytes - availableBytes - reservedBytes)),
    leastInodes: Math.max(LEAST.inodes, LEAST_SHARE * Math.max(total.inodes, inodes - freeInodes)),
    countsEachLink: type.endsWith('tmpfs'),
  };
}

/** Pods' trees come first, then the filesystems with the fewest files. It returns early when the signal aborts. */
export async function countAll(counts: DiskCount[], walkers: WalkerLink[], counting: Counting): Promise<void> {
  const { signal, sliceMs, note, onProgress } = counting;
  const usedInodes = ({ filesystem }: DiskCount): number => filesystem.inodes - filesystem.freeInodes;
  const smallestFirst = counts.toSorted((a, b) => usedInodes(a) - usedInodes(b));
  let queue = [true, false]
    .flatMap((isPods) => smallestFirst.map((count) => ({ count, tasks: tasksOf(count, isPods) })))
    .filter(({ tasks }) => tasks.length > 0);
  for (const { count } of queue) count.unfinished++;
  const idle = [...walkers];
  const running = new Set<Promise<void>>();

  async function run(walker: WalkerLink, count: DiskCount, tasks: Task[]): Promise<void> {
    let job: Order['job'] = { views: count.filesystem.views, stops: stopsOf(count), tasks };
    for (let isDone = false; !isDone; job = undefined) {
      // One piece is kept in stock, so that a walker which runs dry waits for nobody.
      const shouldShare = walkers.length > 1 && queue.length === 0;
      const progress = await walker.walk({ job, ruler: rulerOf(count), sliceMs, shouldShare }, STALL_MS);
      if (!progress) throw new Error(`it did not answer within ${formatDuration(STALL_MS)}`);
      for (const record of progress.records) add(count, record);
      count.hasMissed ||= progress.hasMissed;
      count.isCovered ||= progress.isCovered;
      if (progress.shared.length > 0) {
        count.unfinished++;
        queue.push({ count, tasks: progress.shared });
        dispatch();
      }
      isDone = progress.isDone;
      onProgress();
      if (!isDone) signal.throwIfAborted();
    }
    count.unfinished--;
  }

  function dispatch(): void {
    while (!signal.aborted) {
      const [walker, next] = [idle[0], queue[0]];
      if (!walker || !next) return;
      idle.shift();
      queue.shift();
      const work: Promise<void> = run(walker, next.count, next.tasks)
        .catch((error: unknown) => {
          if (!signal.aborted) note(`${next.count.filesystem.name} was not counted in full: ${messageOf(error)}`);
          queue = queue.filter(({ count }) => count !== next.count);
        })
        .then(() => {
          running.delete(work);
          idle.push(walker);
          dispatch();
        });
      running.add(work);
    }
  }

  dispatch();
  while (running.size > 0) await Promise.all(running);
}

/** A volume with a filesystem of its own can be of any size, and waits its turn. */
function tasksOf({ trees, filesystem }: DiskCount, isPods: boolean): Task[] {
  return trees.flatMap(({ owner, folder }, tree): Task | [] => {
    const isView = filesystem.views.some(({ root }) => root === folder);
    if (isPods !== (!isView && (owner.kind === 'Pod' || owner.kind === 'Pods'))) return [];
    // It may be a file.
    return isView ? { tree, folder } : { tree, folder: posix.dirname(folder), only: [posix.basename(folder)] };
  });
}

/** ZFS mounts a snapshot when its folder is opened. */
function stopsOf({ trees, filesystem }: DiskCount): string[] {
  return trees.map(({ folder }) => folder).concat(filesystem.type === 'zfs' ? '/.zfs' : []);
}

function add({ trees, total }: DiskCount, record: SizeRecord): void {
  const tree = trees[record.tree];
  if (!tree) return;
  const chain: Sized[] = [tree.size];
  let size = tree.size;
  for (const name of record.folder.slice(tree.folder.length).split('/').filter(Boolean)) {
    const next = size.inside?.get(name) ?? { bytes: 0, inodes: 0, files: 0 };
    (size.inside ??= new Map()).set(name, next);
    chain.push((size = next));
  }
  if (record.isFile) size.isFile = true;
  for (const each of [total, ...chain]) {
    each.bytes += record.bytes;
    each.inodes += record.inodes;
    each.files += record.files;
  }
}
