// The files under a path, through folders and archives. Nothing is unpacked to disk, so no name in an archive is opened.
import { relative, sep } from 'node:path';
import { InputError } from '../../core/errors.ts';
import type { OnProgress } from '../../core/progress.ts';
import { formatCount } from '../../core/prose.ts';
import { onFile, readChunks } from '../own-files/index.ts';
import { meterOf } from '../own-files/meter.ts';
import { filesBelow } from '../own-files/walk.ts';
import { ArchiveLimit, gunzipped, Inflation, type Bytes, type Peeked } from '../packed.ts';
import { whyUnreadable } from '../text-file.ts';
import type { Entry } from './entry.ts';

export interface Found {
  /** For messages. A file in an archive is named as if that were a folder. */
  name: string;
  /** The way to it from the path that was given, which is empty for that path itself. */
  below: string[];
}

export interface Visitor {
  /** What it throws goes to `fail`. */
  read(file: Found, content: Peeked): Promise<void>;
  fail(file: Found, cause: string): void;
}

const MOST_NESTED = 3;
const MOST_ENTRIES = 1_000_000;

const ARCHIVE = /\.(tar|tgz|tar\.gz|zip)$/i;
const WANTED = /\.((json|jsonl|ndjson|ya?ml)(\.gz)?|tar|tgz|tar\.gz|zip)$/i;
/** macOS leaves a binary ._NAME for each file that it archives. */
const PASSED_OVER = /^(\.(?!\.?$)|__MACOSX$|node_modules$)/;
/** By their first bytes. */
const OTHER_PACKERS = { xz: 'fd377a585a00', bzip2: '425a68', zstd: '28b52ffd' };

interface Unpacking {
  visitor: Visitor;
  inflation: Inflation;
  entries: number;
}

/** Visits the file that is named, and the JSON and YAML in a folder or an archive. */
export async function visitFiles(path: string, name: string, visitor: Visitor, progress?: OnProgress): Promise<void> {
  const isFolder = path !== '-' && (await onFile('kind', path).catch(() => undefined)) === 'folder';
  const files: { path: string; error?: unknown }[] = isFolder ? [] : [{ path }];
  if (isFolder) for await (const each of filesBelow(path, WANTED, PASSED_OVER)) files.push(each);
  const paths = files.map((each) => each.path);
  const meter = progress && (await meterOf(paths, 'Reading', progress));
  for (const each of files) {
    const below = isFolder ? relative(path, each.path).split(sep).filter(Boolean) : [];
    const file = { name: isFolder ? each.path : name, below };
    const inflation = new Inflation(meter?.(file.name));
    if ('error' in each) visitor.fail(file, whyUnreadable(each.error));
    else await visitOnDisk(each.path, file, visitor, inflation);
  }
}

async function visitOnDisk(path: string, file: Found, visitor: Visitor, inflation: Inflation): Promise<void> {
  try {
    await visit(file, inflation.packed(readChunks(path)), { visitor, inflation, entries: 0 }, 0, path);
  } catch (error) {
    if (error instanceof ArchiveLimit) throw new InputError(`${file.name} is past a limit: ${error.message}`);
    throw error;
  }
}

async function visit(file: Found, bytes: Bytes, unpacking: Unpacking, depth: number, path?: string): Promise<void> {
  const { visitor, inflation } = unpacking;
  try {
    const content = await gunzipped(bytes, inflation);
    const entries = await entriesOf(content, inflation, content.isGzipped ? undefined : path);
    if (!entries) {
      if (ARCHIVE.test(file.name) && (content.head.length === 0 || content.head.includes(0)))
        throw new Error('it is not a tar or zip archive, or its start is damaged');
      await visitor.read(file, content);
      return;
    }
    if (depth >= MOST_NESTED) throw new ArchiveLimit(`it has archives nested over ${MOST_NESTED} deep`);
    for await (const entry of entries) {
      if (++unpacking.entries > MOST_ENTRIES)
        throw new ArchiveLimit(`it has over ${formatCount(MOST_ENTRIES)} entries`);
      const names = entry.path.split('/').filter((each) => each !== '' && each !== '.');
      if (!entry.isFile || !WANTED.test(entry.path) || names.some((each) => PASSED_OVER.test(each))) continue;
      const inner = { name: [file.name, ...names].join('/'), below: [...file.below, ...names] };
      await visit(inner, entry.bytes, unpacking, depth + 1);
    }
  } catch (error) {
    if (error instanceof ArchiveLimit) throw error;
    visitor.fail(file, whyUnreadable(error));
  }
}

/** Undefined unless it is an archive. `path` is set if those very bytes are on disk. */
async function entriesOf(
  { head, bytes }: Peeked,
  inflation: Inflation,
  path?: string,
): Promise<AsyncIterable<Entry> | undefined> {
  if (head.toString('latin1', 257, 262) === 'ustar' && head.includes(0))
    return (await import('./tar.ts')).tarEntries(bytes);
  const start = head.toString('hex', 0, 8);
  const [packer] = Object.entries(OTHER_PACKERS).find(([, mark]) => start.startsWith(mark)) ?? [];
  if (packer) throw new Error(`it is compressed with ${packer}; pipe it through \`${packer} -dc\` to --from -`);
  if (!/^504b0(304|506)/.test(start)) return undefined;

  const isFile = path !== undefined && path !== '-' && (await onFile('kind', path)) === 'file';
  // Its head has been read, and this closes it.
  if (isFile) await closeUnread(bytes);
  return (await import('./zip.ts')).zipEntries(isFile ? path : bytes, inflation);
}

async function closeUnread(bytes: Bytes): Promise<void> {
  const chunks = bytes[Symbol.asyncIterator]();
  await chunks.next();
  await chunks.return?.();
}
