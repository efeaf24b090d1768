import { h, type ComponentChildren } from 'preact';
import { plainText } from '../plain-text.ts';

/** Advice, in which bilge puts a command between backticks. */
export function Advice({ text }: { text: string }): ComponentChildren {
  return plainText(text)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 0 ? part : h('code', null, part)));
}

/** A row of a `dl`. */
export function Field(props: { label: string; tone?: string; children?: ComponentChildren }): ComponentChildren {
  return h('div', { class: props.tone }, h('dt', null, props.label), h('dd', null, props.children));
}

/** What is there for whoever asks. A browser lays none of it out until then. */
export function Folded({ summary, children }: { summary: string; children?: ComponentChildren }): ComponentChildren {
  return h('details', { class: 'folded' }, h('summary', null, plainText(summary)), children);
}

export function Table({ headings, rows }: { headings: string[]; rows: ComponentChildren[][] }): ComponentChildren {
  if (rows.length === 0) return undefined;
  return h(
    'table',
    null,
    h(
      'thead',
      null,
      h(
        'tr',
        null,
        headings.map((heading) => h('th', null, heading)),
      ),
    ),
    h(
      'tbody',
      null,
      rows.map((cells) =>
        h(
          'tr',
          null,
          cells.map((cell) => h('td', null, cell)),
        ),
      ),
    ),
  );
}
