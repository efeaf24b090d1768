import { readFile } from 'node:fs/promises';
import { release } from 'node:os';
import type { Mount } from '../../model/mount.ts';
import { parseMountinfo } from '../../model/mountinfo.ts';
import { coalesced } from '../coalesce.ts';
import { nodeProc } from './node-entry.ts';

const MOST_READS = 10;

const [major = 0, minor = 0] = release().split('.').map(Number);
const keepsItsPlace = major > 5 || (major === 5 && minor >= 8);

/**
 * The kernel hands mountinfo out a page at a time, and before Linux 5.8 a change in between can hide a mount that
 * never moved. There it is read until two readings agree; on a node too busy for that, a mount that is in either of
 * the last two counts. Callers share the result, and must not change it.
 */
export const readMounts = coalesced(async (): Promise<Mount[]> => {
  const read = (): Promise<string> => readFile(`${nodeProc()}/mountinfo`, 'latin1');
  if (keepsItsPlace) return parseMountinfo(await read());
  let [earlier, later] = [await read(), await read()];
  for (let reads = 2; earlier !== later && reads < MOST_READS; reads++) [earlier, later] = [later, await read()];
  if (earlier === later) return parseMountinfo(later);
  return [...new Map(parseMountinfo(earlier + later).map((mount) => [mount.id, mount])).values()];
});
