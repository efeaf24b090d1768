import { randomBytes } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { InputError, messageOf } from '../../core/errors.ts';
import { localTemporaryFolder } from '../../platform/own-files/locate.ts';

/** Gives back the objects that were put away. */
type Batch = () => unknown[];

const BATCH_LENGTH = 256 * 1024;

const MOST_IN_MEMORY = 16 * 2 ** 20;

/** A dump's objects of one kind, and the namespaces that it speaks for. */
export class Shelf {
  readonly namespaces = new Set<string>();
  /** It was listed across the whole cluster, so a namespace that is not here has none. */
  isWhole = false;
  size = 0;
  readonly #spool: Spool;
  readonly #batches: Batch[] = [];
  #pending: string[] = [];
  #pendingLength = 0;

  constructor(spool: Spool) {
    this.#spool = spool;
  }

  add(json: string, namespace: string | undefined): void {
    if (namespace !== undefined) this.namespaces.add(namespace);
    this.size++;
    this.#pending.push(json);
    this.#pendingLength += json.length;
    if (this.#pendingLength > BATCH_LENGTH) this.#flush();
  }

  absorb(other: Shelf): void {
    if (other.#batches.length > 0) this.#flush();
    for (const batch of other.#batches) this.#batches.push(batch);
    this.size += other.size - other.#pending.length;
    for (const json of other.#pending) this.add(json, undefined);
    for (const namespace of other.namespaces) this.namespaces.add(namespace);
    this.isWhole ||= other.isWhole;
  }

  covers(namespace: string): boolean {
    return this.isWhole || this.namespaces.has(namespace);
  }

  *objects(): Generator {
    this.#flush();
    for (const batch of this.#batches) yield* batch();
  }

  #flush(): void {
    if (this.#pending.length > 0) this.#batches.push(this.#spool.put(this.#pending));
    this.#pending = [];
    this.#pendingLength = 0;
  }
}

/**
 * Keeps a dump's objects until the sources ask for them: they read kinds in their own order, and a pipe can be read only
 * once. Batches are compressed, and past a limit go to a private file that has no name.
 */
export class Spool {
  #room: number;
  #file?: number;
  #fileBytes = 0;

  constructor(mostInMemory = MOST_IN_MEMORY) {
    this.#room = mostInMemory;
  }

  /** Takes each object as JSON. */
  put(objects: string[]): Batch {
    // A copy, because zlib's result is a view of a larger buffer.
    const packed = Buffer.from(deflateRawSync(`[${objects.join()}]`, { level: 1 }));
    this.#room -= packed.length;
    const fetch = this.#room >= 0 ? keep(packed) : this.#spill(packed);
    return () => JSON.parse(inflateRawSync(fetch()).toString()) as unknown[];
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #spill(packed: Buffer): () => Buffer {
    try {
      const file = (this.#file ??= namelessFile());
      writeFileSync(file, packed);
      this.#fileBytes += packed.length;
      return readerOf(file, this.#fileBytes - packed.length, packed.length);
    } catch (error) {
      throw new InputError(
        `a dump this large needs room in ${localTemporaryFolder()}: ${messageOf(error)}; set TMPDIR to a local folder`,
      );
    }
  }
}

// These closures are made apart from their callers, whose variables they would otherwise keep alive.
function keep(packed: Buffer): () => Buffer {
  return () => packed;
}

function readerOf(file: number, position: number, length: number): () => Buffer {
  return () => {
    const packed = Buffer.alloc(length);
    readSync(file, packed, 0, length, position);
    return packed;
  };
}

function namelessFile(): number {
  const path = join(localTemporaryFolder(), `bilge-${randomBytes(6).toString('hex')}`);
  const file = openSync(path, 'wx+', 0o600);
  unlinkSync(path);
  return file;
}
