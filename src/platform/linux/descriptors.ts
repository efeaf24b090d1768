// Other processes' descriptors. Nothing here asks anything of the filesystem that one points into.
import { codeOf } from '../../core/errors.ts';
import { libcCall } from './libc.ts';

export interface Descriptor {
  pid: number;
  fd: number;
}

/** Where the link of an inotify instance's descriptor points. */
export const INOTIFY_LINK = 'anon_inode:inotify';

const SYS_KCMP: Partial<Record<string, number>> = {
  x64: 312,
  arm64: 272,
  riscv64: 272,
  arm: 378,
  ppc64: 354,
  s390x: 343,
};
const KCMP_FILE = 0;
const ORDERS = [0, -1, 1];

const kcmp = libcCall('kcmp', 'long syscall(long, long, long, long, long, long)');

let isOffered = true;

/**
 * Orders descriptors by the open file behind them: zero for two that `fork` or `dup` made of one. Undefined once either
 * has been closed, and where kcmp(2) or koffi is missing.
 */
export function compareFiles(a: Descriptor, b: Descriptor): number | undefined {
  const call = SYS_KCMP[process.arch];
  if (!isOffered || call === undefined) return undefined;
  try {
    return ORDERS[kcmp(call, a.pid, b.pid, KCMP_FILE, a.fd, b.fd)];
  } catch (error) {
    isOffered = ['EBADF', 'ESRCH', 'EPERM'].includes(codeOf(error) ?? '');
    return undefined;
  }
}
