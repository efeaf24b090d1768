import { parseJson } from './json.ts';

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** The list is at depth 1, and the commas between its items at depth 2. */
const ITEMS_DEPTH = 2;

/** Up to the first value: `{"metadata":{"name":`, or `{"cells":`. */
const OPENING = /^(?:\{"\w+":)+/;

/** Far above etcd's limit for one object. */
export const MOST_PENDING_BYTES = 64 * 1024 * 1024;

/** A list without its items. */
export interface Envelope {
  metadata?: { continue?: string; resourceVersion?: string };
}

export class MalformedList extends Error {}

export interface Splitter {
  /** Returns the items that this chunk completes. */
  push(chunk: Buffer): unknown[];
  /** Undefined when the list stopped before its end. */
  end(): Envelope | undefined;
}

/**
 * Takes the items out of a JSON list as its bytes arrive, holding one chunk and one item at most. It only looks for
 * where items end: every byte is still checked by `JSON.parse`. UTF-8 never uses an ASCII byte inside a character.
 */
export class ListSplitter implements Splitter {
  #envelope = '';
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #depth = 0;
  #inString = false;
  /** 1 when the last chunk ended on a backslash. */
  #skip = 0;
  #inItems = false;
  #afterComma = false;
  #head: string | undefined;
  /** A comma, and how the first item began. Empty once it has misled. */
  #seam: Buffer | undefined;
  readonly #key: string;

  constructor(key: 'items' | 'rows' = 'items') {
    this.#key = key;
  }

  /** The fields that came before the items. Undefined until those begin. */
  head(): unknown {
    return this.#head && parseJson(`${this.#head}]}`);
  }

  push(chunk: Buffer): unknown[] {
    const seam = this.#inItems && this.#seam?.length ? chunk.lastIndexOf(this.#seam) : -1;
    const items = seam < 0 ? undefined : this.#itemsBefore(chunk.subarray(0, seam));
    return items ? items.concat(this.#scan(chunk.subarray(seam + 1))) : this.#scan(chunk);
  }

  /** The items of a list begin alike, which spares looking at each byte. The guess was right if the text before it parses. */
  #itemsBefore(last: Buffer): unknown[] | undefined {
    const items = parseJson(`[${Buffer.concat([...this.#pending, last]).toString()}]`);
    if (!Array.isArray(items) || items.length === 0) {
      this.#seam = Buffer.alloc(0);
      return undefined;
    }
    this.#pending = [];
    this.#pendingBytes = 0;
    this.#depth = ITEMS_DEPTH;
    this.#inString = false;
    this.#afterComma = true;
    return items as unknown[];
  }

  #scan(chunk: Buffer): unknown[] {
    let items: unknown[] = [];
    let start = 0;
    let lastComma = -1;
    let depth = this.#depth;
    let at = this.#inString ? this.#passString(chunk, this.#skip) : 0;

    while (at < chunk.length) {
      const byte = chunk[at++];
      if (byte === QUOTE) {
        at = this.#passString(chunk, at);
      } else if (byte === COMMA) {
        if (depth === ITEMS_DEPTH && this.#inItems) lastComma = at - 1;
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (++depth !== ITEMS_DEPTH || byte !== OPEN_ARRAY) continue;
        this.#openArray(chunk.subarray(start, at));
        start = at;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
        if (depth-- !== ITEMS_DEPTH || !this.#inItems) continue;
        items = items.concat(this.#takeItems(chunk.subarray(start, at - 1), false));
        this.#inItems = false;
        start = at - 1;
        lastComma = -1;
      }
    }

    this.#depth = depth;
    if (lastComma >= 0) {
      items = items.concat(this.#takeItems(chunk.subarray(start, lastComma), true));
      start = lastComma + 1;
    }
    this.#pending.push(chunk.subarray(start));
    this.#pendingBytes += chunk.length - start;
    if (this.#pendingBytes + this.#envelope.length > MOST_PENDING_BYTES) throw new MalformedList();
    return items;
  }

  end(): Envelope | undefined {
    const text = this.#envelope + this.#take(Buffer.alloc(0));
    if (text.trim() === '' || (this.#depth > 0 && /^\s*\{/.test(text))) return undefined;
    const envelope = parseJson(text) as (Envelope & Record<string, unknown>) | null | undefined;
    const items = envelope?.[this.#key];
    if (!envelope || !(items === null || (Array.isArray(items) && items.length === 0))) throw new MalformedList();
    return envelope;
  }

  /** Returns the index after the closing quote, or at least the chunk's length if the string goes on. */
  #passString(chunk: Buffer, from: number): number {
    const { length } = chunk;
    let at = from;
    while (at < length) {
      const byte = chunk[at++];
      if (byte === QUOTE) {
        this.#inString = false;
        return at;
      }
      if (byte === BACKSLASH) at++;
    }
    this.#inString = true;
    this.#skip = at - length;
    return at;
  }

  #openArray(upToBracket: Buffer): void {
    this.#envelope += this.#take(upToBracket);
    // A server that was asked for a table may send a list, which must not pile up as a table's envelope.
    const key = /[{,]\s*"(items|rows)"\s*:\s*\[$/.exec(this.#envelope)?.[1];
    this.#inItems = key === this.#key || key === 'items';
    if (this.#inItems) this.#head ??= this.#envelope;
  }

  #takeItems(last: Buffer, beforeComma: boolean): unknown[] {
    const text = this.#take(last);
    this.#seam ??= Buffer.from(OPENING.exec(text)?.[0].replace(/^/, ',') ?? '');
    const items = parseJson(`[${text}]`);
    if (!Array.isArray(items) || (items.length === 0 && (beforeComma || this.#afterComma))) throw new MalformedList();
    this.#afterComma = beforeComma;
    return items;
  }

  #take(last: Buffer): string {
    const text = Buffer.concat([...this.#pending, last]).toString();
    this.#pending = [];
    this.#pendingBytes = 0;
    return text;
  }
}
