// What can be done to bilge's own files. Arguments and results are plain data, since they may cross to a child.
import { randomBytes } from 'node:crypto';
import {
  appendFileSync,
  close,
  closeSync,
  constants,
  fdatasync,
  fstat,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  lstatSync,
  mkdirSync,
  open,
  openSync,
  read,
  readdirSync,
  readFileSync,
  readSync,
  unlinkSync,
  writeFile as writeTo,
  writeSync,
} from 'node:fs';
import {
  access,
  mkdir,
  open as openHandle,
  readdir,
  realpath,
  rename,
  stat,
  unlink,
  writeFile,
} from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

export type FileKind = 'file' | 'folder' | 'pipe' | 'other';

const CHUNK_BYTES = 64 * 1024;

function kindOf(entry: Record<'isFile' | 'isDirectory' | 'isFIFO', () => boolean>): FileKind {
  if (entry.isFile()) return 'file';
  if (entry.isDirectory()) return 'folder';
  return entry.isFIFO() ? 'pipe' : 'other';
}

/** Each takes a path first, or else a descriptor of the process that it runs in. */
export const fileOperations = {
  kind: async (path: string) => kindOf(await stat(path)),
  isProgram: (path: string) =>
    access(path, constants.X_OK).then(
      async () => (await stat(path)).isFile(),
      () => false,
    ),
  /** Links are not followed. */
  list: async (path: string) =>
    (await readdir(path, { withFileTypes: true })).map((entry) => ({ name: entry.name, kind: kindOf(entry) })),
  realpath: (path: string) => realpath(path),
  makeFolder: (path: string) => mkdir(path, { recursive: true, mode: 0o700 }),
  overwrite: (path: string, text: string) => writeFile(path, text),
  writePrivateFile,
  replaceFile,
  size: async (path: string) => (await stat(path)).size,
  /** Up to a chunk of the bytes from `start` to `end`. */
  async readAt(path: string, start: number, end: number): Promise<Buffer> {
    const file = await openHandle(path);
    const buffer = Buffer.alloc(Math.min(end - start, CHUNK_BYTES));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, start).finally(() => file.close());
    return buffer.subarray(0, bytesRead);
  },

  open: (path: string) => promisify(open)(path, constants.O_RDONLY),
  /** Empty at the end. */
  async read(descriptor: number): Promise<Buffer> {
    const { buffer, bytesRead } = await promisify(read)(descriptor, Buffer.alloc(CHUNK_BYTES), 0, CHUNK_BYTES, null);
    return buffer.subarray(0, bytesRead);
  },
  /** NFS tells of a full or lost server only at a sync. */
  async write(descriptor: number, bytes: Buffer): Promise<void> {
    await promisify(writeTo)(descriptor, bytes);
    if (kindOf(await promisify(fstat)(descriptor)) === 'file') await promisify(fdatasync)(descriptor);
  },
  close: (descriptor: number) => promisify(close)(descriptor),
};

/** Synchronous, because from a pod only the child's first thread is sure to be on the node. */
export const journalOperations = {
  appendFileSync: (descriptor: number, text: string) => appendFileSync(descriptor, text),
  closeSync,
  fstatSync(descriptor: number) {
    const { mode, size, uid } = fstatSync(descriptor);
    return { mode, size, uid };
  },
  fsyncSync,
  ftruncateSync,
  lstatSync(path: string) {
    const { mode, size, uid } = lstatSync(path);
    return { mode, size, uid };
  },
  mkdirSync: (path: string, options: { recursive: true; mode: number }) => mkdirSync(path, options),
  openSync,
  readdirSync: (path: string) => readdirSync(path),
  /** Empty at the end. */
  readSync(descriptor: number, most: number): Buffer {
    const buffer = Buffer.allocUnsafe(most);
    return buffer.subarray(0, readSync(descriptor, buffer));
  },
  unlinkSync,
};

/** Replaces a file with one that only its owner can read. A crash or a full disk leaves the old one whole. */
async function writePrivateFile(path: string, text: string | Buffer): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  // A rename would replace the pipe or the device itself: as root, /dev/null.
  if (existing && !existing.isFile()) return writeFile(path, text);

  const target = existing ? await realpath(path) : path;
  const draft = draftFor(target);
  try {
    await writeFile(draft, text, { flag: 'wx', mode: 0o600, flush: true });
    await rename(draft, target);
  } catch (error) {
    await unlink(draft).catch(() => undefined);
    throw error;
  }
}

/**
 * Gives a person's file new content in place, which alone keeps its ACLs and extended attributes on every system. Until
 * that is on disk, the old content is in a copy beside it. Returns why not, if it no longer holds `expected`, or has
 * other names.
 */
async function replaceFile(path: string, content: Buffer, expected: Buffer): Promise<'changed' | 'linked' | undefined> {
  const target = await realpath(path);
  if ((await stat(target)).nlink > 1) return 'linked';
  const copy = draftFor(target);
  const descriptor = openSync(target, 'r+');
  const state = { isWhole: true };
  // Synchronous, so that no signal's handler runs in the middle.
  function fill(bytes: Buffer): void {
    state.isWhole = false;
    for (let at = 0; at < bytes.length;) at += writeSync(descriptor, bytes, at, bytes.length - at, at);
    ftruncateSync(descriptor, bytes.length);
    fsyncSync(descriptor);
    state.isWhole = true;
  }
  try {
    await writeFile(copy, expected, { flag: 'wx', mode: 0o600, flush: true });
    if (!expected.equals(readFileSync(target))) return 'changed';
    fill(content);
    return undefined;
  } catch (error) {
    try {
      if (!state.isWhole) fill(expected);
    } catch (cause) {
      throw Object.assign(new Error(`it could not be written back, and its old text is in ${copy}`, { cause }), {
        code: 'HALF_WRITTEN',
      });
    }
    throw error;
  } finally {
    closeSync(descriptor);
    if (state.isWhole) await unlink(copy).catch(() => undefined);
  }
}

function draftFor(target: string): string {
  return join(dirname(target), `.bilge-${randomBytes(6).toString('hex')}.tmp`);
}
