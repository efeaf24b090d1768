/** Lines and columns count from 1. */
export interface Place {
  line: number;
  column: number;
}

/** Where the text from `offset` on stands in its file. */
export interface Origin extends Place {
  offset: number;
}

/** A value and its offsets, which may take in the blanks and comments on either side. */
export interface Node {
  start: number;
  end: number;
  value: unknown;
}

export interface Layout {
  isFlow: boolean;
  /** Those that are written in the mapping, in their order, and not those merged from elsewhere. */
  pairs: [key: Node, value: Node][];
}

/** Text out of a file, with a gap where the items of a long list were taken from it. */
export class Excerpt {
  readonly text: string;
  /** By mapping. Empty unless places were asked for. */
  readonly layouts: ReadonlyMap<unknown, Layout>;
  readonly #origins: readonly [Origin, ...Origin[]];
  #lineStarts?: number[];

  constructor(text: string, origins: readonly [Origin, ...Origin[]], layouts = new Map<unknown, Layout>()) {
    this.text = text;
    this.layouts = layouts;
    this.#origins = origins;
  }

  at(offset: number): Place {
    const origin = this.#origins.findLast((each) => each.offset <= offset) ?? this.#origins[0];
    const lines = this.#lineOf(offset) - this.#lineOf(origin.offset);
    const column = lines === 0 ? origin.column + offset - origin.offset : offset - this.lineStart(offset) + 1;
    return { line: origin.line + lines, column };
  }

  lineStart(offset: number): number {
    return this.#lineStarts?.[this.#lineOf(offset)] ?? (offset > 0 ? this.text.lastIndexOf('\n', offset - 1) + 1 : 0);
  }

  #lineOf(offset: number): number {
    const starts = (this.#lineStarts ??= lineStartsOf(this.text));
    let [low, high] = [0, starts.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

function lineStartsOf(text: string): number[] {
  const starts = [0];
  for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', end + 1)) starts.push(end + 1);
  return starts;
}

/** The offset of the next thing that is no blank and no comment. */
export function skipBlanks(text: string, from: number): number {
  for (let at = from; at < text.length; at++) {
    const character = text[at];
    if (character === '#') at = text.indexOf('\n', at);
    else if (character !== ' ' && character !== '\n' && character !== '\t') return at;
    if (at < 0) break;
  }
  return text.length;
}

/** A copy for keeping. A parsed string is a view of its excerpt, all of which it would hold in memory. */
export function detached(text: unknown): string {
  return Buffer.from(String(text)).toString();
}
