// The worker's calls for what pods hold.
import { statSync } from 'node:fs';
import { groupBy } from '../../core/collections.ts';
import type { Mount } from '../../core/node/mount.ts';
import { parseMountinfo } from '../../core/node/mountinfo.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import { measurePodCgroups } from '../../platform/linux/cgroups.ts';
import { listFolder, unlessMissing } from '../../platform/linux/files.ts';
import { locateFolder } from '../../platform/linux/local-paths.ts';
import { overlayLayers } from '../../platform/linux/mount-table.ts';
import { findPodProcesses, type ContainerProcesses } from '../../platform/linux/pod-processes.ts';
import { procText } from '../../platform/linux/processes.ts';
import { tallyTrees, type Tally, type Tree } from './tally.ts';

export type UsageOperations = typeof usageOperations;

interface DiskQuery {
  root: string;
  podLogsDir: string;
  filesystems: string[];
  budgetMs: number;
}

interface Owner {
  podUid: string;
  filesystem: string;
  kind: 'layer' | 'logs' | 'emptyDirs';
  containerId?: string;
}

export type PodTree = Owner & Tally;

export const usageOperations = { filesystemsOf, inodeChangedAt, listPodUids, measurePodCgroups, measurePodTrees };

/** Unlike the modification time, no copy or rename can keep this. */
function inodeChangedAt(path: string): number | undefined {
  return unlessMissing(() => Math.floor(statSync(pathToBytes(path)).ctimeMs));
}

/** What pods keep on the given filesystems. */
function measurePodTrees({ root, podLogsDir, filesystems, budgetMs }: DiskQuery): PodTree[] {
  const mountinfo = procText('self', 'mountinfo') ?? '';
  const mounts = parseMountinfo(mountinfo);
  const locate = (path: string): { base: string; filesystem: string }[] => {
    const found = locateFolder(path, mounts);
    return found && filesystems.includes(found.mount.device)
      ? [{ base: found.path, filesystem: found.mount.device }]
      : [];
  };

  const trees: (Owner & Tree)[] = [];
  for (const { path, ...owner } of findWritableLayers(mountinfo, findPodProcesses().containers)) {
    for (const place of locate(path)) trees.push({ ...owner, ...place, kind: 'layer', names: [] });
  }
  for (const place of locate(podLogsDir)) {
    for (const name of listFolder(place.base) ?? []) {
      const podUid = /^[^_]+_[^_]+_(.+)$/.exec(name)?.[1];
      if (podUid !== undefined) trees.push({ ...place, podUid, kind: 'logs', names: [name] });
    }
  }
  for (const place of locate(`${root}/pods`)) {
    for (const podUid of listFolder(place.base) ?? [])
      trees.push({ ...place, podUid, kind: 'emptyDirs', names: [podUid, 'volumes', 'kubernetes.io~empty-dir'] });
  }
  return tallyTrees(trees, new Set(mounts.map(({ path }) => path)), budgetMs);
}

/** The device of each folder's mount, unless that may hang. */
function filesystemsOf(folders: string[], mounts: Mount[]): (string | undefined)[] {
  return folders.map((folder) => locateFolder(folder, mounts)?.mount.device);
}

/** The pods that the kubelet has a folder for. */
function listPodUids({ root }: { root: string }, mounts: Mount[]): string[] {
  const pods = locateFolder(`${root}/pods`, mounts);
  return (pods && listFolder(pods.path)) ?? [];
}

/**
 * The upper folder of each running container's root, whichever runtime made it. The overlay must be in this machine's
 * own `mountinfo`: one that a runtime inside a pod mounted names folders that mean something else here.
 */
export function findWritableLayers(
  mountinfo: string,
  containers: ContainerProcesses[],
): Record<'podUid' | 'containerId' | 'path', string>[] {
  const overlays = overlayLayers(mountinfo);
  overlays.delete(rootDevice(mountinfo));
  const layers = containers.flatMap(({ podUid, containerId, pid }) => {
    const path = overlays.get(rootDevice(procText(pid, 'mountinfo') ?? ''))?.upper;
    return path === undefined ? [] : { podUid, containerId, path };
  });
  // A debugging container can enter another's root, and then /proc does not tell whose it is.
  return [...groupBy(layers, ({ path }) => path).values()].filter(({ length }) => length === 1).flat();
}

function rootDevice(mountinfo: string): string {
  return parseMountinfo(mountinfo).findLast(({ path }) => path === '/')?.device ?? '';
}
