// Files that a person gave us: a path, a pipe, or `-` for standard input.
import { codeOf, InputError, messageOf } from '../core/errors.ts';
import { formatBytes } from '../core/quantity.ts';
import { readChunks } from './own-files/index.ts';
import { gunzipped, Inflation, type Bytes } from './packed.ts';

const NOT_TEXT = 'it is not UTF-8 text; save it as UTF-8';
const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: NOT_TEXT,
  Z_BUF_ERROR: 'it is cut short; copy it again',
  Z_DATA_ERROR: 'its compressed data is damaged; copy it again',
};

export class UnreadableFile extends InputError {
  /** Without the file's name. */
  readonly problem: string;

  constructor(path: string, problem: string, cause?: unknown) {
    super(`cannot read ${path}: ${problem}`, { cause });
    this.problem = problem;
  }
}

/** The whole file, all of which must be text. */
export async function readTextFile(path: string, mostBytes: number): Promise<string> {
  let whole = '';
  let size = 0;
  for await (const text of streamTextFile(path, { fatal: true })) {
    size += Buffer.byteLength(text);
    if (size > mostBytes)
      throw new UnreadableFile(path, `it is larger than ${formatBytes(mostBytes)}; check that it is the right file`);
    whole += text;
  }
  if (whole.includes('\0')) throw new UnreadableFile(path, NOT_TEXT);
  return whole;
}

/** The text of a file, which may be gzipped. See `decoded`. */
export async function* streamTextFile(
  path: string,
  { fatal = false, onRead }: { fatal?: boolean; onRead?: (bytes: number) => void } = {},
): AsyncGenerator<string> {
  try {
    const inflation = new Inflation(onRead);
    yield* decoded(await gunzipped(inflation.packed(readChunks(path)), inflation), fatal);
  } catch (error) {
    throw new UnreadableFile(path, whyUnreadable(error), error);
  }
}

/**
 * The text in pieces, with `\n` for every line end and with no byte order mark, not even where files were joined. Unless
 * `fatal` is set, bytes that are not text are replaced, as kubectl replaces them.
 */
export async function* decoded(
  { head, bytes }: { head: Buffer; bytes: Bytes | Iterable<Buffer> },
  fatal = false,
): AsyncGenerator<string> {
  const decoder = new TextDecoder(encodingOf(head), { fatal });
  // The `\n` that goes with a last `\r` is in the next piece.
  let held = '';
  for await (const chunk of bytes) {
    const text = held + decoder.decode(chunk, { stream: true });
    held = /\r*$/.exec(text.slice(-2))?.[0] ?? '';
    yield plain(text.slice(0, text.length - held.length));
  }
  yield plain(held + decoder.decode());
}

/** By byte order mark, which `TextDecoder` does not go by. `>` in Windows PowerShell writes the first. */
export function encodingOf(head: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  const mark = head.toString('hex', 0, 2);
  return mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
}

export function whyUnreadable(error: unknown): string {
  return CAUSES[codeOf(error) ?? ''] ?? messageOf(error);
}

function plain(text: string): string {
  return text.replace(/\r\r?\n|\r/g, '\n').replaceAll('\ufeff', '');
}
