import { closeSync, constants, openSync, unlinkSync } from 'node:fs';
import { tryLock } from './flock.ts';
import { readLease, type LeaseFile } from './leases.ts';

/** Under host-local's own lock, so that the address cannot change hands between the comparison and the unlink. */
function removeLease(folder: string, expected: LeaseFile): 'removed' | 'changed' | 'locked' {
  const lock = openSync(`${folder}/lock`, constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    if (!tryLock(lock)) return 'locked';
    const lease = readLease(folder, expected.address);
    if (lease?.text !== expected.text || lease.changedAt !== expected.changedAt) return 'changed';
    unlinkSync(`${folder}/${expected.address}`);
    return 'removed';
  } finally {
    closeSync(lock);
  }
}

export const leaseWriteOperations = { removeLease };
