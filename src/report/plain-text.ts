const UNSAFE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const NAMED: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Text from the cluster, made safe to show: what a terminal would obey, reorder or hide is spelled out. */
export function plainText(text: string): string {
  return text.replace(UNSAFE, (character) => NAMED[character] ?? escape(character.codePointAt(0) ?? 0));
}

function escape(code: number): string {
  const isPathByte = code >= 0xdc80 && code <= 0xdcff;
  if (code < 0x80 || isPathByte) return `\\x${(code & 0xff).toString(16).padStart(2, '0')}`;
  return `\\u{${code.toString(16)}}`;
}
