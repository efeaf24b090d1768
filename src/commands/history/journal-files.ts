// Finds this machine's journals, and reads them line by line. A child makes every call, since the disk may be the fault.
import { constants } from 'node:fs';
import { join } from 'node:path';
import { codeOf, messageOf } from '../../core/errors.ts';
import type { SourceStatus } from '../../core/report.ts';
import { entryFromPod, MOST_JOURNALS, pastJournalFolders, TEMPORARY_FOLDER } from '../../engine/journal.ts';
import { FileProcess, type FileProcessOptions } from '../../platform/own-files/file-process.ts';
import { localTemporaryFolder } from '../../platform/own-files/locate.ts';

export interface JournalPlaces extends Pick<FileProcessOptions, 'deadlineMs' | 'script'> {
  /** The config's. */
  folder?: string;
  /** In place of that one, the usual places and the temporary ones. */
  candidates?: string[];
}

/** Something that history lacks. Without a `code`, no action can be missing for it that the reader could expect. */
export type Gap = Pick<SourceStatus, 'code'> & { detail: string };

/** `text` is unset for one that is too long to hold. */
export interface Line {
  text?: string;
  isUnended?: boolean;
}

const NAME = /^journal-.*\.jsonl$/;
const CHUNK_BYTES = 1024 * 1024;
/** A Job with some thousands of pods. */
const LONGEST_LINE_BYTES = 64 * 1024 * 1024;
const NEWLINE = 0x0a;
const WRITABLE_BY_OTHERS = 0o022;

export class JournalFiles {
  readonly gaps: Gap[] = [];
  readonly #places: JournalPlaces;
  /** Folders that have stopped answering, so that each is waited for once. */
  readonly #silent = new Set<string>();
  #child?: FileProcess;

  constructor(places: JournalPlaces) {
    this.#places = places;
  }

  /** By file name, the newest first: the folders that hold it, in the order in which a run moves through them. */
  async list(): Promise<[name: string, folders: string[]][]> {
    const { folder, candidates } = this.#places;
    const folders = candidates ?? [...pastJournalFolders(folder, process.env), ...(await this.#temporaryFolders())];
    const found = new Map<string, string[]>();
    for (const each of folders) {
      const names = (await this.#namesIn(each)).filter((name) => NAME.test(name));
      for (const name of names) found.set(name, [...(found.get(name) ?? []), each]);
      if (names.length >= MOST_JOURNALS) this.gaps.push({ detail: `${each} is full, so older journals have gone` });
    }
    return [...found].sort(([a], [b]) => (a < b ? 1 : -1));
  }

  /** Ends early, with a gap, if the file cannot be read to its end. */
  async *lines(folder: string, name: string, signal: AbortSignal): AsyncGenerator<Line[]> {
    if (this.#silent.has(folder)) return;
    const path = join(folder, name);
    const fs = await this.#fs();
    let descriptor;
    try {
      // Opening a pipe would wait for a writer.
      descriptor = await fs.call('openSync', path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
      const stats = await fs.call('fstatSync', descriptor);
      const distrust = whyNotOwn(stats, constants.S_IFREG);
      if (distrust !== undefined) {
        this.gaps.push({ code: 'forbidden', detail: `${path} is left out: ${distrust}` });
        return;
      }
      const splitter = new LineSplitter();
      // What a run that is still going adds is for the next reading.
      for (let left = stats.size; left > 0;) {
        signal.throwIfAborted();
        const chunk = await fs.call('readSync', descriptor, Math.min(left, CHUNK_BYTES));
        left = chunk.length === 0 ? 0 : left - chunk.length;
        yield splitter.take(chunk);
      }
      yield splitter.end();
    } catch (error) {
      this.#fail(folder, path, error);
    } finally {
      if (descriptor !== undefined) await fs.call('closeSync', descriptor).catch(() => undefined);
    }
  }

  close(): void {
    this.#child?.close();
  }

  /** Anyone may make a folder of such a name there. */
  async #temporaryFolders(): Promise<string[]> {
    const parent = localTemporaryFolder();
    const own = [];
    for (const name of (await this.#namesIn(parent)).filter((each) => TEMPORARY_FOLDER.test(each))) {
      const stats = await (await this.#fs()).call('lstatSync', join(parent, name)).catch(() => undefined);
      if (stats?.uid === (process.getuid?.() ?? 0) && !whyNotOwn(stats, constants.S_IFDIR))
        own.push(join(parent, name));
    }
    return own;
  }

  async #namesIn(folder: string): Promise<string[]> {
    try {
      return await (await this.#fs()).call('readdirSync', folder);
    } catch (error) {
      this.#fail(folder, folder, error);
      return [];
    }
  }

  #fail(folder: string, path: string, error: unknown): void {
    const code = codeOf(error) ?? '';
    if (['ENOENT', 'ENOTDIR'].includes(code)) return;
    if (this.#child?.hasEnded) this.#silent.add(folder);
    const isDenied = ['EACCES', 'EPERM', 'ELOOP'].includes(code);
    this.gaps.push({ code: isDenied ? 'forbidden' : 'error', detail: `cannot read ${path}: ${messageOf(error)}` });
  }

  async #fs(): Promise<FileProcess> {
    const { deadlineMs, script } = this.#places;
    if (!this.#child || this.#child.hasEnded)
      this.#child = new FileProcess({ deadlineMs, script, entry: await entryFromPod() });
    return this.#child;
  }
}

/** An undo makes what a journal says, with the rights of whoever runs it. */
function whyNotOwn({ mode, uid }: { mode: number; uid: number }, type: number): string | undefined {
  if ((mode & constants.S_IFMT) !== type) return 'it is not a plain file';
  const own = process.getuid?.();
  if (own === undefined) return undefined;
  if (uid !== own && uid !== 0) return 'it belongs to another user';
  return (mode & WRITABLE_BY_OTHERS) === 0 ? undefined : 'other users may write it';
}

class LineSplitter {
  #pieces: Buffer[] = [];
  #bytes = 0;

  take(chunk: Buffer): Line[] {
    const lines = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.#add(chunk.subarray(start, end));
      if (this.#bytes > 0) lines.push(this.#line());
      start = end + 1;
    }
    this.#add(chunk.subarray(start));
    return lines;
  }

  end(): Line[] {
    return this.#bytes > 0 ? [{ ...this.#line(), isUnended: true }] : [];
  }

  #add(piece: Buffer): void {
    this.#bytes += piece.length;
    if (this.#bytes > LONGEST_LINE_BYTES) this.#pieces = [];
    else this.#pieces.push(piece);
  }

  #line(): Line {
    const text = this.#bytes > LONGEST_LINE_BYTES ? undefined : Buffer.concat(this.#pieces).toString();
    [this.#pieces, this.#bytes] = [[], 0];
    return { text };
  }
}
