import type { Mount } from './mount.ts';
import { pathFromBytes } from './path-bytes.ts';

const LINE = /^(\d+) (\d+) (\d+:\d+) ([^ ]+) ([^ ]+) [^ ]+((?: [^ ]+)*?) - ([^ ]+) /;

/** Takes the file as `latin1`. A line that cannot be read fails the whole table: a missed mount is not an absent one. */
export function parseMountinfo(text: string): Mount[] {
  const lines = text.split('\n').filter((line) => line !== '');
  return lines.map((line, index) => {
    const match = LINE.exec(line);
    if (!match) throw new Error(`line ${String(index + 1)} of mountinfo is not a mount`);
    const [, id, parentId, device = '', root = '', path = '', tags = '', type = ''] = match;
    return {
      id: Number(id),
      parentId: Number(parentId),
      device,
      root: unescapeField(root),
      path: unescapeField(path),
      type: unescapeField(type),
      shared: group(/ shared:(\d+)/, tags),
      master: group(/ master:(\d+)/, tags),
    };
  });
}

function group(tag: RegExp, tags: string): number | undefined {
  const match = tag.exec(tags);
  return match ? Number(match[1]) : undefined;
}

export function unescapeField(field: string): string {
  return pathFromBytes(
    field.replace(/\\([0-3][0-7]{2})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8))),
  );
}
