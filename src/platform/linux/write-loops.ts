import { constants, openSync } from 'node:fs';
import type { FileIdentity } from '../../core/node/loop.ts';
import { using } from './beneath.ts';
import { tolerating } from './files.ts';
import { libcCall } from './libc.ts';
import { backingOf } from './loops.ts';

const LOOP_CLR_FD = 0x4c01;

const ioctl = libcCall('ioctl', 'int ioctl(int, unsigned long, int)');

/** One that is still open elsewhere is detached by the kernel when it is closed. */
export function detachLoop(device: string): void {
  using(openSync(device, 'r'), (fd) => ioctl(fd, LOOP_CLR_FD, 0));
}

/**
 * An exclusive open fails while it is mounted in any namespace, or another device is built on it. While it is open, its
 * number cannot go to another file.
 */
export function detachUnusedLoop(device: string, number: string, file: FileIdentity): 'detached' | 'busy' | 'changed' {
  const descriptor = tolerating('EBUSY')(() => openSync(device, constants.O_RDONLY | constants.O_EXCL));
  if (descriptor === undefined) return 'busy';
  return using(descriptor, (fd) => {
    const backing = backingOf(fd, number);
    if (backing?.device !== file.device || backing.inode !== file.inode) return 'changed';
    ioctl(fd, LOOP_CLR_FD, 0);
    return 'detached';
  });
}
