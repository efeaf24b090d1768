import type { Caller, CallOptions, Workers } from './workers.ts';
import { clearKubeletTree, emptyMount, removeEmptyFolder, removeEntries } from './write-files.ts';
import { makePrivate, unmount } from './write-mounts.ts';

/** What a worker can be asked that changes the node. */
export const writeOperations = { clearKubeletTree, emptyMount, makePrivate, removeEmptyFolder, removeEntries, unmount };

export function writerOn(workers: Workers, options: CallOptions): Caller<typeof writeOperations> {
  return workers.caller(options);
}
