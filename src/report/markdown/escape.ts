import { plainText } from '../plain-text.ts';

/**
 * What a forge turns into a link, a mention, a reference or an emoji. It does that after reading backslashes, so only
 * a code span stops it.
 */
const LINKABLE = /[@#]|\/\/|\.[^\d.]|www\.|\d\.\d+\.\d|:[\w+-]+:|\b(?:mailto|xmpp):|\bGH-\d/i;
const MARKUP = /[\\`*_[\]<>&~|${}]/g;
const OPENS_BLOCK = /^(\d+(?=[.)](?: |$))|(?=[-+=]))/;

/** Text that reads as it is written, anywhere in a line. */
export function inline(text: string): string {
  return escapeWords(text, /\S+/g, escapeWord);
}

/** The same for advice, in which bilge puts a command between backticks. */
export function advice(text: string): string {
  return escapeWords(text, /(?:`[^`]*`|\S)+/g, (word) => {
    const [, command, punctuation = ''] = /^`([^`]+)`([.,;:]?)$/.exec(word) ?? [];
    return command === undefined ? word.replace(/\S+/g, escapeWord) : codeSpan(command) + punctuation;
  });
}

export function codeBlock(lines: string[], language: string): string {
  const code = lines.map(plainText).join('\n');
  const fence = fenceFor(code, 3);
  return `${fence}${language}\n${code}\n${fence}`;
}

function escapeWords(text: string, words: RegExp, escape: (word: string) => string): string {
  return plainText(text).trim().replace(words, escape).replace(OPENS_BLOCK, '$1\\');
}

function escapeWord(word: string): string {
  const [, before = '', core = word, after = ''] = /^(\(?)(.+?)(\)?[.,;]?)$/.exec(word) ?? [];
  return LINKABLE.test(core) ? before + codeSpan(core) + after : word.replace(MARKUP, '\\$&');
}

function codeSpan(code: string): string {
  const fence = fenceFor(code, 1);
  const padding = code.includes('`') ? ' ' : '';
  return fence + padding + code + padding + fence;
}

function fenceFor(code: string, shortest: number): string {
  return '`'.repeat((code.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), shortest));
}
