/** Reads `--name=value`, `--name value` and a bare `--name`. As in the kubelet, the last one wins and `_` is `-`. */
export function parseFlags(words: readonly string[]): Map<string, string> {
  const flags = new Map<string, string>();
  words.forEach((word, index) => {
    const [, name, value] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (name === undefined) return;
    const next = words[index + 1];
    flags.set(name.replaceAll('_', '-'), value ?? (next === undefined || next.startsWith('-') ? 'true' : next));
  });
  return flags;
}

export function isTrue(value: string | undefined): boolean {
  return /^(1|t|true)$/i.test(value ?? '');
}

/** Splits a file of flags as a shell would, short of expanding anything. */
export function splitWords(text: string): string[] {
  const words = text.replace(/^\s*#.*/gm, '').match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
}
