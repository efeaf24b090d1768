import type { ApiObject } from '../platform/kube/metadata.ts';
import type { Change } from '../platform/kube/watching.ts';

export interface StoreOptions<Item> {
  /** Cuts an object down before it is stored. */
  keep?: (item: Item) => Item;
  /** Stores each object as JSON, in a fraction of the memory. Every read then parses it again. */
  packed?: boolean;
  /** Gets what was kept. A list reports how it differs from what was held before, so the first is all `ADDED`. */
  onChange?: (item: Item, type: Change) => void;
}

interface Entry {
  version: string;
  stored: unknown;
}

/** An informer's objects, by UID. */
export class Store<Item> {
  readonly #options: StoreOptions<Item>;
  #entries = new Map<string, Entry>();

  constructor(options: StoreOptions<Item>) {
    this.#options = options;
  }

  *items(): Iterable<Item> {
    for (const entry of this.#entries.values()) yield this.#itemOf(entry);
  }

  apply(type: Change, object: ApiObject): void {
    const { uid } = object.metadata;
    const entry = this.#entryOf(object);
    const wasKnown = this.#entries.has(uid);
    if (type === 'DELETED') {
      if (this.#entries.delete(uid)) this.#tell(entry, type);
      return;
    }
    this.#entries.set(uid, entry);
    this.#tell(entry, wasKnown ? 'MODIFIED' : 'ADDED');
  }

  /** Gathers a list aside, so that one cut short changes nothing. Unchanged objects are shared, not held twice. */
  stage(): { add: (object: unknown) => void; commit: () => void } {
    const before = this.#entries;
    const after = new Map<string, Entry>();
    return {
      add: (object) => {
        const { uid, resourceVersion } = (object as ApiObject).metadata;
        const known = before.get(uid);
        after.set(uid, known && known.version === resourceVersion ? known : this.#entryOf(object as ApiObject));
      },
      commit: () => {
        this.#entries = after;
        for (const [uid, entry] of before) if (!after.has(uid)) this.#tell(entry, 'DELETED');
        for (const [uid, entry] of after) {
          if (entry !== before.get(uid)) this.#tell(entry, before.has(uid) ? 'MODIFIED' : 'ADDED');
        }
      },
    };
  }

  #entryOf(object: ApiObject): Entry {
    const { keep, packed } = this.#options;
    const version = object.metadata.resourceVersion;
    const kept = keep ? keep(object as Item) : object;
    // JSON.stringify returns a rope of pieces. The round trip makes it one flat string.
    return { version, stored: packed ? Buffer.from(JSON.stringify(kept)).toString() : kept };
  }

  #itemOf({ stored }: Entry): Item {
    return (this.#options.packed ? JSON.parse(stored as string) : stored) as Item;
  }

  #tell(entry: Entry, type: Change): void {
    this.#options.onChange?.(this.#itemOf(entry), type);
  }
}
