import { cutBlock, cutFlow, type Cuts } from './cuts.ts';
import { Excerpt, skipBlanks, type Origin, type Place } from './excerpt.ts';
import { Fault, LIMITS, tooLong, type FaultCode } from './fault.ts';
import type { Parser } from './parser.ts';

export interface Problem extends Place {
  code: FaultCode;
  cause: string;
  /** The document or the batch that it is in, and the offset there. */
  text: string;
  offset: number;
}

/** Of a file of JSON or YAML, as it streams in. */
export type Piece =
  /** Some of the items of the current document, which is a long list. */
  | { items: unknown[]; excerpt: Excerpt }
  /** The end of a document: all of it that was not given out as items. */
  | { document: unknown; excerpt: Excerpt }
  /** Unless its code is `refused`, it stands in place of items or of a document. */
  | { problem: Problem };

const BATCH_LENGTH = 64 * 1024;

/** The text between two `---` lines: one document of YAML, or any number of JSON. */
export class Section {
  readonly #parser: Parser;
  readonly #mostFlowLength: number;
  #text = '';
  #origins: [Origin, ...Origin[]];
  /** It doubles while nothing can be cut off, so that a large object is not searched again and again. */
  #nextLook = BATCH_LENGTH;
  #isLost = false;

  constructor(parser: Parser, place: Place, mostFlowLength: number) {
    this.#parser = parser;
    this.#origins = [{ ...place, offset: 0 }];
    this.#mostFlowLength = mostFlowLength;
  }

  *add(text: string): Generator<Piece> {
    if (this.#isLost) return;
    this.#text += text;
    if (this.#text.length >= this.#nextLook) yield* this.#drain(false);
  }

  *end(): Generator<Piece> {
    if (!this.#isLost) yield* this.#drain(true);
    this.#parser.endDocument();
  }

  *#drain(isEnd: boolean): Generator<Piece> {
    try {
      while (yield* this.#takeDocument(isEnd));
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      yield problemOf(error, new Excerpt(this.#text, this.#origins));
      [this.#text, this.#isLost] = ['', true];
    }
  }

  /** Returns whether another may follow. */
  *#takeDocument(isEnd: boolean): Generator<Piece, boolean> {
    const text = this.#text;
    const start = skipBlanks(text, 0);
    if (start === text.length) this.#drop(Math.max(0, text.lastIndexOf('\n')));
    if (start === text.length && text.length <= LIMITS.yamlLength) return false;
    if (/^%(YAML|TAG) /.test(text.slice(start, start + 6)) && !/\n[^\n%#]/.test(text.slice(start)))
      throw new Fault('refused', start, 'kubectl refuses a % directive; remove this line');

    // Two braces are a template's.
    const isFlow = /^(\[|\{(?![{%#]))/.test(text.slice(start, start + 2));
    const { end, items }: Cuts = isFlow ? cutFlow(text, start) : isEnd ? {} : cutBlock(text, start);
    if (end !== undefined || isEnd) {
      const pieces = this.#parse(text.slice(0, end), this.#origins, isFlow, 'document');
      yield* pieces;
      this.#parser.endDocument();
      const next = end ?? (isFlow ? nextJsonAfter(text, pieces) : undefined);
      if (next !== undefined) this.#drop(next);
      return next !== undefined;
    }

    if (items) yield* this.#takeItems(items, isFlow);
    const most = isFlow ? this.#mostFlowLength : LIMITS.yamlLength;
    if (this.#text.length > most) throw tooLong(skipBlanks(this.#text, this.#origins[1]?.offset ?? 0), most);
    this.#nextLook = Math.min(Math.max(BATCH_LENGTH, 2 * this.#text.length), most + 1);
    return false;
  }

  *#takeItems({ from, to, rest }: NonNullable<Cuts['items']>, isFlow: boolean): Generator<Piece> {
    const [text, [origin, gap]] = [this.#text, this.#origins];
    const head = text.slice(0, from);
    // For its anchors. What is wrong with it is said at the document's end.
    if (!gap && !isFlow && head.includes('&')) this.#parse(head, [origin], false, 'document');

    const whole = new Excerpt(text, this.#origins);
    const batch = isFlow ? `[${text.slice(from, to)}]` : text.slice(from, to);
    const pieces = this.#parse(batch, [{ ...whole.at(from), offset: isFlow ? 1 : 0 }], isFlow, 'items');
    // The dash was inside a string.
    if (!isFlow && pieces.some((piece) => 'problem' in piece && piece.problem.code === 'unclosed')) return;
    yield* pieces;
    this.#text = head + text.slice(rest);
    this.#origins = [origin, { ...whole.at(rest), offset: from }];
  }

  #parse(given: string, origins: [Origin, ...Origin[]], isFlow: boolean, what: 'document' | 'items'): Piece[] {
    try {
      const { value, text, layouts, refusal } = this.#parser.parse(given, isFlow);
      const excerpt = new Excerpt(text, origins, layouts);
      const piece = what === 'items' ? { items: value as unknown[], excerpt } : { document: value, excerpt };
      return refusal ? [problemOf(refusal, excerpt), piece] : [piece];
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      return [problemOf(error, new Excerpt(given, origins))];
    }
  }

  #drop(length: number): void {
    const place = new Excerpt(this.#text.slice(0, length), this.#origins).at(length);
    this.#origins = [{ ...place, offset: 0 }];
    this.#text = this.#text.slice(length);
  }
}

/** An object that is never closed takes in those after it, each of which starts a line. */
function nextJsonAfter(text: string, [piece]: Piece[]): number | undefined {
  const lineStart = piece && 'problem' in piece ? text.lastIndexOf('\n', piece.problem.offset) : text.length;
  const next = text.indexOf('\n{', Math.max(lineStart, skipBlanks(text, 0)));
  return next < 0 ? undefined : next;
}

function problemOf({ code, offset, message }: Fault, excerpt: Excerpt): { problem: Problem } {
  const { text } = excerpt;
  return { problem: { ...excerpt.at(Math.min(offset, text.length)), code, cause: message, text, offset } };
}
