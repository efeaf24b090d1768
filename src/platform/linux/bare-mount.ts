// Opens a mount without the mounts inside it, which shows what they cover and cannot lead into one that is hung.
import { closeSync } from 'node:fs';
import { mountIdOf, openFolder } from './beneath.ts';
import { tolerating } from './files.ts';
import { libcCall } from './libc.ts';

export interface OpenMount {
  folder: number;
  /** False where the kernel would not clone it: before Linux 5.2, for a user who is not root, or in a user namespace. */
  isBare: boolean;
  close(): void;
}

const SYS_OPEN_TREE = 428;
/** OPEN_TREE_CLONE, AT_EMPTY_PATH and O_CLOEXEC */
const CLONE_FLAGS = 0x1 | 0x1000 | 0o2000000;

const openTree = libcCall('open_tree', 'long syscall(long, long, const void *, long)');

/**
 * The mount itself is held open too, so unmounting it fails meanwhile. With only the clone held it would succeed, and a
 * driver would go on to detach a disk whose filesystem is still live.
 */
export function openBare({ id, path }: { id: number; path: string }): OpenMount {
  const original = openFolder(path);
  try {
    if (mountIdOf(original) !== id) throw Object.assign(new Error(`${path} is another mount now`), { code: 'ESTALE' });
    const clone = tolerating(
      'ENOSYS',
      'EPERM',
      'EINVAL',
      'ENOSPC',
    )(() => openTree(SYS_OPEN_TREE, original, '', CLONE_FLAGS));
    const close = (): void => [clone ?? [], original].flat().forEach((folder) => closeSync(folder));
    return { folder: clone ?? original, isBare: clone !== undefined, close };
  } catch (error) {
    closeSync(original);
    throw error;
  }
}
