// Walks a tree of any depth and breadth for its sizes, by turns. It follows no symlink and enters no mount.
import { closeSync } from 'node:fs';
import { codeOf } from '../../core/errors.ts';
import { FOLDER, LISTING, openChild, reopen, using } from './beneath.ts';
import { Listing } from './listing.ts';
import { Descent, OPEN_LEVELS } from './walk-entry.ts';

/** It holds only during the call that gets it. */
export type MeasuredFile = Pick<Listing, 'name' | 'bytes' | 'links' | 'inode'>;

export interface SizeVisitor {
  /** The top has no name, and counts for nothing if only some of its entries are walked. */
  enter(name: string | undefined, bytes: number | undefined): void;
  file(file: MeasuredFile): void;
  leave(): void;
  /** Something is there that could not be read. */
  miss(): void;
}

/** The paths that a walk leaves out, a name at a time: looking a whole path up costs its length, which has no bound. */
export interface Fence {
  isStop?: boolean;
  inside?: Map<string, Fence>;
}

/** A folder, by the names that lead to it, or only some entries in it. */
export interface Stretch {
  names: string[];
  only?: string[];
}

interface Level {
  name: string;
  fence?: Fence;
  unvisited: string[];
  isListed: boolean;
}

const TURN_ENTRIES = 200;
/** A folder with more folders than this is listed a part at a time. */
const MOST_UNVISITED = 2000;
const NOT_A_FOLDER = new Set(['ENOTDIR', 'ELOOP']);
/** It has gone, or it is a mount or a symlink, which leads to what is not the tree's. */
const NOT_IN_TREE = new Set(['ENOENT', 'EXDEV', ...NOT_A_FOLDER]);

export function fenceOf(paths: Iterable<string>): Fence {
  const top: Fence = {};
  for (const path of paths) {
    let fence = top;
    for (const name of namesOf(path)) {
      const next = fence.inside?.get(name) ?? {};
      (fence.inside ??= new Map()).set(name, next);
      fence = next;
    }
    fence.isStop = true;
  }
  return top;
}

export function fenceAt(top: Fence | undefined, names: string[]): Fence | undefined {
  return names.reduce((fence, name) => fence?.inside?.get(name), top);
}

export function namesOf(path: string): string[] {
  return path.split('/').filter((name) => name !== '');
}

export class SizeWalk {
  readonly #visitor: SizeVisitor;
  readonly #listing = new Listing();
  readonly #levels: Level[] = [];
  readonly #names: string[];
  #open?: { top: number; descent: Descent };

  /** `base` is an open folder, needed no longer than this call. The stretch and the fence both start from it. */
  constructor(base: number, { names, only }: Stretch, fence: Fence | undefined, visitor: SizeVisitor) {
    [this.#visitor, this.#names] = [visitor, names];
    try {
      const found = names.reduce((parent, name) => using(parent, () => openChild(parent, name)), reopen(base, FOLDER));
      const top = only ? found : using(found, () => reopen(found, LISTING));
      this.#open = { top, descent: new Descent(top) };
      visitor.enter(undefined, only ? undefined : this.#bytesOf(top));
      this.#levels.push({ name: '', fence: fenceAt(fence, names), unvisited: [...(only ?? [])], isListed: !!only });
    } catch (error) {
      this.#passOver(error);
    }
  }

  /** Does a few hundred entries. False once it has ended, and closed. */
  turn(): boolean {
    for (let entries = 0; entries < TURN_ENTRIES; entries++) {
      const level = this.#levels.at(-1);
      if (!level || !this.#open) {
        this.close();
        return false;
      }
      const { descent } = this.#open;
      // A deep folder is closed while its child is open, and would lose its place.
      const mustList = level.unvisited.length < MOST_UNVISITED || this.#levels.length > OPEN_LEVELS;
      if (!level.isListed && mustList) entries += this.#list(descent.folder, level);
      else this.#advance(descent, level);
    }
    return true;
  }

  /** Gives away half of the highest folders that it has yet to enter, if those are within `mostNames` of the base. */
  share(mostNames: number): Stretch | undefined {
    const levels = this.#levels.slice(0, Math.max(0, mostNames + 1 - this.#names.length));
    const depth = levels.findIndex(({ unvisited }) => unvisited.length > 0);
    const { unvisited } = levels[depth] ?? {};
    const names = [...this.#names, ...levels.slice(1, depth + 1).map(({ name }) => name)];
    return unvisited && { names, only: unvisited.splice(0, Math.ceil(unvisited.length / 2)) };
  }

  close(): void {
    this.#open?.descent.close();
    if (this.#open) closeSync(this.#open.top);
    this.#open = undefined;
  }

  #list(folder: number, level: Level): number {
    const [listing, fenced] = [this.#listing, level.fence?.inside];
    let entries = 0;
    try {
      level.isListed = !listing.read(folder);
    } catch (error) {
      level.isListed = true;
      this.#passOver(error);
    }
    for (; listing.next(); entries++) {
      // A file can be a mount point too, and a stat of it would ask the filesystem that is mounted there.
      if (fenced?.get(listing.name)?.isStop) continue;
      if (!listing.isListedAsFolder && this.#countFile()) continue;
      const { name } = listing;
      if (name !== '.' && name !== '..') level.unvisited.push(name);
    }
    return entries;
  }

  /** False if it turns out to be a folder. */
  #countFile(): boolean {
    try {
      this.#listing.measure();
    } catch (error) {
      this.#passOver(error);
      return true;
    }
    if (this.#listing.isFolder) return false;
    this.#visitor.file(this.#listing);
    return true;
  }

  #advance(descent: Descent, level: Level): void {
    const name = level.unvisited.pop();
    if (name === undefined) this.#leave(descent);
    else this.#enter(descent, name, level.fence?.inside?.get(name));
  }

  #enter(descent: Descent, name: string, fence: Fence | undefined): void {
    try {
      descent.enter(name, LISTING);
    } catch (error) {
      if (NOT_A_FOLDER.has(codeOf(error) ?? '')) {
        this.#listing.choose(descent.folder, name);
        this.#countFile();
      } else this.#passOver(error);
      return;
    }
    this.#visitor.enter(name, this.#bytesOf(descent.folder));
    this.#levels.push({ name, fence, unvisited: [], isListed: false });
  }

  #leave(descent: Descent): void {
    this.#levels.pop();
    this.#visitor.leave();
    try {
      if (this.#levels.length > 0) descent.leave();
    } catch {
      // The way back up has been moved or removed.
      this.#visitor.miss();
      while (this.#levels.pop()) this.#visitor.leave();
    }
  }

  #bytesOf(folder: number): number {
    try {
      this.#listing.choose(folder, '');
      this.#listing.measure();
      return this.#listing.bytes;
    } catch (error) {
      this.#passOver(error);
      return 0;
    }
  }

  #passOver(error: unknown): void {
    const code = codeOf(error);
    if (code === undefined) throw error;
    if (!NOT_IN_TREE.has(code)) this.#visitor.miss();
  }
}
