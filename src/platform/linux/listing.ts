// Lists and measures a folder's entries with no object or string for any of them, which is what keeps up with du.
import { endianness } from 'node:os';
import { lazily } from '../../core/collections.ts';
import { pathFromBytes, pathToBytes } from '../../core/path-bytes.ts';
import { addressOf, bareCall, callNumber, lastError } from './libc.ts';

/** Some 300 entries, which a cold disk gives in a few seconds at worst. */
const BATCH_BYTES = 8192;
/** Offsets in a `linux_dirent64`. */
const [LENGTH_AT, TYPE_AT, NAME_AT] = [16, 18, 19];
const [DT_UNKNOWN, DT_DIR] = [0, 4];
/** AT_SYMLINK_NOFOLLOW, AT_NO_AUTOMOUNT, AT_EMPTY_PATH and AT_STATX_DONT_SYNC */
const STATX_FLAGS = 0x100 | 0x800 | 0x1000 | 0x4000;
/** STATX_TYPE, STATX_NLINK, STATX_INO and STATX_BLOCKS */
const STATX_MASK = 0x1 | 0x4 | 0x100 | 0x400;
const [S_IFMT, S_IFDIR] = [0o170000, 0o040000];
const BLOCK_BYTES = 512;
/** The halves of `stx_blocks`. */
const [LOW, HIGH] = endianness() === 'LE' ? [12, 13] : [13, 12];

const [batch, status] = [new ArrayBuffer(BATCH_BYTES), new ArrayBuffer(256)];
const [batchBytes, batch16] = [Buffer.from(batch), new Uint16Array(batch)];
const [status16, status32, status64] = [new Uint16Array(status), new Uint32Array(status), new BigUint64Array(status)];

const native = lazily(() => ({
  syscall: bareCall('long syscall(long, long, uintptr_t, size_t)'),
  statx: bareCall('int statx(int, uintptr_t, int, int, uintptr_t)'),
  getdents64: callNumber('getdents64'),
  batchAt: addressOf(batch),
  statusAt: addressOf(status),
}));

/** A place in the latest batch of entries. Every listing fills the same memory, so a batch is used up before the next. */
export class Listing {
  readonly #native = native();
  #folder = -1;
  #at = 0;
  #next = 0;
  #end = 0;

  /** Reads the next batch of an open folder. False at its end. */
  read(folder: number): boolean {
    const { syscall, getdents64, batchAt } = this.#native;
    [this.#folder, this.#next] = [folder, 0];
    this.#end = syscall(getdents64, folder, batchAt, BATCH_BYTES);
    if (this.#end < 0) throw lastError('getdents64');
    return this.#end > 0;
  }

  /** Moves to the batch's next entry, if it has one. */
  next(): boolean {
    if (this.#next >= this.#end) return false;
    this.#at = this.#next;
    this.#next += batch16[(this.#at + LENGTH_AT) / 2] ?? BATCH_BYTES;
    return true;
  }

  /** Moves to one entry, in place of a batch. The empty name is the folder itself. */
  choose(folder: number, name: string): void {
    [this.#folder, this.#at, this.#next, this.#end] = [folder, 0, 0, 0];
    batchBytes[TYPE_AT] = DT_UNKNOWN;
    batchBytes[NAME_AT + (name === '' ? 0 : pathToBytes(name).copy(batchBytes, NAME_AT))] = 0;
  }

  get name(): string {
    const start = this.#at + NAME_AT;
    return pathFromBytes(batchBytes.toString('latin1', start, batchBytes.indexOf(0, start)));
  }

  /** Some filesystems do not tell, and only `isFolder` shows it. */
  get isListedAsFolder(): boolean {
    return batchBytes[this.#at + TYPE_AT] === DT_DIR;
  }

  /** Comes before the fields below. */
  measure(): void {
    const { statx, batchAt, statusAt } = this.#native;
    if (statx(this.#folder, batchAt + this.#at + NAME_AT, STATX_FLAGS, STATX_MASK, statusAt) < 0)
      throw lastError('statx');
  }

  get isFolder(): boolean {
    return ((status16[14] ?? 0) & S_IFMT) === S_IFDIR;
  }

  /** Allocated, so a sparse file counts for what it takes. */
  get bytes(): number {
    return ((status32[LOW] ?? 0) + (status32[HIGH] ?? 0) * 2 ** 32) * BLOCK_BYTES;
  }

  get links(): number {
    return status32[4] ?? 0;
  }

  get inode(): bigint {
    return status64[4] ?? 0n;
  }
}
