// Tells whether a path leads over a filesystem that may hang, without asking anything of such a filesystem.
import { closeSync, lstatSync, openSync, readlinkSync, readSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, isAbsolute, join, sep } from 'node:path';
import { unescapeField } from '../../core/node/mountinfo.ts';

export interface Location {
  /** The same file, by a path that means the same to another process: not through /dev/fd or the working directory. */
  path: string;
  /** The first mount point on the way that may hang. */
  mount?: string;
}

/** A type that is not listed may have a server. */
const LOCAL_TYPE =
  /^(ext[234]|xfs|btrfs|zfs|f2fs|vfat|overlay|squashfs|erofs|(dev)?tmpfs|ramfs|rootfs|proc|sysfs|devpts|cgroup2?|nsfs)$/;
/** Some 12,000 mounts. Beyond them, starting a child soon takes less time than reading on. */
const MOST_TABLE_BYTES = 2 * 1024 * 1024;
const TABLE_LIFE_MS = 1000;
const MOST_LINKS = 40;

/** The shell's status for a program that it did not find. */
export const NOT_FOUND = 127;

let table: { readAt: number; mounts: Set<string> | undefined } | undefined;

export function locate(path: string): Location {
  if (process.platform !== 'linux' || path === '') return { path };
  if (!table || performance.now() - table.readAt > TABLE_LIFE_MS)
    table = { mounts: doubtfulMounts(), readAt: performance.now() };
  const { mounts } = table;
  if (mounts?.size === 0) return { path };
  return walk(path, (step) => mounts?.has(step) ?? !/^\/((dev|proc)(\/|$)|$)/.test(step));
}

/** `$TMPDIR`, unless that may hang and one of the usual places cannot. */
export function localTemporaryFolder(): string {
  return [tmpdir(), '/var/tmp', '/tmp'].find((folder) => locate(folder).mount === undefined) ?? tmpdir();
}

function walk(path: string, mayHang: (step: string) => boolean): Location {
  try {
    // getcwd(2) asks nothing of the filesystem.
    const names = (isAbsolute(path) ? path : `${process.cwd()}/${path}`).split('/');
    let [real, links] = ['/', 0];
    for (let name = names.shift(); name !== undefined && links <= MOST_LINKS; name = names.shift()) {
      const next = join(real, name);
      if (mayHang(next)) return { path: [next, ...names].join('/'), mount: next };
      if (!lstatSync(next).isSymbolicLink()) {
        real = next;
        continue;
      }
      links += 1;
      const target = readlinkSync(next);
      if (isAbsolute(target)) real = '/';
      names.unshift(...target.split('/'));
    }
  } catch {
    // It ends on a local filesystem, where the call itself will say what is wrong, or at a pipe, which has no path.
  }
  return { path };
}

/** Undefined when any path may hang. */
function doubtfulMounts(): Set<string> | undefined {
  try {
    const text = readTable();
    if (text === undefined) return undefined;
    const paths = new Set<string>();
    for (const line of text.trimEnd().split('\n')) {
      const [, path, type] = line.split(' ', 3);
      if (path === undefined || type === undefined) return undefined;
      if (!LOCAL_TYPE.test(type)) paths.add(unescapeField(path));
    }
    return paths.has('/') ? undefined : paths;
  } catch {
    return undefined;
  }
}

/** The kernel writes this one sooner than mountinfo. */
function readTable(): string | undefined {
  const buffer = Buffer.allocUnsafe(MOST_TABLE_BYTES);
  const file = openSync('/proc/self/mounts', 'r');
  try {
    for (let size = 0; size < buffer.length;) {
      const bytes = readSync(file, buffer, size, buffer.length - size, null);
      if (bytes === 0) return buffer.toString('latin1', 0, size);
      size += bytes;
    }
    return undefined;
  } finally {
    closeSync(file);
  }
}

/**
 * What to give `spawn`, which blocks this process until the program has been found and loaded. Where that may hang, a
 * shell does it instead, and can be killed.
 */
export function launchOf(
  command: string,
  args: string[],
  { PATH = '' }: NodeJS.ProcessEnv,
): { command: string; args: string[]; isByShell: boolean } {
  const places = command.includes(sep) ? [command] : PATH.split(delimiter).map((folder) => join(folder, command));
  const isByShell = places.some((place) => locate(place).mount !== undefined);
  return isByShell
    ? { command: '/bin/sh', args: ['-c', 'exec "$0" "$@"', command, ...args], isByShell }
    : { command, args, isByShell };
}
