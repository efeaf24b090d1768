import { readdirSync, readFileSync, statSync } from 'node:fs';
import type { Mount } from '../../core/node/mount.ts';
import type { Signal } from '../../core/signal.ts';
import { tolerating } from './files.ts';

export const CGROUPS = '/sys/fs/cgroup';

/** `pod<uid>` under the cgroupfs driver, and `kubepods-burstable-pod<u_i_d>.slice` under systemd's. */
const POD = /^pod(.+)$|kubepods(?:-burstable|-besteffort)?-pod(.+)\.slice$/;
const CONTAINER = /[0-9a-f]{64}/;
/** Deep enough for a kubelet with a `cgroupRoot`. */
const MOST_DEPTH = 6;

/** What each pod takes of a signal of memory or PIDs, by its UID. */
export function measurePodCgroups(signal: Signal, mounts: Mount[]): Map<string, number> {
  const controller = signal === 'pid.available' ? 'pids' : 'memory';
  const v1 = mounts.find(({ type, path }) => type === 'cgroup' && path.endsWith(`/fs/cgroup/${controller}`));
  const hierarchy = v1 ?? mounts.find(({ type, path }) => type === 'cgroup2' && path.endsWith('/fs/cgroup'));
  if (!hierarchy) throw new Error(`the ${controller} cgroup controller is not mounted under /sys/fs/cgroup`);

  const amounts = new Map<string, number>();
  for (const [podUid, folder] of podCgroups(hierarchy.path, 0)) {
    const amount = unlessRemoved(() =>
      controller === 'pids' ? Number(readFileSync(`${folder}/pids.current`, 'utf8')) : workingSet(folder, !!v1, signal),
    );
    // A change of driver leaves a pod an empty cgroup beside its real one.
    if (amount !== undefined && amount > (amounts.get(podUid) ?? 0)) amounts.set(podUid, amount);
  }
  return amounts;
}

export function* podCgroups(folder: string, depth: number): Generator<[podUid: string, folder: string]> {
  for (const entry of unlessRemoved(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
    if (!entry.isDirectory() || CONTAINER.test(entry.name)) continue;
    const path = `${folder}/${entry.name}`;
    const [, plain, escaped] = POD.exec(entry.name) ?? [];
    const podUid = plain ?? escaped?.replaceAll('_', '-');
    if (podUid !== undefined && folder.includes('kubepods')) yield [podUid, path];
    else if (depth < MOST_DEPTH) yield* podCgroups(path, depth + 1);
  }
}

/** A folder has two links more than it has folders in it, which saves listing the many files of a leaf. */
export function childCgroups(folder: string): string[] {
  const entries = unlessRemoved(() =>
    statSync(folder).nlink === 2 ? [] : readdirSync(folder, { withFileTypes: true }),
  );
  return (entries ?? []).filter((entry) => entry.isDirectory()).map(({ name }) => name);
}

/** A cgroup's usage includes the kernel's memory for it, such as dentries and pipes. The machine's leaves that out. */
function workingSet(folder: string, isV1: boolean, signal: Signal): number {
  const stat = readFileSync(`${folder}/memory.stat`, 'utf8');
  const counter = (v1: string, v2: string): number =>
    Number(new RegExp(`^${isV1 ? `total_${v1}` : v2} (\\d+)$`, 'm').exec(stat)?.[1]);
  const used =
    signal === 'memory.available'
      ? counter('rss', 'anon') + counter('cache', 'file')
      : Number(readFileSync(`${folder}/${isV1 ? 'memory.usage_in_bytes' : 'memory.current'}`, 'utf8'));
  return Math.max(0, used - counter('inactive_file', 'inactive_file'));
}

/** A file of a cgroup that is removed after it was opened gives ENODEV. */
export const unlessRemoved = tolerating('ENOENT', 'ENODEV');

export function textOf(file: string): string | undefined {
  return unlessRemoved(() => readFileSync(file, 'utf8'));
}
