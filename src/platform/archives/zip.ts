import { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import { fromBufferPromise, fromRandomAccessReaderPromise, RandomAccessReader, type ZipFile } from 'yauzl';
import type { Entry as ZipEntry } from 'yauzl';
import { formatBytes } from '../../core/quantity.ts';
import { onFile } from '../own-files/index.ts';
import type { Bytes, Inflation } from '../packed.ts';
import type { Entry } from './entry.ts';

/** A zip's index is at its end, so one that comes as a stream is held in memory. */
const MOST_HELD_BYTES = 256 * 2 ** 20;

/** `source` is the path of a file on disk, or a stream. */
export async function* zipEntries(source: string | Bytes, inflation: Inflation): AsyncGenerator<Entry> {
  const zip = typeof source === 'string' ? await openFile(source, inflation) : await openStream(source);
  for await (const entry of zip.eachEntry())
    yield {
      path: entry.fileName,
      isFile: !entry.fileName.endsWith('/'),
      bytes: inflation.unpacked(bytesOf(zip, entry)),
    };
}

async function openFile(path: string, inflation: Inflation): Promise<ZipFile> {
  inflation.packedBytes = await onFile('size', path);
  return fromRandomAccessReaderPromise(new FileReader(path, inflation), inflation.packedBytes);
}

async function openStream(bytes: Bytes): Promise<ZipFile> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    if (size > MOST_HELD_BYTES)
      throw new Error(
        `a zip of over ${formatBytes(MOST_HELD_BYTES)} must be a file of its own; save it, and name that`,
      );
    chunks.push(chunk);
  }
  return fromBufferPromise(Buffer.concat(chunks));
}

async function* bytesOf(zip: ZipFile, entry: ZipEntry): AsyncGenerator<Buffer> {
  if (entry.isEncrypted()) throw new Error('it needs a password; unpack the archive first');
  let checksum = 0;
  for await (const chunk of (await zip.openReadStreamPromise(entry)) as Bytes) {
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== entry.crc32) throw new Error('its checksum is wrong; copy the archive again');
}

class FileReader extends RandomAccessReader {
  readonly #path: string;
  readonly #inflation: Inflation;

  constructor(path: string, inflation: Inflation) {
    super();
    this.#path = path;
    this.#inflation = inflation;
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return Readable.from(this.#range(start, end), { objectMode: false });
  }

  async *#range(start: number, end: number): AsyncGenerator<Buffer> {
    for (let at = start; at < end;) {
      const chunk = await onFile('readAt', this.#path, at, end);
      if (chunk.length === 0) return;
      at += chunk.length;
      this.#inflation.onRead?.(chunk.length);
      yield chunk;
    }
  }
}
