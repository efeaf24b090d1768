// A file shows the start of each list. The dashboard can search and page.
import { h, type ComponentChildren } from 'preact';
import { counted, formatCount } from '../../core/prose.ts';
import { plainText } from '../plain-text.ts';
import { JSON_HAS_ALL } from '../wording/findings.ts';
import { rankerOf, RANKS, textOf } from './search.ts';
import { addressOf, type List, type View } from './view.ts';

interface Listing<Item> {
  list: List;
  /** The same array for as long as the report is, since what a search reads of it is kept by it. */
  all: Item[];
  view?: View;
  /** `place` is the item's on its page, and unset when it is drawn whole for a search to read. */
  draw: (item: Item, place?: number) => ComponentChildren;
  /** What a person would call it. */
  namesOf: (item: Item) => (string | undefined)[];
}

/** A part of a page. In a search's results, one that has an exact name comes first. */
export interface Section {
  content: ComponentChildren;
  rank: number;
}

const NOUNS = { findings: 'finding', limits: 'limit', healthy: 'limit', nodes: 'node', actions: 'clean-up' };
const IN_FILE = { findings: 200, limits: 60, healthy: 60, nodes: 50, actions: 50 };
const IN_PAGE = { findings: 10, limits: 6, healthy: 24, nodes: 20, actions: 15 };

const indexes = new WeakMap<object, { text: string; names: string[] }[]>();

export function isSearching(view: View | undefined): boolean {
  return view !== undefined && view.search.trim() !== '';
}

/** Undefined when nothing is in the list, or matches. `frame` puts the drawn items under their heading. */
export function sectionOf<Item>(
  listing: Listing<Item>,
  frame: (items: ComponentChildren, footer: ComponentChildren) => ComponentChildren,
): Section | undefined {
  const { list, view, draw } = listing;
  const { found, rank } = matching(listing);
  if (found.length === 0) return undefined;
  const { items, footer } = view ? pageOf(list, found, view) : startOf(list, found);
  return { rank, content: h('section', { id: list, 'data-key': view && list }, frame(items.map(draw), footer)) };
}

export function matching<Item>({ all, view, draw, namesOf }: Omit<Listing<Item>, 'list'>): {
  found: Item[];
  rank: number;
} {
  if (!view || !isSearching(view)) return { found: all, rank: RANKS.within };
  const index =
    indexes.get(all) ??
    all.map((item) => {
      const names = namesOf(item).flatMap((name) => name?.toLowerCase() ?? []);
      return { names, text: [textOf(draw(item)).toLowerCase(), ...names].join(' ') };
    });
  indexes.set(all, index);
  const rankOf = rankerOf(view.search);
  const ranked = index
    .flatMap(({ text, names }, place) => {
      const rank = rankOf(text, names);
      return rank === undefined ? [] : { item: all[place] as Item, rank };
    })
    .sort((a, b) => a.rank - b.rank);
  return { found: ranked.map(({ item }) => item), rank: ranked[0]?.rank ?? RANKS.within };
}

export function Sections({ sections, view }: { sections: (Section | undefined)[]; view?: View }): ComponentChildren {
  const present = sections.filter((section) => section !== undefined);
  if (present.length === 0 && view && isSearching(view))
    return h('p', { class: 'empty' }, `Nothing on this page matches “${plainText(view.search.trim())}”.`);
  return present
    .toSorted((a, b) => Number(b.rank === RANKS.name) - Number(a.rank === RANKS.name))
    .map(({ content }) => content);
}

function startOf<Item>(list: List, all: Item[]): { items: Item[]; footer: ComponentChildren } {
  const rest = all.length - IN_FILE[list];
  const words = `${counted(rest, `more ${NOUNS[list]}`)} left out; bilge ui shows all`;
  const footer = rest > 0 && h('p', { class: 'pager quiet' }, list === 'actions' ? words : words + JSON_HAS_ALL);
  return { items: all.slice(0, IN_FILE[list]), footer };
}

function pageOf<Item>(list: List, found: Item[], view: View): { items: Item[]; footer: ComponentChildren } {
  const size = IN_PAGE[list];
  const last = Math.ceil(found.length / size);
  const page = Math.min(view.pages[list] ?? 1, last);
  const from = (page - 1) * size;
  const items = found.slice(from, from + size);
  const link = (label: string, to: number): ComponentChildren =>
    to >= 1 && to <= last
      ? h('a', { href: addressOf({ ...view, pages: { ...view.pages, [list]: to } }), 'data-stay': list }, label)
      : h('span', { class: 'off' }, label);
  const range = `${formatCount(from + 1)}–${formatCount(from + items.length)} of ${counted(found.length, NOUNS[list])}`;
  const footer =
    last > 1 &&
    h(
      'nav',
      { class: 'pager', 'aria-label': `Pages of ${NOUNS[list]}s` },
      link('Previous', page - 1),
      h('span', { class: 'quiet' }, range),
      link('Next', page + 1),
    );
  return { items, footer };
}
