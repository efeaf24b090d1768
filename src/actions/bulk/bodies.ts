import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { ObjectRef } from '../../core/object.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { pathOf } from '../objects/path.ts';

type Context = Pick<ReadContext, 'api' | 'signal'>;

/** Small enough to come from Node's pool of buffers. */
const CHUNK_BYTES = 2048;

/**
 * The objects that a batch deletes, from one consistent list. Such a body may be minutes old, and is only for a delete
 * that carries its resourceVersion: the server then goes ahead only if the object is still exactly that.
 */
export class Bodies {
  readonly #context: Context;
  readonly #wanted: Set<string>;
  /** By UID, and deflated, since a pile's would be most of the heap. */
  readonly #lists = new Map<string, Promise<Map<string, string>>>();
  /** The first body, from which the others differ little. */
  #dictionary?: Buffer;

  /** `uids`: those that are worth listing. */
  constructor(context: Context, uids: string[]) {
    this.#context = context;
    this.#wanted = new Set(uids);
  }

  /** Whether `read` would answer from the list. */
  isListed(uid: string): boolean {
    return this.#wanted.has(uid);
  }

  /** The list serves once for each object. After that, or if the list lacks it, it is read as it is now. */
  async read(ref: ObjectRef): Promise<ApiObject | undefined> {
    const { api, signal } = this.#context;
    const listed = this.isListed(ref.uid) ? await this.#listOf(ref) : undefined;
    const packed = listed?.get(ref.uid);
    listed?.delete(ref.uid);
    this.#wanted.delete(ref.uid);
    if (packed === undefined) return api().get<ApiObject>(pathOf(ref), { signal });
    const json = inflateRawSync(Buffer.from(packed, 'latin1'), {
      dictionary: this.#dictionary,
      chunkSize: CHUNK_BYTES,
    });
    const body = JSON.parse(json.toString()) as ApiObject;
    // A list's items do not say what they are.
    return { kind: ref.kind, apiVersion: ref.apiVersion, ...body } as ApiObject;
  }

  #listOf(ref: ObjectRef): Promise<Map<string, string>> {
    const path = pathOf({ ...ref, name: undefined });
    const { api, signal } = this.#context;
    const add = (bodies: Map<string, string>, body: ApiObject): void => {
      const { uid } = body.metadata;
      if (!this.isListed(uid)) return;
      const json = Buffer.from(JSON.stringify(body));
      const options = { level: 1, memLevel: 4, dictionary: (this.#dictionary ??= json), chunkSize: CHUNK_BYTES };
      bodies.set(uid, deflateRawSync(json, options).toString('latin1'));
    };
    const empty = (): Map<string, string> => new Map();
    const list = this.#lists.get(path) ?? api().fold(path, { consistent: true, signal }, empty, add).catch(empty);
    this.#lists.set(path, list);
    return list;
  }
}
