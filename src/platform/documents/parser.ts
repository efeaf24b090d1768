// One document, or one batch of a list's items, with the meaning that kubectl gives it.
import { loadAll, YAMLException } from 'js-yaml';
import { parseJson } from '../kube/json.ts';
import { skipBlanks, type Layout } from './excerpt.ts';
import { Fault, LIMITS, tooDeep } from './fault.ts';
import { Listener, type Anchors } from './listener.ts';
import { refusalOf } from './refusals.ts';
import { KUBECTL_SCHEMA } from './scalars.ts';

export interface Parsed {
  value: unknown;
  /** As it was parsed, with the same lines as what was given. */
  text: string;
  layouts?: Map<unknown, Layout>;
  /** Why kubectl would not take it. */
  refusal?: Fault;
}

const MAY_SHARE = /[\s[{,:]&[^\s&]|<< *:/;
/** A tab in a line's indentation or after a dash, and a dash with nothing after it. */
const MARKS = /\n *(?:(?:- *)?\t|-(?= *(?:#[^\n]*)?\n))/g;
const DEEP_INDENT = ' '.repeat(2 * LIMITS.depth);
/** In characters. Each respelling parses the text again. */
const MOST_REPARSED = 64 * 2 ** 20;

export class Parser {
  readonly #hasPlaces: boolean;
  #anchors?: Anchors;
  #aliasRoom = LIMITS.aliasedLength;

  /** Without places, JSON and most YAML are read faster, and what only kubectl would refuse goes unremarked. */
  constructor(hasPlaces: boolean) {
    this.#hasPlaces = hasPlaces;
  }

  endDocument(): void {
    this.#anchors = undefined;
  }

  /** Throws a `Fault`. */
  parse(given: string, isFlow: boolean): Parsed {
    const value = isFlow && !this.#hasPlaces ? parseJson(given) : undefined;
    if (value !== undefined) return { value, text: given };

    this.#aliasRoom = Math.min(LIMITS.aliasedLength, this.#aliasRoom + LIMITS.aliasedPerCharacter * given.length);
    let text = `${given}\n`;
    try {
      for (let reparsed = 0; ; reparsed += text.length) {
        const result = this.#attempt(text, isFlow, reparsed < MOST_REPARSED);
        if (typeof result !== 'string') return result;
        text = result;
      }
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      // What was respelt stands before it.
      throw new Fault(error.code, Math.max(0, error.offset - (text.length - given.length - 1)), error.message);
    }
  }

  /** A string is the text spelt as the library must have it to read what kubectl does. */
  #attempt(text: string, isFlow: boolean, mayRespell: boolean): Parsed | string {
    const marks = this.#hasPlaces && !isFlow ? marksIn(text) : [];
    if (this.#hasPlaces || MAY_SHARE.test(text))
      this.#anchors ??= { values: Object.create(null) as Anchors['values'], lengths: new WeakMap() };
    const listener = this.#anchors && new Listener(text, this.#anchors, this.#aliasRoom, marks);
    let value: unknown;
    try {
      // `json` lets the last of two equal keys win. The library counts a level more than there are, or two.
      const options = { schema: KUBECTL_SCHEMA, json: true, maxDepth: LIMITS.depth + 2, listener: listener?.listen };
      [value = null] = loadAll(text, null, options);
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const respelt = mayRespell ? respell(text, error) : undefined;
      if (respelt === undefined) throw faultOf(text, error, listener?.innermost);
      return respelt;
    }

    const bare = listener?.bareMarks ?? [];
    // After an empty item the library takes the next dash for the same list's, however it is indented.
    const dashes = bare.filter((offset) => text[offset] === '-');
    if (dashes.length > 0)
      return [-1, ...dashes].map((at, i) => text.slice(at + 1, (dashes[i] ?? Infinity) + 1)).join(' ~');
    this.#aliasRoom -= listener?.aliased ?? 0;
    if (!this.#hasPlaces) return { value, text };
    const refusal = isFlow ? undefined : refusalOf(text, { tabs: bare, strings: listener?.suspects ?? [] });
    return { value, text, layouts: listener?.layouts, refusal };
  }
}

/** Of the dashes, those that end a list with an empty item. */
function marksIn(text: string): number[] {
  const columnOf = (offset: number): number => offset - text.lastIndexOf('\n', offset);
  return Array.from(text.matchAll(MARKS), ({ 0: match, index }) => index + match.length - 1).filter((offset) => {
    if (text[offset] === '\t') return true;
    const next = skipBlanks(text, offset + 1);
    return text[next] === '-' && columnOf(next) < columnOf(offset);
  });
}

/** js-yaml tells its errors apart by their words alone. The comparison with kubectl in the tests holds each of these. */
function respell(text: string, { reason, mark: { position, column } }: YAMLException): string | undefined {
  const [before, after] = [text.slice(0, position), text.slice(position)];
  if (reason === 'unknown escape sequence' && after.startsWith("'")) return before.slice(0, -1) + after;
  if (reason === 'a line break is expected' && after.startsWith('#')) return `${before} ${after}`;
  const written = before.trimEnd();
  if (written.length >= position - column || column >= DEEP_INDENT.length) return undefined;
  // The mark of a block of text may stand beneath its key. Within brackets, a string may go on at any indentation.
  const keyColumn = written.slice(written.lastIndexOf('\n') + 1).search(/[^ -]/);
  const isMark = written.endsWith(':') && /^[|>]/.test(after) && column === keyColumn;
  const goesOn = reason.startsWith('missed comma') && !/["'\]}]/.test(written.slice(-1));
  return isMark || goesOn ? before + DEEP_INDENT + after : undefined;
}

/** No message quotes the text, which may hold a secret. */
function faultOf(text: string, { reason, mark: { position, column } }: YAMLException, innermost = position): Fault {
  if (reason.startsWith('nesting exceeded')) return tooDeep(position);
  if (reason.startsWith('unexpected end of the stream')) {
    const what = reason.endsWith('scalar') ? 'a quote' : 'a bracket';
    return new Fault('unclosed', innermost, `${what} is never closed, or the file is cut short`);
  }
  // The fault is often seen a line late.
  const lines = text.slice(text.lastIndexOf('\n', position - column - 2) + 1, position + 1);
  const hint = /[\u00a0\u2000-\u200b\u202f]/.test(lines) ? '; there is a no-break or other special space here' : '';
  return new Fault('invalid', position, `not valid YAML or JSON: ${reason}${hint}`);
}
