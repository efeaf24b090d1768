// Opens folders one name at a time, so that the kernel refuses every symlink and every mount on the way.
// Device numbers cannot do this: a bind mount from the same disk has its parent's.
import { closeSync, constants, fstatSync, openSync, readdirSync } from 'node:fs';
import { codeOf } from '../../core/errors.ts';
import { pathFromBytes, pathToBytes } from '../../core/path-bytes.ts';
import { tolerating } from './files.ts';
import { libcCall } from './libc.ts';
import { mountIdIn, procText } from './processes.ts';

const SYS_OPENAT2 = 437;
const RESOLVE_NO_XDEV = 0x1;
const RESOLVE_NO_SYMLINKS = 0x4;
const RESOLVE_BENEATH = 0x8;
export const O_PATH = 0o10000000;
/** A handle for lookups only, which asks nothing of the filesystem's server. */
export const FOLDER = O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW;
/** A handle to list a folder by. For root, that leaves its access time alone. */
export const LISTING =
  constants.O_DIRECTORY | constants.O_NOFOLLOW | (process.geteuid?.() === 0 ? constants.O_NOATIME : 0);

const how = BigUint64Array.of(0n, 0n, BigInt(RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH));
const openat2 = libcCall('openat2', 'long syscall(long, long, const void *, const void *, size_t)');

/** A name inside an open folder, as a path that no rename or symlink above it can redirect. */
export function inFolder(folder: number, name: string): Buffer {
  if (/^\.{0,2}$|\//.test(name)) throw new Error(`"${name}" is not the name of an entry in a folder`);
  return pathToBytes(`/proc/self/fd/${folder}/${name}`);
}

export function namesIn(folder: number): string[] {
  return readdirSync(`/proc/self/fd/${folder}/.`, 'latin1').map(pathFromBytes).sort();
}

export function mountIdOf(fd: number): number {
  const id = mountIdIn(procText('self', `fdinfo/${fd}`));
  if (id === undefined) throw new Error('this kernel does not tell which mount a folder is on (Linux 3.15 does)');
  return id;
}

/** For Linux before 5.6. A file can be a mount point too, so the mount is compared before the kind is asked. */
function openChildByMountId(parent: number, name: string): number {
  const child = openSync(inFolder(parent, name), O_PATH | constants.O_NOFOLLOW);
  try {
    if (mountIdOf(child) !== mountIdOf(parent))
      throw Object.assign(new Error(`${name} is a mount point`), { code: 'EXDEV' });
    if (!fstatSync(child).isDirectory()) throw Object.assign(new Error(`${name} is not a folder`), { code: 'ENOTDIR' });
    return child;
  } catch (error) {
    closeSync(child);
    throw error;
  }
}

/** Opens the folder `name` inside an open one. Throws EXDEV at a mount, and ENOTDIR or ELOOP at a symlink. */
export function openChild(parent: number, name: string, flags = FOLDER): number {
  how[0] = BigInt(flags);
  try {
    return openat2(SYS_OPENAT2, parent, name, how, how.byteLength);
  } catch (error) {
    // An old seccomp profile answers a call that it does not know with EPERM.
    if (codeOf(error) !== 'ENOSYS' && codeOf(error) !== 'EPERM') throw error;
    const child = openChildByMountId(parent, name);
    return flags === FOLDER ? child : using(child, () => reopen(child, flags));
  }
}

/** In a user namespace, even root may not spare the access time of every folder. */
export function reopen(folder: number, flags: number): number {
  const path = `/proc/self/fd/${folder}/.`;
  return tolerating('EPERM')(() => openSync(path, flags)) ?? openSync(path, flags & ~constants.O_NOATIME);
}

export function using<Result>(fd: number, use: (fd: number) => Result): Result {
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** Opens an absolute path, counted from `root`, across mounts but through no symlink. */
export function openFolder(path: string, root = '/'): number {
  return path
    .split('/')
    .filter((name) => name !== '')
    .reduce((parent, name) => using(parent, () => openSync(inFolder(parent, name), FOLDER)), openSync(root, FOLDER));
}
