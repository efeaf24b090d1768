import { h, type ComponentChildren } from 'preact';
import { plainText } from '../plain-text.ts';
import { addressOf, type View } from './view.ts';

/** It leads to the same tab, for that node. */
export function NodeName({ node, view }: { node: string; view?: View }): ComponentChildren {
  if (!view || view.node === node) return plainText(node);
  return h('a', { href: addressOf({ tab: view.tab, node }) }, plainText(node));
}

/** Its label comes from the stylesheet, so that it is no part of what is selected or searched. */
function CopyButton(): ComponentChildren {
  return h('button', { type: 'button', class: 'copy', 'aria-label': 'Copy' });
}

/** A command, or lines of YAML. A file has no script for a button, so there a click selects the whole. */
export function Code(props: { text: string; language?: 'sh' | 'yaml'; view?: View }): ComponentChildren {
  const { text, language = 'sh', view } = props;
  const block = h('pre', { class: language }, h('code', null, text));
  return view ? h('div', { class: 'code' }, block, h(CopyButton, null)) : block;
}

/** Advice, in which bilge puts a command between backticks. */
export function Advice({ text, view }: { text: string; view?: View }): ComponentChildren {
  return plainText(text)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 0 ? part : [h('code', null, part), view && h(CopyButton, null)]));
}

/** A row of a `dl`. */
export function Field(props: { label: string; tone?: string; children?: ComponentChildren }): ComponentChildren {
  return h('div', { class: props.tone }, h('dt', null, props.label), h('dd', null, props.children));
}

/** What is there for whoever asks. A browser lays none of it out until then. With a `name`, the address remembers it. */
export function Folded(props: { summary: string; name?: string; children?: ComponentChildren }): ComponentChildren {
  const { summary, name, children } = props;
  return h('details', { class: 'folded', 'data-key': name }, h('summary', null, plainText(summary)), children);
}

export function Row({ cells, tag = 'td' }: { cells: ComponentChildren[]; tag?: 'th' | 'td' }): ComponentChildren {
  return h(
    'tr',
    null,
    cells.map((cell) => h(tag, null, cell)),
  );
}

export function Table({ headings, rows }: { headings: string[]; rows: ComponentChildren }): ComponentChildren {
  return h('table', null, h('thead', null, h(Row, { cells: headings, tag: 'th' })), h('tbody', null, rows));
}

/** The bar is SVG because the page's policy forbids a `style` attribute. */
export function Gauge({ share }: { share: number }): ComponentChildren {
  const width = `${(Math.min(1, Math.max(0, share)) * 100).toFixed(1)}%`;
  return h('svg', { class: 'gauge', 'aria-hidden': true }, h('rect', { width, height: '100%' }));
}
