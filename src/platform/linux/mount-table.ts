import { readFile } from 'node:fs/promises';
import type { Mount } from '../../model/mount.ts';
import { parseMountinfo } from '../../model/mountinfo.ts';

const MOST_READS = 10;

/**
 * The kernel hands mountinfo out a page at a time, and a change in between can hide a mount that never moved. So it
 * is read until two readings agree. On a node too busy for that, a mount that is in either of the last two counts.
 */
export async function readMounts(): Promise<Mount[]> {
  const read = (): Promise<string> => readFile('/proc/self/mountinfo', 'latin1');
  let [earlier, later] = [await read(), await read()];
  for (let reads = 2; earlier !== later && reads < MOST_READS; reads++) [earlier, later] = [later, await read()];
  if (earlier === later) return parseMountinfo(later);
  return [...new Map(parseMountinfo(earlier + later).map((mount) => [mount.id, mount])).values()];
}
