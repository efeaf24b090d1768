import { libcCall } from './libc.ts';

const FLAGS = { plain: 0, detach: 2 };
const UMOUNT_NOFOLLOW = 8;

export type UnmountMode = keyof typeof FLAGS;

const umount2 = libcCall('umount2', 'int umount2(const void *, int)');

/** The system call itself: umount(8) stats the path first, and so blocks on a hung mount. */
export function unmount(path: string, mode: UnmountMode): void {
  umount2(path, FLAGS[mode] | UMOUNT_NOFOLLOW);
}
