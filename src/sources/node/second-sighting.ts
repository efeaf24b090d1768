import { setTimeout as sleep } from 'node:timers/promises';
import type { Mount } from '../../model/mount.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import type { ReadContext } from '../source.ts';

/** The kubelet reports a pod as finished first and unmounts after, in passes two seconds apart. */
const APART_MS = 5000;
const POLL_MS = 500;

function keyOf({ id, device, path }: Mount): string {
  return `${String(id)} ${device} ${path}`;
}

/** Those of the suspects that are still mounted some seconds after this run first suspected them. */
export async function seenTwice(
  { host, signal }: Pick<ReadContext, 'host' | 'signal'>,
  suspects: Mount[],
): Promise<Mount[]> {
  const start = performance.now();
  for (const mount of suspects) if (!host.sightings.has(keyOf(mount))) host.sightings.set(keyOf(mount), start);

  let remaining = suspects;
  while (remaining.length > 0) {
    const readAt = performance.now();
    const mounted = new Set((await readMounts()).map(keyOf));
    remaining = remaining.filter((mount) => mounted.has(keyOf(mount)));
    if (remaining.every((mount) => readAt - (host.sightings.get(keyOf(mount)) ?? start) >= APART_MS)) break;
    await sleep(POLL_MS, undefined, { signal });
  }
  return remaining;
}
