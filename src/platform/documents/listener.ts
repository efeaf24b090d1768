import type { State } from 'js-yaml';
import { skipBlanks, type Layout, type Node } from './excerpt.ts';
import { Fault, tooAliased } from './fault.ts';
import { isSuspect } from './refusals.ts';

/** js-yaml's types leave these out. */
interface FullState extends State {
  anchor: string | null;
  anchorMap: Record<string, unknown>;
}

/** A document's anchors, which outlast one batch of its items. */
export interface Anchors {
  values: Record<string, unknown>;
  /** How many characters each collection stands for. One that is still open has none. */
  lengths: WeakMap<object, number>;
}

/** Follows js-yaml through one text: notes where mappings are written, merges as kubectl does, and bounds aliases. */
export class Listener {
  readonly layouts = new Map<unknown, Layout>();
  /** How many characters its aliases stand for. */
  aliased = 0;
  /** Strings that kubectl may refuse. */
  readonly suspects: (Node & { isInFlow?: boolean })[] = [];
  readonly #text: string;
  readonly #values: Anchors['values'];
  readonly #lengths: Anchors['lengths'];
  readonly #room: number;
  readonly #open: { start: number; firstChild: number; aliased: number }[] = [];
  readonly #closed: Node[] = [];
  /** Offsets, last first, that no node has ended after; and those that have proved to be outside strings and brackets. */
  readonly #ahead: number[];
  readonly #bare: number[] = [];

  constructor(text: string, { values, lengths }: Anchors, room: number, marks: number[]) {
    this.#text = text;
    this.#values = values;
    this.#lengths = lengths;
    this.#room = room;
    this.#ahead = marks.toReversed();
  }

  readonly listen = (event: 'open' | 'close', given: State): void => {
    const state = given as FullState;
    if (this.#open.length === 0) state.anchorMap = this.#values;
    if (event === 'close') this.#close(state);
    else this.#open.push({ start: state.position, firstChild: this.#closed.length, aliased: this.aliased });
  };

  /** Where the node that is being read starts. */
  get innermost(): number | undefined {
    const start = this.#open.at(-1)?.start;
    return start === undefined ? undefined : skipBlanks(this.#text, start);
  }

  /** Those of the marks that are not inside a string or a flow collection. */
  get bareMarks(): number[] {
    return [...this.#bare, ...this.#ahead.toReversed()];
  }

  #close({ position: end, kind, result, anchor }: FullState): void {
    const { start = 0, firstChild = 0, aliased = 0 } = this.#open.pop() ?? {};
    const value: unknown = result;
    const children = this.#closed.length > firstChild ? this.#closed.splice(firstChild) : [];
    this.#closed.push({ start, end, value });
    if (anchor !== null && isCollection(value)) this.#lengths.set(value, end - start + this.aliased - aliased);
    // The library first tries a node as a mapping's key, and so reports it twice.
    if (children.length === 1 && children[0]?.value === value) return;

    const isFlow = kind !== 'scalar' && /[\]}]/.test(this.#text.charAt(end - 1));
    if (kind === 'mapping') this.#closeMapping(value as Record<string, unknown>, children, isFlow);
    else if (typeof value === 'number' && !Number.isFinite(value))
      throw new Fault('invalid', skipBlanks(this.#text, start), 'JSON has no such number; put it in quotes');
    else if (kind !== 'scalar' && kind !== 'sequence' && value !== null) this.#closeAlias(value, start);
    if (typeof value === 'string' && isSuspect(value, this.#text, end)) this.suspects.push({ start, end, value });
    if (isFlow) this.#markInFlow(start);
    if (this.#ahead.length + this.#bare.length > 0 && (isFlow || kind === 'scalar')) this.#cover(start, end);
  }

  #closeAlias(value: unknown, start: number): void {
    const offset = skipBlanks(this.#text, start);
    if (this.#text[offset] !== '*') return;
    const length = isCollection(value) ? this.#lengths.get(value) : String(value).length;
    if (length === undefined) throw new Fault('invalid', offset, 'this alias is inside its own anchor');
    this.aliased += length;
    if (this.aliased > this.#room) throw tooAliased(offset);
  }

  #closeMapping(mapping: Record<string, unknown>, children: Node[], isFlow: boolean): void {
    const pairs: Layout['pairs'] = [];
    for (let index = 0; index < children.length; index++) {
      const key = children[index] as Node;
      if (typeof key.value === 'object' && key.end > key.start)
        throw new Fault('invalid', skipBlanks(this.#text, key.start), 'a key must be text; put this in quotes');
      const value = this.#text[skipBlanks(this.#text, key.end)] === ':' ? children[++index] : undefined;
      if (value) pairs.push([key, value]);
    }
    this.layouts.set(mapping, { isFlow, pairs });
    if (Object.hasOwn(mapping, '<<')) this.#merge(mapping, pairs);
  }

  /** To kubectl a merge is an assignment like any other, so it overrides the keys above it. */
  #merge(mapping: Record<string, unknown>, pairs: Layout['pairs']): void {
    delete mapping['<<'];
    for (const [key, { value }] of pairs) {
      const isMerge = key.value === '<<' && !/["']/.test(this.#text.charAt(key.end - 1));
      for (const base of isMerge ? [value].flat().reverse() : [{ [String(key.value)]: value }]) {
        if (!isCollection(base) || Array.isArray(base))
          throw new Fault('invalid', key.start, '<< takes a mapping, or a list of mappings');
        Object.defineProperties(mapping, Object.getOwnPropertyDescriptors(base));
      }
    }
  }

  #markInFlow(start: number): void {
    for (let index = this.suspects.length - 1; index >= 0; index--) {
      const suspect = this.suspects[index];
      if (!suspect || suspect.start <= start) return;
      suspect.isInFlow = true;
    }
  }

  #cover(start: number, end: number): void {
    while ((this.#ahead.at(-1) ?? end) < end) this.#bare.push(this.#ahead.pop() ?? 0);
    const first = skipBlanks(this.#text, start);
    while ((this.#bare.at(-1) ?? -1) > first) this.#bare.pop();
  }
}

function isCollection(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
