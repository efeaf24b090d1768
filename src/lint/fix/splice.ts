// Edits a file's own bytes, so that its encoding, its byte order mark and each line's end stay as they are.
import { pathFromBytes, pathToBytes } from '../../core/path-bytes.ts';
import { encodingOf } from '../../platform/text-file.ts';
import type { Edit } from '../workload.ts';

type Splice = Edit['splice'];

/** Every byte comes back from `bytesOf`, even one that is not UTF-8. */
export function exactText(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  if (encoding === 'utf-8') return pathFromBytes(bytes.toString('latin1'));
  const whole = Buffer.from(bytes.subarray(0, bytes.length & ~1));
  return (encoding === 'utf-16be' ? whole.swap16() : whole).toString('utf16le');
}

/** In the encoding of `like`. */
function bytesOf(text: string, like: Buffer): Buffer {
  const encoding = encodingOf(like);
  if (encoding === 'utf-8') return pathToBytes(text);
  const bytes = Buffer.from(text, 'utf16le');
  return Buffer.concat([encoding === 'utf-16be' ? bytes.swap16() : bytes, like.subarray(like.length & ~1)]);
}

/** Splices at one place keep their order. */
export function spliced(bytes: Buffer, splices: Splice[]): Buffer {
  // Lines, with their ends between them.
  const parts = exactText(bytes).split(/(\r\r?\n|\r|\n)/);
  const lastFirst = splices.toSorted((a, b) => a.line - b.line || a.column - b.column || 0).reverse();
  const lengths = parts.map((part) => part.length);
  for (const { line, column, length, text } of lastFirst) {
    const index = 2 * (line - 1);
    const old = parts[index] ?? '';
    // Columns do not count a byte order mark.
    const at = Math.min(column - 1 + (old.startsWith('\ufeff') ? 1 : 0), lengths[index] ?? 0);
    const lineEnd = parts[index + 1] ?? parts[index - 1] ?? '\n';
    parts[index] = old.slice(0, at) + text.replaceAll('\n', lineEnd) + old.slice(at + length);
  }
  return bytesOf(parts.join(''), bytes);
}
