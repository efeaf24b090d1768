// A search looks in the very words that an item is drawn with, so it cannot miss what is on the screen.
import { isValidElement, toChildArray, type ComponentChildren, type FunctionComponent } from 'preact';
import { Plot } from './plot.ts';

/** How well an item matches, the best first. */
export const RANKS = { name: 0, wholeWords: 1, within: 2 };

const INLINE = new Set(['a', 'span', 'strong', 'code', 'time']);

export function textOf(content: ComponentChildren): string {
  return toChildArray(content)
    .map((child) => {
      if (!isValidElement(child)) return String(child);
      const { type, props } = child;
      // To draw a plot, a history must be unpacked.
      if (type === Plot) return '';
      if (typeof type !== 'string') return textOf((type as FunctionComponent)(props));
      return INLINE.has(type) ? textOf(props.children) : ` ${textOf(props.children)} `;
    })
    .join('');
}

/** Every word must be in the text or a name, which are in lower case. Undefined for no match. */
export function rankerOf(search: string): (text: string, names: string[]) => number | undefined {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const phrase = words.join(' ');
  const alone = words.map((word) => new RegExp(`(?<![\\w-])${word.replace(/\W/g, '\\$&')}(?![\\w-])`));
  return (text, names) => {
    if (names.includes(phrase)) return RANKS.name;
    if (!words.every((word) => text.includes(word))) return undefined;
    return alone.every((word) => word.test(text)) ? RANKS.wholeWords : RANKS.within;
  };
}
