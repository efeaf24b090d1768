import { groupBy } from './collections.ts';

/** One line of mountinfo, without its options, which can hold credentials. */
export interface Mount {
  id: number;
  parentId: number;
  /** `major:minor`. It names the filesystem, so a bind mount shares it with its original. */
  device: string;
  /** The folder of that filesystem which is shown here. */
  root: string;
  path: string;
  type: string;
  /** Its peer group: what is mounted or unmounted under one member is under all. */
  shared?: number;
  /** The peer group that it receives from, and sends nothing back to. */
  master?: number;
}

export interface MountTable {
  all: readonly Mount[];
  /** The mounts on one path, lowest first. */
  at(path: string): Mount[];
  /** Those on other paths inside it. */
  inside(path: string): Mount[];
  parentOf(mount: Mount): Mount | undefined;
  childrenOf(mount: Mount): Mount[];
  /** Every mount of one filesystem. */
  onDevice(device: string): Mount[];
}

const indexes = new WeakMap<readonly Mount[], MountTable>();

/** Many rules and steps share one reading, and so its index. */
export function indexMounts(all: readonly Mount[]): MountTable {
  const table = indexes.get(all) ?? buildIndex(all);
  indexes.set(all, table);
  return table;
}

function buildIndex(all: readonly Mount[]): MountTable {
  const byId = new Map(all.map((mount) => [mount.id, mount]));
  const byPath = groupBy(all, (mount) => mount.path);
  const byParent = groupBy(all, (mount) => mount.parentId);
  const byDevice = groupBy(all, (mount) => mount.device);
  const at = (path: string): Mount[] => byPath.get(path) ?? [];
  return {
    all,
    at,
    parentOf: (mount) => byId.get(mount.parentId),
    childrenOf: (mount) => byParent.get(mount.id) ?? [],
    onDevice: (device) => byDevice.get(device) ?? [],
    inside(path) {
      // A Set visits what is added while it is walked.
      const found = new Set(at(path));
      for (const mount of found) for (const child of byParent.get(mount.id) ?? []) found.add(child);
      return [...found].filter((mount) => mount.path !== path);
    },
  };
}

/** Whether `path` is `folder` or lies inside it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === '/' ? '/' : `${folder}/`);
}
