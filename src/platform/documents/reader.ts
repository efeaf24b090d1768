// Reads JSON and YAML as kubectl does, a piece at a time: memory goes by the largest object, and not by the file.
import { skipBlanks, type Place } from './excerpt.ts';
import { LIMITS, type FaultCode } from './fault.ts';
import { Parser } from './parser.ts';
import { Section, type Piece } from './section.ts';

/** kubectl parts documents at these lines before it parses anything, even inside a string. */
const MARKER = /\n(---|\.\.\.(?=\s|$))([^\n]*)/g;
/** A line that is longer is not kept back to see whether it is a marker. Minified JSON is one line. */
const LONGEST_MARKER = 4096;
/** After so many, a file is of some other kind. */
const MOST_PROBLEMS = 100;

/** `texts` have `\n` for every line end. With `hasPlaces`, each excerpt knows where its mappings are written. */
export async function* piecesOf(
  texts: AsyncIterable<string> | Iterable<string>,
  { hasPlaces }: { hasPlaces: boolean },
): AsyncGenerator<Piece> {
  const reader = new Reader(hasPlaces);
  let problems = 0;
  for await (const text of wholeLines(texts)) {
    for (const piece of text === undefined ? reader.end() : reader.add(text)) {
      if ('problem' in piece && piece.problem.code !== 'refused' && ++problems > MOST_PROBLEMS) {
        yield problemAt(piece.problem, 'limit', `after ${MOST_PROBLEMS} faults, the rest of the file was not read`);
        return;
      }
      yield piece;
    }
  }
}

/** Each line comes with the line break before it, the first too. The end is undefined. */
async function* wholeLines(texts: AsyncIterable<string> | Iterable<string>): AsyncGenerator<string | undefined> {
  let held = '\n';
  for await (const text of texts) {
    held += text;
    const lastLine = held.lastIndexOf('\n');
    const cut = lastLine < 0 || held.length - lastLine > LONGEST_MARKER ? held.length : lastLine;
    yield held.slice(0, cut);
    held = held.slice(cut);
  }
  if (held !== '\n') yield held;
  yield undefined;
}

class Reader {
  readonly #parser: Parser;
  readonly #mostFlowLength: number;
  #line = 0;
  /** Unset from a `...` to the next `---`, where kubectl reads nothing. */
  #section?: Section;
  #hasToldOfUnread = false;

  constructor(hasPlaces: boolean) {
    this.#parser = new Parser(hasPlaces);
    this.#mostFlowLength = hasPlaces ? LIMITS.yamlLength : LIMITS.jsonLength;
    this.#section = this.#open();
  }

  *add(text: string): Generator<Piece> {
    let start = 0;
    for (const { 0: whole, 1: marker, 2: rest = '', index } of text.matchAll(MARKER)) {
      yield* this.#pass(text.slice(start, index));
      yield* this.end();
      this.#line++;
      this.#section = marker === '---' ? this.#open() : undefined;
      this.#hasToldOfUnread = false;
      const hasMore = marker === '---' && !/^\s*(#|$)/.test(rest);
      if (hasMore)
        yield problemAt({ line: this.#line, column: 1 }, 'refused', 'kubectl takes only a comment after ---');
      // A row of dashes is meant as a marker.
      start = index + whole.length - (/^-+\s*$/.test(rest) ? 0 : rest.length);
    }
    yield* this.#pass(text.slice(start));
  }

  *end(): Generator<Piece> {
    yield* this.#section?.end() ?? [];
  }

  *#pass(text: string): Generator<Piece> {
    if (this.#section) yield* this.#section.add(text);
    else if (!this.#hasToldOfUnread && skipBlanks(text, 0) < text.length) {
      this.#hasToldOfUnread = true;
      const line = this.#line + countLines(text.slice(0, skipBlanks(text, 0)));
      yield problemAt({ line, column: 1 }, 'invalid', 'kubectl drops what follows ... unless --- comes first');
    }
    this.#line += countLines(text);
  }

  #open(): Section {
    return new Section(this.#parser, { line: this.#line, column: '---'.length + 1 }, this.#mostFlowLength);
  }
}

function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

function problemAt({ line, column }: Place, code: FaultCode, cause: string): Piece {
  return { problem: { line, column, code, cause, text: '', offset: 0 } };
}

/** "line 3, column 1: …" */
export function describeProblem({ line, column, cause }: Partial<Place> & { cause: string }): string {
  return line === undefined ? cause : `line ${line}, column ${column ?? 1}: ${cause}`;
}
