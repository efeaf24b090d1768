import { waitUntilApart } from '../node/second-sighting.ts';
import type { ReadContext } from '../source.ts';
import { isOnPurpose, isTemporary, type DeletedFile } from './deleted-file.ts';
import type { DeletedFileOperations } from './worker.ts';

/** Programs keep small, unlinked files on purpose, as locks and scratch space. */
const LEAST_BYTES = 2 ** 20;
export async function readDeletedFiles({ host, signal, note }: ReadContext): Promise<DeletedFile[]> {
  if (process.geteuid?.() !== 0) note("only root sees the files of other users' processes");
  const find = (): Promise<DeletedFile[]> =>
    host.reader<DeletedFileOperations>({ signal, deadlineMs: 30_000, canWait: true })('findDeletedFiles', LEAST_BYTES);

  let files = await find();
  const suspects = new Set(files.filter(mayBeLog).map(keyOf));
  if (await waitUntilApart({ host, signal }, suspects)) files = await find();
  return files.map((file) => ({ ...file, isStillWritten: mayBeLog(file) && suspects.has(keyOf(file)) }));
}

function mayBeLog(file: DeletedFile): boolean {
  const hasWriter = file.holders.some(({ use }) => use === 'writes');
  return file.isStillWritten === true && hasWriter && !isTemporary(file) && !isOnPurpose(file);
}

function keyOf({ filesystem, inode, path }: DeletedFile): string {
  return `deleted ${filesystem} ${inode} ${path}`;
}
