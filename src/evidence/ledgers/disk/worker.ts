// The worker's calls for the ledgers of disks. The walk has processes of its own.
import { groupBy } from '../../../core/collections.ts';
import type { NodeProcess } from '../../../core/node/holder.ts';
import { procText } from '../../../platform/linux/processes.ts';
import type { DeletedFile } from '../../deleted-files/deleted-file.ts';
import { deletedFileOperations } from '../../deleted-files/worker.ts';
import type { LedgerOwner } from '../ledger.ts';
import { findFilesystems, type Filesystems } from './find-filesystems.ts';
import { findTrees } from './find-trees.ts';

/** One owner's deleted files on one filesystem. */
export interface DeletedTally {
  device: string;
  owner: LedgerOwner;
  bytes: number;
  files: number;
  largest: (Pick<DeletedFile, 'path' | 'bytes'> & Pick<NodeProcess, 'pid' | 'command'>)[];
}

export type DiskOperations = typeof diskOperations;

const MOST_NAMED = 5;

export const diskOperations = { listFilesystems, findTrees, tallyDeletedFiles };

function listFilesystems({ root }: { root: string }): Filesystems {
  return findFilesystems(procText('self', 'mountinfo') ?? '', root);
}

/** A file that several hold goes to the one that writes it, or else to the first. */
function tallyDeletedFiles(): DeletedTally[] {
  const held = deletedFileOperations
    .findDeletedFiles(0)
    .files.flatMap(({ filesystem: device, path, bytes, holders }) => {
      const holder = holders.find(({ use }) => use === 'writes') ?? holders[0];
      return holder ? { device, owner: ownerOf(holder), path, bytes, pid: holder.pid, command: holder.command } : [];
    });
  return [...groupBy(held, ({ device, owner }) => JSON.stringify([device, owner])).values()].flatMap((files) => {
    const [first] = files.sort((a, b) => b.bytes - a.bytes);
    if (!first) return [];
    return {
      device: first.device,
      owner: first.owner,
      bytes: files.reduce((sum, { bytes }) => sum + bytes, 0),
      files: files.length,
      largest: files.slice(0, MOST_NAMED).map(({ path, bytes, pid, command }) => ({ path, bytes, pid, command })),
    };
  });
}

function ownerOf({ pid, command, unit, podUid }: NodeProcess): LedgerOwner {
  if (podUid !== undefined) return { kind: 'Pod', uid: podUid };
  return unit === undefined ? { kind: 'Process', pid, command } : { kind: 'Unit', name: unit };
}
