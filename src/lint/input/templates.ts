import type { Problem } from '../../platform/documents/section.ts';

/** What only Go's templates, and so Helm's, have after their braces. */
export const GO_TEMPLATE =
  /\{\{(-\s|\s*(\$?\.(Values|Release|Chart|Capabilities|Files|Template)\b|(include|template|tpl|toYaml|define)\s|\/\*))/;
const GO_ACTION = /\{\{-?\s*([.$]|(if|else|end|range|with|default|required|printf)\b)/;
const QUOTED = /"[^"]*"|'[^']*'/g;

/** Whether what could not be read is a template's directive, or else a placeholder that a script fills in. */
export function bracesAt({ text, offset }: Problem): 'template' | 'placeholder' | undefined {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  // Braces in a string, as in an alert's text, are no cause of a fault.
  const bare = line.replace(QUOTED, '');
  if (GO_TEMPLATE.test(line) || GO_ACTION.test(bare) || /\n *\{\{-? *\/\*/.test(text)) return 'template';
  return /\{[{%]/.test(bare) || /\n *\{#/.test(text) ? 'placeholder' : undefined;
}
