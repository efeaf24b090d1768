import type { LineCounter } from 'yaml';
import { valueAt, type FieldPath } from '../fields.ts';
import type { Edit, Place } from '../specs.ts';
import type { Layout, Layouts, Span } from './values.ts';

/** Finds fields in the text of one file. */
export class Places {
  readonly layouts: Layouts = new WeakMap();
  readonly #text: string;
  readonly #lines: LineCounter;

  constructor(text: string, lines: LineCounter) {
    this.#text = text;
    this.#lines = lines;
  }

  at(offset: number): Place {
    const { line, col } = this.#lines.linePos(offset);
    return { line, column: col };
  }

  placeOf(object: unknown, path: FieldPath): Place {
    const own = this.#holderOf(object, path)?.own;
    if (path.length === 0) return this.at([...(own?.values() ?? [])][0]?.start ?? 0);
    const span = own?.get(path.at(-1) ?? '');
    return span ? this.at(span.start) : this.placeOf(object, path.slice(0, -1));
  }

  editOf(object: unknown, field: FieldPath): Edit | undefined {
    const layout = this.#holderOf(object, field);
    if (!layout || layout.isFlow) return undefined;
    const present = layout.own.get(field.at(-1) ?? '');
    if (present) return this.#isOneLine(present) ? this.#edit('replace', present) : undefined;

    const siblings = [...layout.own.values()];
    const first = siblings[0] && this.#edit('add after', siblings[0]);
    if (!first) return undefined;
    if (!first.indent.includes('-')) return { ...first, line: first.line - 1 };
    // A list's item starts on the line of its dash, so nothing can go before its first field.
    const sibling = siblings.find((span) => this.#isOneLine(span));
    return sibling && { ...first, line: this.at(sibling.start).line, indent: first.indent.replaceAll('-', ' ') };
  }

  #edit(action: Edit['action'], { start }: Span): Edit | undefined {
    const { line, column } = this.at(start);
    const indent = this.#text.slice(start - column + 1, start);
    return /^[ -]*$/.test(indent) ? { action, line, indent } : undefined;
  }

  #isOneLine({ start, end }: Span): boolean {
    return end !== undefined && this.at(start).line === this.at(end).line;
  }

  #holderOf(object: unknown, path: FieldPath): Layout | undefined {
    const holder = valueAt(object, ...path.slice(0, -1));
    return typeof holder === 'object' && holder !== null ? this.layouts.get(holder) : undefined;
  }
}
