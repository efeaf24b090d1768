// Asks filesystems whether they answer. One that missed its deadline is not waited for at each reading, yet may come
// back at any.
import { groupBy } from '../../../core/collections.ts';
import { formatDuration } from '../../../core/duration.ts';
import { kindOf } from '../../../core/node/filesystem.ts';
import type { Waiter } from '../../../core/node/holder.ts';
import { mountKey, type Mount } from '../../../core/node/mount.ts';
import { counted } from '../../../core/prose.ts';
import type { ReadContext } from '../../../evidence/source.ts';
import type { Host } from '../../../platform/host.ts';
import { MOST_PROBES, PROBE_NAME, type Probed, type ProbeGroup } from '../../../platform/linux/probe.ts';
import type { SickFilesystem } from './mount-health.ts';
import { readNfsCounters } from './nfs-counters.ts';

export const DEADLINE_MS = 10_000;
/** For one that missed the deadline in an earlier reading: long enough to show that it has come back. */
const BRIEF_MS = 1000;

/** One that has come back but is slow would miss every brief deadline. */
const READINGS_BETWEEN_WAITS = 10;
const DEATHS = new Map([
  ['ENOTCONN', 'it answers "Transport endpoint is not connected"'],
  ['ESTALE', 'it answers "Stale file handle"'],
]);
/** It answered, or has been unmounted since. */
const UNREMARKABLE = new Set(['ok', 'ENOENT', 'ENOSYS']);

export interface Diagnosis extends Pick<SickFilesystem, 'device' | 'state' | 'sign'> {
  mounts: Mount[];
}

interface Question extends ProbeGroup {
  device: string;
  mounts: Mount[];
  /** What stands if it does not answer, when it is asked only briefly. */
  standing?: Miss;
}

interface Miss {
  state: 'silent' | 'slow';
  /** The readings in which it was last asked, and last given the whole deadline. */
  askedIn: number;
  awaitedIn: number;
  lingerer: Probed['lingerer'];
}

const missesByHost = new WeakMap<Host, Map<string, Miss>>();

/** The filesystems among `mounts` that are dead or silent. It takes one deadline at most, however many there are. */
export async function diagnose(mounts: Mount[], waiters: Waiter[], context: ReadContext): Promise<Diagnosis[]> {
  const { host, signal, note, consistent } = context;
  const { reading } = host;
  const missed = missesAmong(host, mounts);
  const hasNfs = mounts.some(({ type }) => type.startsWith('nfs'));
  const before = hasNfs ? await readNfsCounters() : undefined;
  const noAnswer = `it did not answer within ${formatDuration(DEADLINE_MS)}`;

  const sick: Diagnosis[] = [];
  const unknown: Question[] = [];
  for (const [device, own] of groupBy(mounts, (mount) => mount.device)) {
    const paths = own.map(({ path }) => path);
    const earlier = own.map((mount) => missed.get(mountKey(mount))).find(Boolean);
    const how = earlier ? howToAsk(earlier, device, { reading, consistent, waiters }) : 'fully';
    const sign =
      before?.get(paths[0] ?? '')?.silence ??
      (how === 'not' && earlier?.state === 'silent' ? noAnswer : abandonedProbe(device, waiters));
    if (sign !== undefined) sick.push({ device, state: 'silent', sign, mounts: own });
    else if (how === 'not') note(slowness(paths));
    // A FUSE connection lives or dies as a whole. On NFS, each mount's folder can go stale by itself.
    else
      unknown.push({
        device,
        mounts: own,
        paths: own.some((mount) => kindOf(mount) === 'fuse') ? paths.slice(0, 1) : paths,
        deadlineMs: how === 'briefly' ? BRIEF_MS : DEADLINE_MS,
        standing: how === 'briefly' ? earlier : undefined,
      });
  }

  const unasked = unknown.splice(MOST_PROBES);
  if (unasked.length > 0) note(`${counted(unasked.length, 'more filesystem')} went unprobed`);
  if (unknown.length > 0) context.advance?.({ until: performance.now() + DEADLINE_MS });
  const { answers, lingerer } = await host.probe(unknown, signal);
  const after = hasNfs ? await readNfsCounters() : undefined;

  for (const { device, mounts: own, paths, standing } of unknown) {
    const [first = ''] = paths;
    if (!answers.has(first)) {
      const isReplying = (after?.get(first)?.repliedBytes ?? 0) > (before?.get(first)?.repliedBytes ?? Infinity);
      const state = isReplying ? 'slow' : (standing?.state ?? 'silent');
      const miss: Miss = { state, askedIn: reading, awaitedIn: standing?.awaitedIn ?? reading, lingerer };
      for (const mount of own) missed.set(mountKey(mount), miss);
      if (state === 'slow') note(slowness(paths));
      else sick.push({ device, state: 'silent', sign: noAnswer, mounts: own });
      continue;
    }
    for (const mount of own) missed.delete(mountKey(mount));
    host.workers.answered(device);
    const answerAt = ({ path }: Mount): string => answers.get(paths.includes(path) ? path : first) ?? 'ok';
    const sign = own.map((mount) => DEATHS.get(answerAt(mount))).find(Boolean);
    const odd = own.find((mount) => !UNREMARKABLE.has(answerAt(mount)));
    if (sign !== undefined)
      sick.push({ device, state: 'dead', sign, mounts: own.filter((mount) => DEATHS.has(answerAt(mount))) });
    else if (odd) note(`${odd.path} answers with ${answerAt(odd)}, which may pass`);
    const unanswered = paths.filter((path) => !answers.has(path));
    if (unanswered.length > 0) note(slowness(unanswered));
  }
  return sick;
}

/** Without this, every scan would leave one more process that cannot be killed. */
function abandonedProbe(device: string, waiters: Waiter[]): string | undefined {
  const isThere = waiters.some((waiter) => waiter.device === device && waiter.command === PROBE_NAME && waiter.killed);
  return isThere ? "it has still not answered an earlier scan's probe" : undefined;
}

function slowness([path = '']: string[]): string {
  return `${path} is slow: it missed the deadline, but its server is answering other requests`;
}

/** By `mountKey`, for those of the mounts that missed a deadline. What is no longer mounted is forgotten. */
function missesAmong(host: Host, mounts: Mount[]): Map<string, Miss> {
  const misses = missesByHost.get(host) ?? new Map<string, Miss>();
  missesByHost.set(host, misses);
  const mounted = new Set(mounts.map(mountKey));
  for (const key of misses.keys()) if (!mounted.has(key)) misses.delete(key);
  return misses;
}

/** An action never rests on a brief deadline: the reading before it is `consistent`. */
export function howToAsk(
  miss: Miss,
  device: string,
  { reading, consistent, waiters }: { reading: number; consistent: boolean; waiters: Waiter[] },
): 'not' | 'briefly' | 'fully' {
  if (mayStillAsk(miss, device, waiters) || miss.awaitedIn === reading) return 'not';
  if (consistent) return 'fully';
  if (miss.askedIn === reading) return 'not';
  return reading - miss.awaitedIn >= READINGS_BETWEEN_WAITS ? 'fully' : 'briefly';
}

/** Whether a probe that could not be killed waits for it, or for something that /proc does not name. */
function mayStillAsk({ lingerer }: Miss, device: string, waiters: Waiter[]): boolean {
  const pid = lingerer();
  if (pid === undefined) return false;
  const threads = waiters.filter((waiter) => waiter.pid === pid);
  return threads.length === 0 || threads.some((thread) => (thread.device ?? device) === device);
}
