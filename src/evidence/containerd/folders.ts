// Where containerd's snapshots and blobs are on disk, as far as its API tells.
import type { ContainerdLayout, SnapshotMount, StoredBlob, StoredSnapshot } from '../../core/node/containerd.ts';

/** Set only with overlayfs's `upperdir_label`. */
const FOLDER_LABEL = 'containerd.io/snapshot/overlay.upperdir';

export function fileOfBlob({ contentFolder }: ContainerdLayout, { digest }: StoredBlob): string | undefined {
  return contentFolder && `${contentFolder}/blobs/${digest.replace(':', '/')}`;
}

/**
 * Each snapshot's own folder, such as `…/snapshots/42`. Only mounts tell it, so a layer that lies below no container or
 * view is left out: its usage says how large it is, but nothing says where.
 */
export function foldersOfSnapshots(
  snapshots: readonly StoredSnapshot[],
  mounts: ReadonlyMap<StoredSnapshot, SnapshotMount[]>,
): Map<StoredSnapshot, string> {
  const byKey = new Map(snapshots.map((each) => [`${each.snapshotter} ${each.key}`, each]));
  const below = ({ snapshotter, parent = '' }: StoredSnapshot): StoredSnapshot | undefined =>
    byKey.get(`${snapshotter} ${parent}`);
  const folders = new Map<StoredSnapshot, string>();
  function place(top: StoredSnapshot | undefined, paths: string[]): void {
    let snapshot = top;
    for (const path of paths) {
      if (!snapshot) return;
      folders.set(snapshot, path.replace(/\/fs$/, ''));
      snapshot = below(snapshot);
    }
  }

  for (const snapshot of snapshots) {
    const labelled = snapshot.labels[FOLDER_LABEL];
    if (labelled) place(snapshot, [labelled]);
    const [mount] = mounts.get(snapshot) ?? [];
    if (!mount) continue;
    const pathsIn = (option: string): string[] =>
      mount.options.flatMap((each) => (each.startsWith(option) ? each.slice(option.length).split(':') : []));
    const paths = mount.type === 'bind' ? [mount.source] : [...pathsIn('upperdir='), ...pathsIn('lowerdir=')];
    // A view shows the layers below it, and has no files of its own.
    place(snapshot.kind === 'view' && snapshot.parent !== undefined ? below(snapshot) : snapshot, paths);
  }
  return folders;
}
