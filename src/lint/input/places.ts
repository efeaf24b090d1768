// Finds an object's fields in the text, and says how to set one by changing as little as can be.
import { skipBlanks, type Excerpt, type Layout, type Node, type Place } from '../../platform/documents/excerpt.ts';
import { valueAt, type FieldPath } from '../fields.ts';
import { spelt, type Edit, type Scalar } from '../workload.ts';
import type { Written } from './objects.ts';

type Pair = Layout['pairs'][number];

/** Where it is not written, the nearest that would hold it stands in. */
export function placeOf(written: Written, path: FieldPath): Place {
  const { object, excerpt } = written;
  const name = path.at(-1);
  const pair =
    typeof name === 'string'
      ? pairOf(excerpt.layouts.get(valueAt(object, ...path.slice(0, -1))), name)
      : excerpt.layouts.get(valueAt(object, ...path))?.pairs[0];
  if (pair) return excerpt.at(skipBlanks(excerpt.text, pair[0].start));
  return path.length > 0 ? placeOf(written, path.slice(0, -1)) : excerpt.at(skipBlanks(excerpt.text, 0));
}

/** Undefined where its mapping is not written out, or its value takes several lines or has an anchor or a tag. */
export function editOf({ object, excerpt }: Written, field: FieldPath, value: Scalar): Edit | undefined {
  const layout = excerpt.layouts.get(valueAt(object, ...field.slice(0, -1)));
  const name = String(field.at(-1));
  const [first] = layout?.pairs ?? [];
  if (!layout || !first) return undefined;
  const present = pairOf(layout, name);
  const edit = present ? replacement(excerpt, present, value) : addition(excerpt, layout, first[0], name, value);
  return edit && layout.isFlow ? { splice: edit.splice } : edit;
}

function pairOf(layout: Layout | undefined, name: string): Pair | undefined {
  return layout?.pairs.findLast(([key]) => key.value === name);
}

function replacement(excerpt: Excerpt, [key, old]: Pair, value: Scalar): Edit | undefined {
  const span = spanOf(excerpt, [key, old]);
  if (!span || /^[&!]/.test(span.text)) return undefined;
  const quote = /^["']/.exec(span.text)?.[0] ?? (excerpt.text[key.start] === '"' ? '"' : undefined);
  const text = `${span.text === '' ? ' ' : ''}${spelt(value, quote)}`;
  const place = excerpt.at(span.start);
  const indent = indentOf(excerpt, key);
  return {
    splice: { ...place, length: span.text.length, text },
    advice: /^[ -]*$/.test(indent) ? { action: 'replace', line: place.line, indent } : undefined,
  };
}

function addition(excerpt: Excerpt, layout: Layout, first: Node, name: string, value: Scalar): Edit | undefined {
  const { line, column } = excerpt.at(first.start);
  const lead = indentOf(excerpt, first);
  if (layout.isFlow) {
    // JSON stays JSON.
    const quote = excerpt.text[first.start] === '"' ? '"' : undefined;
    const space = excerpt.text.startsWith(': ', first.end) || !quote ? ' ' : '';
    const gap = /^[ \t]*$/.test(lead) ? `\n${lead}` : space;
    return { splice: { line, column, length: 0, text: `${spelt(name, quote)}:${space}${spelt(value, quote)},${gap}` } };
  }

  if (!/^[ -]*$/.test(lead)) return undefined;
  const indent = lead.replaceAll('-', ' ');
  const text = `${indent}${name}: ${spelt(value)}`;
  const sibling = layout.pairs.findLast((pair) => spanOf(excerpt, pair));
  // A list's item starts on the line of its dash, so nothing can go before its first field.
  if (!sibling && lead.includes('-')) return undefined;
  const after = sibling ? excerpt.at(sibling[0].start).line : line - 1 - commentsAbove(excerpt, first);
  return {
    splice: { line: after, column: Infinity, length: 0, text: `\n${text}` },
    advice: { action: 'add after', line: after, indent },
  };
}

/** The value's own text, if it ends on its key's line. */
function spanOf({ text }: Excerpt, [key, value]: Pair): { start: number; text: string } | undefined {
  const start = skipBlanks(text, value.start);
  if (start >= value.end) return { start: value.start, text: '' };
  // An alias is reported with the blanks and comments after it.
  const written = text.slice(start, value.end);
  const own = /^\*[^\s,[\]{}]+/.exec(written)?.[0] ?? written.trimEnd();
  const isLonger = /^[|>]/.test(own) || text.slice(key.start, start + own.length).includes('\n');
  return isLonger ? undefined : { start, text: own };
}

function indentOf(excerpt: Excerpt, { start }: Node): string {
  return excerpt.text.slice(excerpt.lineStart(start), start);
}

/** They speak of that key, and stay with it. */
function commentsAbove(excerpt: Excerpt, key: Node): number {
  let count = 0;
  for (let end = excerpt.lineStart(key.start) - 1; end > 0; end = excerpt.lineStart(end) - 1, count++)
    if (!/^\s*#/.test(excerpt.text.slice(excerpt.lineStart(end), end))) break;
  return count;
}
