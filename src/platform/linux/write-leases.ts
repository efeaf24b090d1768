import { closeSync, constants, openSync, unlinkSync } from 'node:fs';
import { codeOf } from '../../model/errors.ts';
import { readLease, type LeaseFile } from './leases.ts';
import { libcCall } from './libc.ts';

const flock = libcCall('flock', 'int flock(int fd, int operation)');
const LOCK_EX = 2;
const LOCK_NB = 4;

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

function tryLock(descriptor: number): boolean {
  try {
    flock(descriptor, LOCK_EX | LOCK_NB);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return false;
    throw error;
  }
}

export const leaseWriteOperations = { removeLease };
