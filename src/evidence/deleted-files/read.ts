import type { Host } from '../../platform/host.ts';
import type { Descriptor } from '../../platform/linux/descriptors.ts';
import { waitUntilApart } from '../node/second-sighting.ts';
import type { ReadContext } from '../source.ts';
import { isOnPurpose, isTemporary, type DeletedFile } from './deleted-file.ts';
import type { DeletedFileOperations, Walk } from './worker.ts';

/** Programs keep small, unlinked files on purpose, as locks and scratch space. */
const LEAST_BYTES = 2 ** 20;
const LONGEST_PAUSE_MS = 5 * 60_000;

/** By the parts of the reading that makes it. */
const walks = new WeakMap<object, Promise<Walk>>();
const latest = new WeakMap<Host, { files: DeletedFile[]; walkedAt: number }>();

export async function readDeletedFiles(context: ReadContext, parts: object): Promise<DeletedFile[]> {
  const { host, signal, note, watch, youngestMs = 0 } = context;
  if (process.geteuid?.() !== 0) note("only root sees the files of other users' processes");
  const read = host.reader<DeletedFileOperations>({ signal, deadlineMs: 30_000, canWait: true });
  const find = (pids?: number[]): Promise<Walk> => read('findDeletedFiles', LEAST_BYTES, pids);

  // A walk is a third of an agent's work. For a part of --min-age it follows the holders that it knows, until one lets go.
  const last = watch && latest.get(host);
  let { walkedAt = -Infinity } = last ?? {};
  let files: DeletedFile[] | undefined;
  if (last && performance.now() - walkedAt < Math.min(youngestMs / 2, LONGEST_PAUSE_MS)) {
    const { files: held } = await find([
      ...new Set(last.files.flatMap(({ holders }) => holders.map(({ pid }) => pid))),
    ]);
    const keys = new Set(held.map(keyOf));
    if (last.files.every((file) => keys.has(keyOf(file)))) files = held;
  }
  if (!files) {
    walkedAt = performance.now();
    const walk = find();
    walks.set(parts, walk);
    ({ files } = await walk);
  }

  const suspects = new Set(files.filter(mayBeLog).map(keyOf));
  if (await waitUntilApart(context, suspects)) ({ files } = await find());
  latest.set(host, { files, walkedAt });
  return files.map((file) => ({ ...file, isStillWritten: mayBeLog(file) && suspects.has(keyOf(file)) }));
}

/** Undefined unless this reading has begun a walk of all processes, and that ends well. */
export async function inotifySeenIn(parts: object): Promise<Descriptor[] | undefined> {
  return (await walks.get(parts)?.catch(() => undefined))?.inotify;
}

function mayBeLog(file: DeletedFile): boolean {
  const hasWriter = file.holders.some(({ use }) => use === 'writes');
  return file.isStillWritten === true && hasWriter && !isTemporary(file) && !isOnPurpose(file);
}

function keyOf({ filesystem, inode, path }: DeletedFile): string {
  return `deleted ${filesystem} ${inode} ${path}`;
}
