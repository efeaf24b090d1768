import { createReadStream } from 'node:fs';
import { codeOf, InputError, messageOf } from '../model/errors.ts';
import { formatBytes } from '../model/quantity.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission denied',
};

/** A file that a person gave us, or a pipe, or `-` for standard input: UTF-8, or UTF-16 with its byte order mark. */
export async function readTextFile(path: string, mostBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > mostBytes)
        throw new Error(`it is larger than ${formatBytes(mostBytes)}; check that it is the right file`);
      chunks.push(chunk);
    }
    return decode(Buffer.concat(chunks)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new InputError(`cannot read ${path}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}`, { cause: error });
  }
}

function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return text;
  } catch {
    // Reported below.
  }
  throw new Error('it is not UTF-8 text; save it as UTF-8');
}
