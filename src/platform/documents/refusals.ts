// What js-yaml reads and kubectl does not.
import { skipBlanks, type Node } from './excerpt.ts';
import { Fault } from './fault.ts';

// eslint-disable-next-line no-control-regex -- these are what YAML forbids
const CONTROL = /[\0-\x08\v\f\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]/;
/** JSON has these, and kubectl's YAML does not. */
const JSON_ESCAPE = /(?<!\\)(?:\\\\)*\\(?:\/|ud[89a-f])/i;

/** Whether a string is worth showing to `refusalOf`. It is quick, and errs towards yes. */
export function isSuspect(value: string, text: string, end: number): boolean {
  return text[end - 1] === '"' ? /[/\ud800-\udfff]/.test(value) : value.startsWith(':') || value.includes('?');
}

interface Suspects {
  /** The offsets of those that are outside strings and brackets. */
  tabs: number[];
  strings: (Node & { isInFlow?: boolean })[];
}

export function refusalOf(text: string, { tabs, strings }: Suspects): Fault | undefined {
  const control = text.search(CONTROL);
  if (control >= 0) return new Fault('refused', control, 'kubectl refuses this control character');
  const tab = tabs.find((offset) => !followsPlainValue(text, offset));
  if (tab !== undefined) return new Fault('refused', tab, 'kubectl refuses a tab here; indent with spaces');
  for (const { start, end, isInFlow } of strings) {
    const offset = skipBlanks(text, start);
    if (text[offset] === '"' && JSON_ESCAPE.test(text.slice(offset, end)))
      return new Fault(
        'refused',
        offset,
        'kubectl refuses \\/ and half a character in YAML; write the character itself',
      );
    if (isInFlow && !/["'&!*]/.test(text.charAt(offset)))
      return new Fault('refused', offset, 'within brackets, kubectl needs quotes round a ? or a leading :');
  }
  return undefined;
}

/** kubectl passes over a tab where the value above, if it has no quotes, could still go on. */
function followsPlainValue(text: string, tab: number): boolean {
  const lineStart = text.lastIndexOf('\n', tab) + 1;
  const written = text.slice(0, lineStart).trimEnd();
  const above = written.slice(written.lastIndexOf('\n') + 1);
  const isDeeper = tab - lineStart > above.search(/[^ ]/) && !text.slice(lineStart, tab).includes('-');
  return isDeeper && !/["':\]}]$|(^|\s)#/.test(above);
}
