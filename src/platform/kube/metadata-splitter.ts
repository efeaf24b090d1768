// Lists of metadata in protobuf. Which fields each writer wrote is most of their bytes, and is read only for an
// object that is being deleted, where it tells who added each finalizer.
import { isoSeconds } from '../../core/time.ts';
import { decode, readVarint, type Fields, type Messages } from '../protobuf.ts';
import { parseJson } from './json.ts';
import { MalformedList, MOST_PENDING_BYTES, type Envelope, type Splitter } from './list-splitter.ts';
import type { ApiMetadata } from './metadata.ts';

const text = (id: number): Fields[string] => ({ id, type: 'string' });

// By the numbers of Kubernetes' generated.proto files.
const WRITER: Fields = { manager: text(1), time: { id: 4, type: 'Time' }, subresource: text(8) };
const METADATA: Fields = {
  name: text(1),
  generateName: text(2),
  namespace: text(3),
  uid: text(5),
  resourceVersion: text(6),
  creationTimestamp: { id: 8, type: 'Time' },
  deletionTimestamp: { id: 9, type: 'Time' },
  labels: { ...text(11), rule: 'map' },
  annotations: { ...text(12), rule: 'map' },
  ownerReferences: { id: 13, type: 'Owner', rule: 'repeated' },
  finalizers: { ...text(14), rule: 'repeated' },
};
const MESSAGES: Messages = {
  Time: { seconds: { id: 1, type: 'int64' } },
  Owner: { kind: text(1), name: text(3), uid: text(4), apiVersion: text(5), controller: { id: 6, type: 'bool' } },
  Writer: WRITER,
  WholeWriter: { ...WRITER, fieldsV1: { id: 7, type: 'FieldsV1' } },
  FieldsV1: { json: text(1) },
  Metadata: { ...METADATA, managedFields: { id: 17, type: 'Writer', rule: 'repeated' } },
  WholeMetadata: { ...METADATA, managedFields: { id: 17, type: 'WholeWriter', rule: 'repeated' } },
};
const ITEM: Fields = { metadata: { id: 1, type: 'Metadata' } };
const WHOLE_ITEM: Fields = { metadata: { id: 1, type: 'WholeMetadata' } };
const POSITION: Fields = { resourceVersion: text(2), continue: text(3) };

type Time = { seconds: string } | null;
interface Decoded extends Omit<ApiMetadata, 'creationTimestamp' | 'deletionTimestamp'> {
  generateName: string;
  creationTimestamp: Time;
  deletionTimestamp: Time;
  managedFields: { manager: string; time: Time; subresource: string; fieldsV1?: { json: string } | null }[];
}

const MAGIC = Buffer.from('k8s\0');
/** The tags of fields 1 and 2. The answer has a type and then the list, and that has its position and then its items. */
const [FIRST, SECOND] = [0x0a, 0x12];

/** Takes the items out as the bytes arrive, holding one chunk and one item at most. */
export class MetadataSplitter implements Splitter {
  readonly #envelope: Envelope = {};
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  /** Until this many are pending, nothing more can be read. */
  #wantedBytes = MAGIC.length;
  /** Of the list. Unset until it begins. */
  #leftBytes: number | undefined;

  push(chunk: Buffer): unknown[] {
    if (this.#leftBytes === 0) return [];
    this.#pending.push(chunk);
    this.#pendingBytes += chunk.length;
    if (this.#pendingBytes < this.#wantedBytes) return [];
    const bytes = Buffer.concat(this.#pending);
    const items: unknown[] = [];
    let at = this.#leftBytes === undefined ? this.#begin(bytes) : 0;
    while (this.#leftBytes) {
      const field = fieldAt(bytes, at);
      this.#wantedBytes = (field?.end ?? bytes.length + 1) - at;
      if (!field || field.end > bytes.length) break;
      this.#leftBytes -= field.end - at;
      if (this.#leftBytes < 0) throw new MalformedList();
      this.#take(field.tag, bytes.subarray(field.start, field.end), items);
      at = field.end;
    }
    if (this.#wantedBytes > MOST_PENDING_BYTES) throw new MalformedList();
    this.#pending = [bytes.subarray(at)];
    this.#pendingBytes = bytes.length - at;
    return items;
  }

  end(): Envelope | undefined {
    return this.#leftBytes === 0 ? this.#envelope : undefined;
  }

  /** Where the list begins, or 0 if that has not arrived. */
  #begin(bytes: Buffer): number {
    if (!MAGIC.equals(bytes.subarray(0, MAGIC.length))) throw new MalformedList();
    const type = fieldAt(bytes, MAGIC.length);
    const list = type && fieldAt(bytes, type.end);
    if ((type && type.tag !== FIRST) || (list && list.tag !== SECOND)) throw new MalformedList();
    this.#wantedBytes = Math.max(bytes.length + 1, type?.end ?? 0);
    this.#leftBytes = list && list.end - list.start;
    return list?.start ?? 0;
  }

  #take(tag: number | undefined, content: Buffer, items: unknown[]): void {
    if (tag !== FIRST && tag !== SECOND) throw new MalformedList();
    try {
      if (tag === FIRST) this.#envelope.metadata = decode(content, POSITION);
      else items.push({ metadata: metadataIn(content) });
    } catch {
      throw new MalformedList();
    }
  }
}

/** Where the content of the field that begins at `at` lies. Undefined if its length has not all arrived. */
function fieldAt(bytes: Buffer, at: number): { tag?: number; start: number; end: number } | undefined {
  const cursor = { bytes, at: at + 1 };
  const length = readVarint(cursor);
  if (cursor.at - at > 11) throw new MalformedList();
  return cursor.at > bytes.length ? undefined : { tag: bytes[at], start: cursor.at, end: cursor.at + length };
}

/** A list or a map that JSON would leave out is empty. */
function metadataIn(item: Buffer): object {
  const brief = decode(item, ITEM, MESSAGES).metadata as Decoded;
  const metadata = brief.deletionTimestamp ? (decode(item, WHOLE_ITEM, MESSAGES).metadata as Decoded) : brief;
  const { generateName, namespace, creationTimestamp, deletionTimestamp, managedFields } = metadata;
  return {
    ...metadata,
    generateName: generateName || undefined,
    namespace: namespace === '' ? undefined : namespace,
    creationTimestamp: timestampOf(creationTimestamp),
    deletionTimestamp: timestampOf(deletionTimestamp),
    managedFields: managedFields.map(({ manager, time, subresource, fieldsV1 }) => ({
      manager: manager || undefined,
      time: timestampOf(time),
      subresource: subresource || undefined,
      fieldsV1: fieldsV1 ? parseJson(fieldsV1.json) : undefined,
    })),
  };
}

function timestampOf(time: Time): string | undefined {
  return time && time.seconds !== '0' ? isoSeconds(Number(time.seconds) * 1000) : undefined;
}
