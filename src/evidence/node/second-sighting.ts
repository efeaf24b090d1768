import { setTimeout as sleep } from 'node:timers/promises';
import { mountKey, type Mount } from '../../core/node/mount.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import type { ReadContext } from '../source.ts';

type Context = Pick<ReadContext, 'host' | 'signal' | 'advance'>;

/**
 * The kubelet reports a pod as finished first and unmounts after, in passes two seconds apart. It is also longer than
 * a writer takes to reopen its log after a rotation.
 */
const APART_MS = 5000;
const POLL_MS = 500;

/** Those of the suspects that are still mounted some seconds after this run first suspected them. */
export function seenTwice(context: Context, suspects: Mount[]): Promise<Mount[]> {
  return stillThere(context, suspects, mountKey, readMounts);
}

/** The same for anything that `look` lists. */
export async function stillThere<Thing>(
  { host, signal, advance }: Context,
  suspects: Thing[],
  key: (thing: Thing) => string,
  look: () => Promise<Thing[]>,
): Promise<Thing[]> {
  const start = performance.now();
  const newest = newestOf(suspects.map(key), host, start);
  if (newest + APART_MS > start) advance?.({ until: newest + APART_MS + POLL_MS });

  let remaining = suspects;
  while (remaining.length > 0) {
    const readAt = performance.now();
    const there = new Set((await look()).map(key));
    remaining = remaining.filter((thing) => there.has(key(thing)));
    if (remaining.every((thing) => readAt - host.sightings.since(key(thing), start) >= APART_MS)) break;
    await sleep(POLL_MS, undefined, { signal });
  }
  return remaining;
}

/** For a caller that reads again by itself: waits until all of these have been suspects for some seconds. False if they had. */
export async function waitUntilApart({ host, signal, advance }: Context, keys: ReadonlySet<string>): Promise<boolean> {
  const start = performance.now();
  const newest = newestOf([...keys], host, start);
  if (newest + APART_MS <= start) return false;
  advance?.({ until: newest + APART_MS });
  await sleep(newest + APART_MS - start, undefined, { signal });
  return true;
}

/** Records them as suspects, and gives the time since which all have been. */
function newestOf(keys: string[], { sightings }: Context['host'], now: number): number {
  return keys.reduce((latest, key) => Math.max(latest, sightings.since(key, now)), -Infinity);
}
