// Adds up what folders hold, as du does, but by turns and against a deadline.
import { codeOf } from '../../core/errors.ts';
import { openFolder, using } from '../../platform/linux/beneath.ts';
import { fenceAt, fenceOf, namesOf, SizeWalk, type Fence, type SizeVisitor } from '../../platform/linux/size-walk.ts';

/** `base` is a real path. No symlink is followed and no mount is entered from there on. */
export interface Tree {
  base: string;
  names: string[];
}

export interface Tally {
  diskBytes: number;
  inodes: number;
  isPartial: boolean;
}

/** Small trees end in their first turns, and the large ones share the rest of the time evenly. */
export function tallyTrees<Item extends Tree>(
  trees: Item[],
  mountPoints: ReadonlySet<string>,
  budgetMs: number,
): (Item & Tally)[] {
  const deadline = performance.now() + budgetMs;
  const tallies = trees.map((tree) => ({ ...tree, diskBytes: 0, inodes: 0, isPartial: false }));
  const fence = fenceOf(mountPoints);
  const walks = new Map<Tree & Tally, SizeWalk | undefined>(tallies.map((tally) => [tally, undefined]));
  while (walks.size > 0) {
    for (const [tally, begun] of walks) {
      if (performance.now() >= deadline) {
        tally.isPartial = true;
        begun?.close();
        walks.delete(tally);
        continue;
      }
      const walk = begun ?? begin(tally, fence);
      if (walk?.turn()) walks.set(tally, walk);
      else walks.delete(tally);
    }
  }
  return tallies;
}

function begin(tally: Tree & Tally, fence: Fence): SizeWalk | undefined {
  const { base, names } = tally;
  try {
    return using(openFolder(base), (top) => new SizeWalk(top, { names }, fenceAt(fence, namesOf(base)), adding(tally)));
  } catch (error) {
    const code = codeOf(error);
    if (code === undefined) throw error;
    tally.isPartial = code !== 'ENOENT' && code !== 'ENOTDIR';
    return undefined;
  }
}

function adding(tally: Tally): SizeVisitor {
  const linksSeen = new Map<bigint, number>();
  function count(bytes = 0): void {
    tally.diskBytes += bytes;
    tally.inodes++;
  }
  return {
    enter: (_, bytes) => count(bytes),
    file(file) {
      // A file's space comes back with its last link, so one that also has a name outside the tree never counts.
      if (file.links > 1) {
        const seen = (linksSeen.get(file.inode) ?? 0) + 1;
        linksSeen.set(file.inode, seen);
        if (seen !== file.links) return;
      }
      count(file.bytes);
    },
    leave: () => undefined,
    miss: () => void (tally.isPartial = true),
  };
}
