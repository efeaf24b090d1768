import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap } from 'yaml';
import { isMapping } from '../fields.ts';
import { holdLimit, Unreadable } from './limits.ts';

/** Offsets in the text. */
export interface Span {
  start: number;
  /** Set for a plain value in a block mapping. */
  end?: number;
}

export interface Layout {
  /** The keys or items that are written in it, and not merged from elsewhere. */
  own: Map<string | number, Span>;
  isFlow: boolean;
}

export type Layouts = WeakMap<object, Layout>;

/** Plain data, with the layout of each mapping and list. The library's `toJS` loses those, and bounds aliases loosely. */
export function valueOf(root: ParsedNode | null, layouts: Layouts): unknown {
  const anchors = new Map<string, { value: unknown; size: number }>();
  let [written, aliased] = [0, 0];

  function convert(node: ParsedNode | null): unknown {
    if (node === null) return null;
    if (isAlias(node)) {
      const anchor = anchors.get(node.source);
      if (!anchor) throw new Unreadable(`*${node.source} names no anchor that ends before it`, node.range[0]);
      aliased += anchor.size;
      holdLimit('aliased', aliased, node.range[0]);
      return anchor.value;
    }
    const before = written++ + aliased;
    let value: unknown;
    if (isMap(node)) value = convertMapping(node);
    else if (isSeq(node)) {
      const items = node.items.map(convert);
      layouts.set(items, { own: new Map(node.items.map(({ range }, i) => [i, { start: range[0] }])), isFlow: true });
      value = items;
    } else value = node.value;
    if (node.anchor) anchors.set(node.anchor, { value, size: written + aliased - before });
    return value;
  }

  function convertMapping({ items, flow = false }: YAMLMap.Parsed): object {
    const mapping = Object.create(null) as Record<string, unknown>;
    const own: Layout['own'] = new Map();
    for (const pair of items) {
      const [key, value] = [nameOf(convert(pair.key)), convert(pair.value)];
      if (key === '<<') {
        for (const base of [value].flat().filter(isMapping))
          for (const [field, inherited] of Object.entries(base)) if (!(field in mapping)) mapping[field] = inherited;
      } else mapping[key] = value;
      const isPlain = isScalar(pair.value) || isAlias(pair.value);
      own.set(key, { start: pair.key.range[0], end: isPlain ? pair.value?.range[1] : undefined });
    }
    layouts.set(mapping, { own, isFlow: flow });
    return mapping;
  }

  return convert(root);
}

/** Under a `%YAML 1.1` directive, the library reads `<<` as a symbol. */
function nameOf(key: unknown): string {
  if (typeof key === 'symbol') return '<<';
  return typeof key === 'string' || typeof key === 'number' ? String(key) : '';
}
