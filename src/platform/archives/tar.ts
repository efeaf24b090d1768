import { pipeline, Readable, type Writable } from 'node:stream';
import { extract } from 'tar-stream';
import type { Bytes } from '../packed.ts';
import type { Entry } from './entry.ts';

export async function* tarEntries(archive: Bytes): AsyncGenerator<Entry> {
  const entries = extract();
  // A failure on either side ends the entries, and the one that is being read, with that error.
  pipeline(Readable.from(archive), entries as unknown as Writable, () => undefined);
  for await (const entry of entries) {
    const chunks = inTurn(entry as unknown as Bytes);
    // With no `return`: a reader that stops early would end the whole archive.
    const bytes = { [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) };
    yield { path: entry.header.name, isFile: entry.header.type === 'file', bytes };
    while (!(await chunks.next()).done);
  }
}

/** A reader that has stopped may still be asking ahead, and tar-stream answers only the last of two who ask at once. */
async function* inTurn(bytes: Bytes): AsyncGenerator<Buffer> {
  yield* bytes;
}
