// Finds who holds a mount from /proc alone. Nothing here opens or stats a path on the mount, which may be hung.
import { groupBy } from '../../model/collections.ts';
import { isWithin, type Mount } from '../../model/mount.ts';
import { parseMountinfo } from '../../model/mountinfo.ts';
import type { Holder } from '../../model/node.ts';
import { pathFromBytes } from '../../model/path-bytes.ts';
import { allPids, describeProcess, procLink, procList, procText } from './processes.ts';

/** One target as one namespace shows it. */
interface Copy {
  target: number;
  mount: Mount;
}

/** The processes that keep each mount busy, in the order of `targets`. */
export function findUsers(targets: Mount[]): Holder[][] {
  const holders = targets.map((): Holder[] => []);
  const byDevice = groupBy(targets.entries(), ([, mount]) => mount.device);
  for (const { pids, mountinfo } of mountNamespaces()) {
    const copies = parseMountinfo(mountinfo).flatMap((mount) =>
      (byDevice.get(mount.device) ?? [])
        .filter(([, original]) => isCopyOf(original, mount))
        .map(([target]) => ({ target, mount })),
    );
    if (copies.length === 0) continue;
    for (const pid of pids) {
      for (const [target, by] of usesOf(pid, copies)) holders[target]?.push({ ...describeProcess(pid), by });
    }
  }
  return holders;
}

/** For each other mount namespace in which a filesystem is mounted, its oldest process. */
export function findPinners(device: string): Holder[] {
  return [...mountNamespaces()]
    .filter(({ ours, mountinfo }) => !ours && parseMountinfo(mountinfo).some((mount) => mount.device === device))
    .flatMap(({ pids }) => pids.slice(0, 1))
    .map((pid) => ({ ...describeProcess(pid), by: 'mount namespace' }));
}

export function* mountNamespaces(): Generator<{ ours: boolean; pids: number[]; mountinfo: string }> {
  const own = procLink('self', 'ns/mnt');
  const others = allPids().filter((pid) => pid !== process.pid);
  for (const [namespace, pids] of groupBy(others, (pid) => procLink(pid, 'ns/mnt'))) {
    if (namespace === undefined) continue;
    let text = namespace === own ? procText('self', 'mountinfo') : undefined;
    for (const pid of pids) text ??= procText(pid, 'mountinfo');
    yield { ours: namespace === own, pids, mountinfo: text ?? '' };
  }
}

/**
 * A propagated copy that is in use makes the original busy too. It keeps the end of the original's path, which tells
 * it from another pod's mount of the same volume.
 */
function isCopyOf(original: Mount, mount: Mount): boolean {
  const ending = original.path.replace(/^.*?\/(?:pods|plugins)(?=\/)/s, '');
  return mount.root === original.root && mount.path.endsWith(ending);
}

function usesOf(pid: number, copies: Copy[]): Map<number, Holder['by']> {
  const uses = new Map<number, Holder['by']>();
  const record = (by: Holder['by'], matches: (mount: Mount) => boolean): void => {
    for (const { target, mount } of copies) if (!uses.has(target) && matches(mount)) uses.set(target, by);
  };
  const recordPath = (by: Holder['by'], path: string | undefined): void => {
    if (path !== undefined) record(by, (mount) => isWithin(path, mount.path));
  };

  recordPath('working directory', procLink(pid, 'cwd'));
  recordPath('root directory', procLink(pid, 'root'));
  const openMounts = new Set(
    procList(pid, 'fd')
      .filter((fd) => procLink(pid, `fd/${fd}`)?.startsWith('/'))
      .map((fd) => Number(/^mnt_id:\s+(\d+)/m.exec(procText(pid, `fdinfo/${fd}`) ?? '')?.[1])),
  );
  record('open file', (mount) => openMounts.has(mount.id));
  for (const path of new Set(procText(pid, 'maps')?.match(/\/.*/g))) recordPath('mapped file', pathFromBytes(path));
  return uses;
}
