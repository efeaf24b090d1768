// Adds up what folders hold, as du does, but by turns and against a deadline.
import { fstatSync, closeSync, lstatSync, opendirSync, type BigIntStats } from 'node:fs';
import { codeOf } from '../../../model/errors.ts';
import { pathFromBytes } from '../../../model/path-bytes.ts';
import { inFolder, openChild, openFolder, using } from '../beneath.ts';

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

const BLOCK_BYTES = 512;
const TURN_ENTRIES = 200;
/** Each level keeps two descriptors open. */
const MOST_DEPTH = 200;
/** It has gone, or it is a mount or a symlink, which leads to what is not the tree's. */
const NOT_IN_TREE = new Set(['ENOENT', 'EXDEV', 'ENOTDIR', 'ELOOP']);

/** Small trees end in their first turns, and the large ones share the rest of the time evenly. */
export function tallyTrees<Item extends Tree>(
  trees: Item[],
  mountPoints: ReadonlySet<string>,
  budgetMs: number,
): (Item & Tally)[] {
  const deadline = performance.now() + budgetMs;
  const tallies = trees.map((tree) => ({ ...tree, diskBytes: 0, inodes: 0, isPartial: false }));
  const walks = new Map(tallies.map((tally) => [tally, walk(tally, mountPoints)]));
  while (walks.size > 0) {
    for (const [tally, turns] of walks) {
      if (performance.now() >= deadline) {
        tally.isPartial = true;
        turns.return();
        walks.delete(tally);
      } else if (turns.next().done) walks.delete(tally);
    }
  }
  return tallies;
}

function* walk(tally: Tree & Tally, mountPoints: ReadonlySet<string>): Generator<void, void> {
  const linksSeen = new Map<bigint, bigint>();
  let entries = 0;

  function count(stats: BigIntStats): void {
    // A file's space comes back with its last link, so one that also has a name outside the tree never counts.
    if (stats.nlink > 1n && !stats.isDirectory()) {
      const seen = (linksSeen.get(stats.ino) ?? 0n) + 1n;
      linksSeen.set(stats.ino, seen);
      if (seen !== stats.nlink) return;
    }
    tally.diskBytes += Number(stats.blocks) * BLOCK_BYTES;
    tally.inodes++;
  }

  function passOver(error: unknown): void {
    const code = codeOf(error);
    if (code === undefined) throw error;
    if (!NOT_IN_TREE.has(code)) tally.isPartial = true;
  }

  function* visit(open: () => number, path: string, depth: number): Generator<void, void> {
    let folder: number | undefined;
    try {
      folder = open();
      count(fstatSync(folder, { bigint: true }));
      if (depth < MOST_DEPTH) yield* visitEntries(folder, path, depth);
      else tally.isPartial = true;
    } catch (error) {
      passOver(error);
    } finally {
      if (folder !== undefined) closeSync(folder);
    }
  }

  function* visitEntries(folder: number, path: string, depth: number): Generator<void, void> {
    // Listing a folder of millions in one call would outlast the deadline.
    const listing = opendirSync(`/proc/self/fd/${String(folder)}/.`, { encoding: 'latin1', bufferSize: TURN_ENTRIES });
    try {
      for (let entry = listing.readSync(); entry; entry = listing.readSync()) {
        if (++entries % TURN_ENTRIES === 0) yield;
        const name = pathFromBytes(entry.name);
        // A file can be a mount point too, and a stat of it would ask the filesystem that is mounted there.
        if (mountPoints.has(`${path}/${name}`)) continue;
        if (entry.isDirectory()) yield* visit(() => openChild(folder, name), `${path}/${name}`, depth + 1);
        else countFile(folder, name);
      }
    } finally {
      listing.closeSync();
    }
  }

  function countFile(folder: number, name: string): void {
    try {
      count(lstatSync(inFolder(folder, name), { bigint: true }));
    } catch (error) {
      passOver(error);
    }
  }

  const { base, names } = tally;
  const open = (): number =>
    names.reduce((parent, name) => using(parent, () => openChild(parent, name)), openFolder(base));
  yield* visit(open, [base, ...names].join('/'), 0);
}
