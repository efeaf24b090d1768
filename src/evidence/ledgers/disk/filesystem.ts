// A `path` is as the node shows it. A `folder` is counted from its filesystem's own root, so it is the same through every bind.
import { posix } from 'node:path';
import { isWithin, type Mount } from '../../../core/node/mount.ts';
import type { Entry } from '../ledger.ts';

export type Bind = Pick<Mount, 'id' | 'root' | 'path'>;

export interface Filesystem {
  device: string;
  type: string;
  /** Its mount point. */
  name: string;
  /** The mounts that it is walked through, of which none shows what another does. Usually one shows all. */
  views: Bind[];
  /** Those that its folders are named by, the views first. */
  binds: Bind[];
  bytes: number;
  availableBytes: number;
  /** Free, but only for root or the filesystem itself. */
  reservedBytes: number;
  inodes: number;
  freeInodes: number;
}

export interface Place {
  device: string;
  folder: string;
}

/** A folder or file that is one owner's, but for the claims inside it. */
export interface Claim extends Pick<Entry, 'owner' | 'use' | 'name'> {
  path: string;
  /** Where its owner sees it, if that is elsewhere. */
  seenAs?: string;
  /** What is known to be somewhere in it, by its size alone. */
  holds?: Unplaced[];
}

export interface Unplaced extends Pick<Entry, 'owner' | 'use' | 'name'> {
  bytes: number;
  inodes: number;
}

export type Tree = Claim & Place;

/** `path`, which is within `from`, with that replaced. */
export function rebased(path: string, from: string, to: string): string {
  const rest = from === '/' ? path : path.slice(from.length);
  return rest === '' || rest === '/' ? to : `${to === '/' ? '' : to}${rest}`;
}

export function placeIn({ device, root, path: mountPoint }: Mount, path: string): Place {
  return { device, folder: rebased(path, mountPoint, root) };
}

export function placeInside({ device, folder }: Place, name: string): Place {
  return { device, folder: posix.join(folder, name) };
}

export function keyOfPlace({ device, folder }: Place): string {
  return `${device} ${folder}`;
}

export function isInPlace(inner: Place, outer: Place): boolean {
  return inner.device === outer.device && isWithin(inner.folder, outer.folder);
}

/**
 * By its view, unless a bind shows it at the end of that path, as some systems show /local/var at /var. Undefined if no
 * mount shows it.
 */
export function pathOfFolder({ binds }: Pick<Filesystem, 'binds'>, folder: string): string | undefined {
  const paths = binds.flatMap(({ root, path }) => (isWithin(folder, root) ? rebased(folder, root, path) : []));
  return paths.filter((path) => paths[0]?.endsWith(path)).sort((a, b) => a.length - b.length)[0];
}
