// Bytes that may be compressed.
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { InputError } from '../core/errors.ts';
import { formatBytes } from '../core/quantity.ts';

export type Bytes = AsyncIterable<Buffer>;

/** Dumps shrink some 10 to 100 times, and nothing but one byte repeated comes near deflate's 1,032. */
const MOST_GROWTH = 500;
const FREE_BYTES = 256 * 2 ** 20;

/** It ends the reading of the whole archive, and not only of one file in it. */
export class ArchiveLimit extends InputError {}

/** Counts what one file on disk unpacks to, through all its layers. */
export class Inflation {
  packedBytes = 0;
  #unpackedBytes = 0;
  /** Gets the length of each piece that is read from the disk. */
  readonly onRead?: (bytes: number) => void;

  constructor(onRead?: (bytes: number) => void) {
    this.onRead = onRead;
  }

  async *packed(bytes: Bytes): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) {
      this.packedBytes += chunk.length;
      this.onRead?.(chunk.length);
      yield chunk;
    }
  }

  async *unpacked(bytes: Bytes): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) {
      this.#unpackedBytes += chunk.length;
      if (this.#unpackedBytes > Math.max(FREE_BYTES, MOST_GROWTH * this.packedBytes))
        throw new ArchiveLimit(`it unpacks to over ${formatBytes(FREE_BYTES)} and ${MOST_GROWTH} times its size`);
      yield chunk;
    }
  }
}

export interface Peeked {
  /** At least as much as a tar header, if there is that much. */
  head: Buffer;
  /** All of them, the head too. */
  bytes: Bytes;
  isGzipped?: boolean;
}

/** Unzips them if they are gzipped. */
export async function gunzipped(source: Bytes, inflation: Inflation): Promise<Peeked> {
  const peeked = await peek(source);
  if (peeked.head.toString('hex', 0, 2) !== '1f8b') return peeked;
  // A failure on either side of the pipeline ends the reading of its last stream with that error.
  const unzipped = pipeline(Readable.from(peeked.bytes), createGunzip({ chunkSize: 64 * 1024 }), () => undefined);
  return { ...(await peek(inflation.unpacked(unzipped))), isGzipped: true };
}

async function peek(source: Bytes): Promise<Peeked> {
  const iterator = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 512) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* bytes(): AsyncGenerator<Buffer> {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head, bytes: bytes() };
}
