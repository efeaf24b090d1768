import { pathToBytes } from './path-bytes.ts';

function quote(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./~-]*$/.test(word)) return word;
  if (!/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/u.test(word)) return `'${word.replaceAll("'", `'\\''`)}'`;
  return `$'${word.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}'\\]/gu, escapeBytes)}'`;
}

function escapeBytes(character: string): string {
  return pathToBytes(character).toString('hex').replace(/../g, '\\x$&');
}

/** A command line that is safe to paste: each word reaches the program as it is given here. */
export function shellCommand(...words: string[]): string {
  return words.map(quote).join(' ');
}

/** A kubectl command for the cluster that was read, whichever context is current when it is pasted. */
export function kubectlCommand(context: string | undefined, ...words: string[]): string {
  return shellCommand('kubectl', ...(context === undefined ? [] : ['--context', context]), ...words);
}
