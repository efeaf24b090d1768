import { groupBy } from '../../../model/collections.ts';
import { formatDuration } from '../../../model/duration.ts';
import { kindOf } from '../../../model/filesystem.ts';
import type { SickFilesystem, Waiter } from '../../../model/mount-health.ts';
import type { Mount } from '../../../model/mount.ts';
import { counted } from '../../../model/prose.ts';
import type { Host } from '../../../platform/host.ts';
import { readNfsCounters } from '../../../platform/linux/nfs-counters.ts';
import { MOST_PROBES, probe, PROBE_NAME } from '../../../platform/linux/probe.ts';
import type { ReadContext } from '../../source.ts';

export const DEADLINE_MS = 10_000;

export interface Diagnosis extends Pick<SickFilesystem, 'device' | 'state' | 'sign'> {
  mounts: Mount[];
}

const DEATHS = new Map([
  ['ENOTCONN', 'it answers "Transport endpoint is not connected"'],
  ['ESTALE', 'it answers "Stale file handle"'],
]);
/** It answered, or has been unmounted since. */
const UNREMARKABLE = new Set(['ok', 'ENOENT', 'ENOSYS']);

/** What missed its deadline in each run, by `keyOf`. It is not touched again, nor waited for. */
const overdue = new WeakMap<Host, Map<string, 'silent' | 'slow'>>();

function keyOf({ id, device, path }: Mount): string {
  return `${String(id)} ${device} ${path}`;
}

/** The filesystems among `mounts` that are dead or silent. It takes one deadline at most, however many there are. */
export async function diagnose(mounts: Mount[], waiters: Waiter[], context: ReadContext): Promise<Diagnosis[]> {
  const { host, signal, note } = context;
  const missed = overdue.get(host) ?? new Map<string, 'silent' | 'slow'>();
  overdue.set(host, missed);
  const hasNfs = mounts.some(({ type }) => type.startsWith('nfs'));
  const before = hasNfs ? await readNfsCounters() : undefined;
  const noAnswer = `it did not answer within ${formatDuration(DEADLINE_MS)}`;

  const sick: Diagnosis[] = [];
  const unknown: { device: string; mounts: Mount[]; paths: string[] }[] = [];
  for (const [device, own] of groupBy(mounts, (mount) => mount.device)) {
    const paths = own.map(({ path }) => path);
    const earlier = own.map((mount) => missed.get(keyOf(mount))).find(Boolean);
    const sign =
      before?.get(paths[0] ?? '')?.silence ?? (earlier === 'silent' ? noAnswer : abandonedProbe(device, waiters));
    if (sign !== undefined) sick.push({ device, state: 'silent', sign, mounts: own });
    else if (earlier === 'slow') note(slowness(paths));
    // A FUSE connection lives or dies as a whole. On NFS, each mount's folder can go stale by itself.
    else
      unknown.push({
        device,
        mounts: own,
        paths: own.some((mount) => kindOf(mount) === 'fuse') ? paths.slice(0, 1) : paths,
      });
  }

  const unasked = unknown.splice(MOST_PROBES);
  if (unasked.length > 0) note(`${counted(unasked.length, 'more filesystem')} went unprobed`);
  const answers = await probe(
    unknown.map(({ paths }) => paths),
    DEADLINE_MS,
    signal,
  );
  const after = hasNfs ? await readNfsCounters() : undefined;

  for (const { device, mounts: own, paths } of unknown) {
    const [first = ''] = paths;
    if (!answers.has(first)) {
      const isSlow = (after?.get(first)?.repliedBytes ?? 0) > (before?.get(first)?.repliedBytes ?? Infinity);
      for (const mount of own) missed.set(keyOf(mount), isSlow ? 'slow' : 'silent');
      if (isSlow) note(slowness(paths));
      else sick.push({ device, state: 'silent', sign: noAnswer, mounts: own });
      continue;
    }
    const answerAt = ({ path }: Mount): string => answers.get(paths.includes(path) ? path : first) ?? 'ok';
    const sign = own.map((mount) => DEATHS.get(answerAt(mount))).find(Boolean);
    const odd = own.find((mount) => !UNREMARKABLE.has(answerAt(mount)));
    if (sign !== undefined)
      sick.push({ device, state: 'dead', sign, mounts: own.filter((mount) => DEATHS.has(answerAt(mount))) });
    else if (odd) note(`${odd.path} answers with ${answerAt(odd)}, which may pass`);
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
