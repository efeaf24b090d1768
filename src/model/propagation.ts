import { foldersUpFrom, isWithin, type Mount, type MountTable } from './mount.ts';

/** The other mounts that go when this one is unmounted: its counterparts under its parent's peers and their slaves. */
export function takenAlong(table: MountTable, mount: Mount): Mount[] {
  const parent = table.parentOf(mount);
  if (parent?.shared === undefined) return [];
  const place = placeIn(parent, mount.path);
  const groups = new Set([parent.shared]);
  const receivers = new Set<Mount>();
  for (const group of groups) {
    for (const other of table.receiversOf(group)) {
      receivers.add(other);
      if (other.shared !== undefined) groups.add(other.shared);
    }
  }
  return [...receivers].flatMap((receiver) => {
    const path = receiver === parent ? undefined : pathThrough(receiver, place);
    return path === undefined ? [] : mountedOn(table, receiver, path);
  });
}

/** A stack has thousands of mounts on one path, and a kubelet's root thousands of children, so it takes the shorter list. */
function mountedOn(table: MountTable, parent: Mount, path: string): Mount[] {
  const [children, layers] = [table.childrenOf(parent), table.at(path)];
  return (children.length < layers.length ? children : layers).filter(
    (mount) => mount.parentId === parent.id && mount.path === path,
  );
}

/** Every path at which a folder shows, its own first: a bind mount of it, or of a folder above it, makes another. */
export function aliasesOf(table: MountTable, folder: string): string[] {
  const home = foldersUpFrom(folder)
    .map((path) => table.at(path).at(-1))
    .find((mount) => mount !== undefined);
  if (!home) return [folder];
  const place = placeIn(home, folder);
  return [
    ...new Set([folder, ...table.showing(home.device, place).flatMap((mount) => pathThrough(mount, place) ?? [])]),
  ];
}

/** The mount that holds a path. */
export function homeOf(mounts: readonly Mount[], path: string): Mount | undefined {
  return mounts
    .filter((mount) => isWithin(path, mount.path))
    .sort((a, b) => a.path.length - b.path.length)
    .at(-1);
}

/** Where a path lies in the filesystem that a mount shows. */
export function placeIn(mount: Mount, path: string): string {
  return rebase(path, mount.path, mount.root);
}

function pathThrough(mount: Mount, place: string): string | undefined {
  return isWithin(place, mount.root) ? rebase(place, mount.root, mount.path) : undefined;
}

export function rebase(path: string, from: string, to: string): string {
  const bare = (folder: string): string => (folder === '/' ? '' : folder);
  return bare(to) + bare(path).slice(bare(from).length) || '/';
}
