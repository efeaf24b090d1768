import { h, type ComponentChildren } from 'preact';
import type { Accounted } from '../../core/account.ts';
import { operand, shellCommand } from '../../core/shell.ts';
import { Code } from './parts.ts';
import type { View } from './view.ts';

/** An agent publishes only the top holders. This counts them all, afresh. */
export function WhyCommand(props: { resource?: Accounted; node?: string; view: View }): ComponentChildren {
  const { resource, node, view } = props;
  const where = node === undefined ? [] : ['--node', operand(node)];
  const text = shellCommand('bilge', 'why', ...(resource ? [resource] : []), ...where, ...(view.flags ?? []));
  return h('div', { class: 'why' }, h('p', { class: 'small' }, 'For the full picture:'), h(Code, { text, view }));
}
