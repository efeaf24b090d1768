function quote(word: string): string {
  if (/^[\w@%+=:,./-][\w@%+=:,./~-]*$/.test(word)) return word;
  if (!/[\p{Cc}\p{Cf}\p{Cs}]/u.test(word)) return `'${word.replaceAll("'", `'\\''`)}'`;
  return `$'${word.replace(/[\p{Cc}\p{Cf}\p{Cs}'\\]/gu, escapeBytes)}'`;
}

function escapeBytes(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  // A lone surrogate stands for one byte of a path that is not UTF-8.
  const bytes = code >= 0xdc80 && code <= 0xdcff ? [code - 0xdc00] : [...new TextEncoder().encode(character)];
  return bytes.map((byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('');
}

/** A command line that is safe to paste: each word reaches the program as it is given here. */
export function shellCommand(...words: string[]): string {
  return words.map(quote).join(' ');
}

/** A kubectl command for the cluster that was read, whichever context is current when it is pasted. */
export function kubectlCommand(context: string | undefined, ...words: string[]): string {
  return shellCommand('kubectl', ...(context === undefined ? [] : ['--context', context]), ...words);
}
