import { groupBy, lazily } from '../collections.ts';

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
  withId(id: number): Mount | undefined;
  parentOf(mount: Mount): Mount | undefined;
  childrenOf(mount: Mount): Mount[];
  /** Every mount of one filesystem. */
  onDevice(device: string): Mount[];
  /** Those of them that show a folder of it: their root is that folder, or one above. In the table's order. */
  showing(device: string, folder: string): Mount[];
  /** The members of a peer group, and the mounts that receive from it. */
  receiversOf(group: number): Mount[];
}

const indexes = new WeakMap<readonly Mount[], MountTable>();

/** Many rules and steps share one reading, and so its index. */
export function indexMounts(all: readonly Mount[]): MountTable {
  const table = indexes.get(all) ?? buildIndex(all);
  indexes.set(all, table);
  return table;
}

function buildIndex(all: readonly Mount[]): MountTable {
  const index = <Key>(keyOf: (mount: Mount) => Key): ((key: Key) => Mount[]) => {
    const groups = lazily(() => groupBy(all, keyOf));
    return (key) => groups().get(key) ?? [];
  };
  const byId = lazily(() => new Map(all.map((mount) => [mount.id, mount])));
  const onDevice = index(({ device }) => device);
  const roots = new Map<string, Map<string, [place: number, mount: Mount][]>>();
  function showing(device: string, folder: string): Mount[] {
    const byRoot = roots.get(device) ?? groupBy(onDevice(device).entries(), ([, { root }]) => root);
    roots.set(device, byRoot);
    const found = foldersUpFrom(folder).flatMap((root) => byRoot.get(root) ?? []);
    return found.sort(([a], [b]) => a - b).map(([, mount]) => mount);
  }
  const at = index(({ path }) => path);
  const childrenOf = index(({ parentId }) => parentId);
  const [peers, slaves] = [index(({ shared }) => shared), index(({ master }) => master)];
  return {
    all,
    at,
    withId: (id) => byId().get(id),
    parentOf: (mount) => byId().get(mount.parentId),
    childrenOf: (mount) => childrenOf(mount.id),
    onDevice,
    showing,
    receiversOf: (group) => [...peers(group), ...slaves(group)],
    inside(path) {
      // A Set visits what is added while it is walked.
      const found = new Set(at(path));
      for (const mount of found) for (const child of childrenOf(mount.id)) found.add(child);
      return [...found].filter((mount) => mount.path !== path);
    },
  };
}

/** Every folder that `path` is within, from itself up to `/`. */
export function foldersUpFrom(path: string): string[] {
  const folders = [path];
  for (let end = path.lastIndexOf('/'); end > 0; end = path.lastIndexOf('/', end - 1)) folders.push(path.slice(0, end));
  return [...new Set(path.startsWith('/') ? [...folders, '/'] : folders)];
}

/** Whether `path` is `folder` or lies inside it. */
export function isWithin(path: string, folder: string): boolean {
  return path.startsWith(folder) && (path.length === folder.length || folder === '/' || path[folder.length] === '/');
}

/** Tells whether a mount at one reading is the one that was there at another. */
export function mountKey({ id, device, path }: Mount): string {
  return `${id} ${device} ${path}`;
}
