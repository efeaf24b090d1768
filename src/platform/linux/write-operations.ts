import type { Caller, CallOptions, Workers } from './workers.ts';
import { emptyMount, removeEmptyFolder } from './write-files.ts';
import { unmount } from './write-mounts.ts';

/** What a worker can be asked that changes the node. */
export const writeOperations = { emptyMount, removeEmptyFolder, unmount };

export function writerOn(workers: Workers, options: CallOptions): Caller<typeof writeOperations> {
  return workers.caller(options);
}
