import type { Excerpt } from '../../platform/documents/excerpt.ts';
import type { Piece } from '../../platform/documents/section.ts';
import { isMapping, listAt, textAt, valueAt } from '../fields.ts';

/** A document or an item that is not itself a list. It need not be a Kubernetes object. */
export interface Written {
  object: unknown;
  excerpt: Excerpt;
  /** Its list is an item of another. */
  isNested?: boolean;
}

/** Takes the pieces of one file. What it gives out, and in which order, does not depend on where a list was cut. */
export class Unlister {
  /** From the first item of a long list that has no kind: in YAML, the list says that only at its end. */
  #waiting: Written[] = [];

  *add(piece: Piece): Generator<Written> {
    if ('problem' in piece) return;
    const { excerpt } = piece;
    if ('items' in piece) {
      for (const object of piece.items) {
        if (this.#waiting.length > 0 || isKindless(object)) this.#waiting.push({ object, excerpt });
        else yield* unlisted(object, excerpt, {});
      }
      return;
    }
    for (const each of this.#waiting.splice(0)) yield* unlisted(each.object, each.excerpt, piece.document);
    yield* unlisted(piece.document, excerpt);
  }
}

function isKindless(item: unknown): boolean {
  return isMapping(valueAt(item, 'metadata')) && (valueAt(item, 'kind') ?? valueAt(item, 'apiVersion')) === undefined;
}

function* unlisted(value: unknown, excerpt: Excerpt, list?: unknown): Generator<Written> {
  // In the API server's own lists, such as a CronJobList, the items have no kind.
  const kind = textAt(list, 'kind')?.replace(/List$/, '');
  if (kind && isKindless(value)) Object.assign(value as object, { apiVersion: valueAt(list, 'apiVersion'), kind });

  const items = itemsOf(value);
  const isNested = isMapping(list) && isMapping(value) && 'items' in value;
  if (!items && value !== null) yield { object: value, excerpt };
  for (const item of items ?? [])
    for (const written of unlisted(item, excerpt, value)) yield isNested ? { ...written, isNested } : written;
}

/** To kubectl, whatever has `items` is a list. */
function itemsOf(value: unknown): unknown[] | undefined {
  if (Array.isArray(value)) return value as unknown[];
  if (textAt(value, 'kind') === 'Template' && Array.isArray(valueAt(value, 'objects'))) return listAt(value, 'objects');
  const isList = isMapping(value) && (value.items === null || Array.isArray(value.items));
  return isList ? listAt(value, 'items') : undefined;
}
