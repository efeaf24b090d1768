// An inotify watch does not keep its filesystem alive, and the kernel drops it when that filesystem is destroyed.
// So it tells whether an unmount really freed a tmpfs, even when what holds it shows nowhere in /proc.
import { libcCall } from './libc.ts';
import { procText } from './processes.ts';

export interface FilesystemWatch {
  pid: number;
  fd: number;
  watch: number;
}

const IN_CLOEXEC = 0o2000000;
const IN_UNMOUNT = 0x2000;
const IN_DONT_FOLLOW = 0x2000000;

const inotifyInit = libcCall('inotify_init1', 'int inotify_init1(int)');
const addWatch = libcCall('inotify_add_watch', 'int inotify_add_watch(int, const void *, uint32_t)');

let fd: number | undefined;

/** The watch lives as long as the calling process. */
export function watchFilesystem(mountPath: string): FilesystemWatch {
  fd ??= inotifyInit(IN_CLOEXEC);
  return { pid: process.pid, fd, watch: addWatch(fd, mountPath, IN_UNMOUNT | IN_DONT_FOLLOW) };
}

/** Undefined when the watching process has ended, and cannot tell. */
export function isDestroyed({ pid, fd, watch }: FilesystemWatch): boolean | undefined {
  const watches = procText(pid, `fdinfo/${String(fd)}`);
  return watches ? !watches.includes(`inotify wd:${watch.toString(16)} `) : undefined;
}
