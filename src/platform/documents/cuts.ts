// Finds where a text can be cut without parsing it. Whatever is cut out is still checked by the parser.
import { LIMITS, tooDeep } from './fault.ts';
import { skipBlanks } from './excerpt.ts';

export interface Cuts {
  /** Where the document ends, if its own brackets say so. */
  end?: number;
  /** The whole items that a list has so far. What is left of the list goes on at `rest`. */
  items?: { from: number; to: number; rest: number };
}

const [TAB, NEWLINE, SPACE, QUOTE, HASH, APOSTROPHE, COMMA, BACKSLASH] = [9, 10, 32, 34, 35, 39, 44, 92];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

/** Of a document in block style: a list with `items`, or a bare one. */
export function cutBlock(text: string, start: number): Cuts {
  const head = text[start] === '-' ? undefined : /\n(["']?)items\1:(?=\s)/.exec(text);
  const first = head ? skipBlanks(text, head.index + head[0].length) : start;
  const from = text.lastIndexOf('\n', first);
  const dash = text.slice(from, first + 1);
  if (from < 0 || !/^\n *-$/.test(dash)) return {};

  const nextKey = /\n[^\s#\]}-]/g;
  nextKey.lastIndex = first;
  let to = text.lastIndexOf(dash, nextKey.exec(text)?.index ?? text.length);
  while (to > from && !/\s/.test(text.charAt(to + dash.length))) to = text.lastIndexOf(dash, to - 1);
  return to > from ? { items: { from, to, rest: to } } : {};
}

/** Of JSON, or YAML that is all in brackets, as `kubectl get -o kyaml` writes it. Throws a `Fault`. */
export function cutFlow(text: string, start: number): Cuts {
  let items: Cuts['items'];
  let [depth, itemsDepth, from] = [0, -1, 0];
  for (let at = start; at >= 0 && at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === SPACE) continue;
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === COMMA && depth === itemsDepth) items = { from, to: at, rest: at + 1 };
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (++depth > LIMITS.depth) throw tooDeep(at);
      if (code === OPEN_ARRAY && !items && opensItems(text, at, depth)) [itemsDepth, from] = [depth, at + 1];
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      if (depth === itemsDepth) itemsDepth = -1;
      if (--depth === 0) return { end: at + 1 };
    } else if (code === HASH && startsWord(text, at)) at = endAt(text, '\n', at);
    else if (code === APOSTROPHE && /[[{,:'] *$/.test(text.slice(Math.max(0, at - 80), at).trimEnd()))
      at = endAt(text, "'", at);
  }
  return { items };
}

function opensItems(text: string, at: number, depth: number): boolean {
  return depth === 1 || (depth === 2 && /[\s{,]("?)items\1\s*:\s*$/.test(text.slice(Math.max(0, at - 80), at)));
}

function startsWord(text: string, at: number): boolean {
  const before = text.charCodeAt(at - 1);
  return before === SPACE || before === NEWLINE || before === TAB;
}

function endAt(text: string, character: string, start: number): number {
  const end = text.indexOf(character, start + 1);
  return end < 0 ? text.length : end;
}

function endOfString(text: string, start: number): number {
  for (let end = endAt(text, '"', start); ; end = endAt(text, '"', end)) {
    let backslashes = 0;
    while (text.charCodeAt(end - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0 || end === text.length) return end;
  }
}
