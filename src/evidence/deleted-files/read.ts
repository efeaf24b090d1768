import type { Host } from '../../platform/host.ts';
import type { Descriptor } from '../../platform/linux/descriptors.ts';
import { waitUntilApart } from '../node/second-sighting.ts';
import type { ReadContext } from '../source.ts';
import { isOnPurpose, isTemporary, type DeletedFile } from './deleted-file.ts';
import type { DeletedFileOperations, Walk } from './worker.ts';

/** Programs keep small, unlinked files on purpose, as locks and scratch space. */
const LEAST_BYTES = 2 ** 20;
const LONGEST_PAUSE_MS = 5 * 60_000;

interface Known {
  files: DeletedFile[];
  /** When all processes were last looked at. */
  walkedAt: number;
}

type Find = (pids?: number[]) => Promise<Walk>;

/** By the parts of the reading that makes it. */
const walks = new WeakMap<object, Promise<Walk>>();
const latest = new WeakMap<Host, Known>();

export async function readDeletedFiles(context: ReadContext, parts: object): Promise<DeletedFile[]> {
  const { host, signal, note, watch, youngestMs = 0 } = context;
  if (process.geteuid?.() !== 0) note("only root sees the files of other users' processes");
  const read = host.reader<DeletedFileOperations>({ signal, deadlineMs: 30_000, canWait: true });
  const find: Find = (pids) => read('findDeletedFiles', LEAST_BYTES, pids);

  // A walk is a third of an agent's work, so it makes one only after a part of --min-age.
  const last = watch && latest.get(host);
  const isRecent = last && performance.now() - last.walkedAt < Math.min(youngestMs / 2, LONGEST_PAUSE_MS);
  const known = (isRecent ? await followHolders(last, find) : undefined) ?? (await walkAll(find, parts));

  const suspects = new Set(known.files.filter(mayBeLog).map(keyOf));
  const { files } = (await waitUntilApart(context, suspects)) ? await find() : known;
  latest.set(host, { ...known, files });
  return files.map((file) => ({ ...file, isStillWritten: mayBeLog(file) && suspects.has(keyOf(file)) }));
}

async function walkAll(find: Find, parts: object): Promise<Known> {
  const walkedAt = performance.now();
  const walk = find();
  walks.set(parts, walk);
  return { files: (await walk).files, walkedAt };
}

/** Undefined once one of them has let go: another process may have the file. */
async function followHolders(last: Known, find: Find): Promise<Known | undefined> {
  const { files } = await find([...new Set(last.files.flatMap(({ holders }) => holders.map(({ pid }) => pid)))]);
  const keys = new Set(files.map(keyOf));
  return last.files.every((file) => keys.has(keyOf(file))) ? { ...last, files } : undefined;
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
