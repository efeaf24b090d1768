import { closeSync, fstatSync, openSync } from 'node:fs';
import { codeOf } from '../../core/errors.ts';
import type { Kept } from '../../core/node/kubelet-tree.ts';
import { FOLDER, mountIdOf, namesIn, openChild } from './beneath.ts';

/** `folder` is open, and holds `name`. */
interface Visitor {
  /** Deals with an entry and returns what it kept, or undefined for a folder that is to be entered. */
  entry(folder: number, name: string, path: string): Kept[] | undefined;
  /** Called for a folder in which nothing was kept. */
  emptied(folder: number, name: string): void;
}

/** Below this many levels, a folder is closed while its child is open. */
export const OPEN_LEVELS = 16;

/** Turns the failure of one entry into what was kept because of it. */
export function keptOnFailure(path: string, attempt: () => Kept[]): Kept[] {
  try {
    return attempt();
  } catch (error) {
    const code = codeOf(error);
    if (code === undefined) throw error;
    if (code === 'ENOENT') return [];
    return [code === 'EXDEV' || code === 'EBUSY' ? { path, why: 'mount' } : { path, why: 'error', detail: code }];
  }
}

/** Visits an entry and all that is in it, to any depth, children first. `path` only names things in the result. */
export function walkEntry(folder: number, name: string, path: string, visitor: Visitor): Kept[] {
  const descent = new Descent(folder);
  const levels: { name: string; path: string; unvisited: string[]; keptBefore: number }[] = [];
  const kept: Kept[] = [];

  function visit(name: string, path: string): void {
    const level = { name, path, unvisited: [] as string[], keptBefore: kept.length };
    const left = keptOnFailure(path, () => {
      const result = visitor.entry(descent.folder, name, path);
      if (result) return result;
      descent.enter(name);
      levels.push(level);
      level.unvisited = namesIn(descent.folder).reverse();
      return [];
    });
    kept.push(...left);
  }

  function finish({ name, path, keptBefore }: (typeof levels)[number]): void {
    descent.leave();
    if (kept.length > keptBefore) return;
    const left = keptOnFailure(path, () => {
      visitor.emptied(descent.folder, name);
      return [];
    });
    kept.push(...left);
  }

  try {
    const lost = keptOnFailure(path, () => {
      visit(name, path);
      for (let level = levels.at(-1); level; level = levels.at(-1)) {
        const next = level.unvisited.pop();
        if (next !== undefined) visit(next, `${level.path}/${next}`);
        else finish(levels.pop() ?? level);
      }
      return [];
    });
    return kept.concat(lost);
  } finally {
    descent.close();
  }
}

/** A place in a tree of any depth, which costs a few descriptors and no stack. It enters no symlink and no mount. */
export class Descent {
  /** Each folder above this one: its descriptor or, while it is closed, its identity. */
  readonly #above: (number | string)[] = [];
  readonly #top: number;
  #folder: number;

  /** `top` stays the caller's to close. */
  constructor(top: number) {
    this.#top = top;
    this.#folder = top;
  }

  get folder(): number {
    return this.#folder;
  }

  /** Below `OPEN_LEVELS`, a folder that was left for a child comes back as a handle for lookups only. */
  enter(name: string, flags = FOLDER): void {
    const parent = this.#folder;
    const identity = this.#above.length < OPEN_LEVELS ? undefined : identityOf(parent);
    this.#folder = openChild(parent, name, flags);
    this.#above.push(identity ?? parent);
    if (identity !== undefined) closeSync(parent);
  }

  /** After a rename or a mount, `..` leads somewhere else. That throws, and the descent can only be closed. */
  leave(): void {
    const parent = this.#above.pop();
    if (parent === undefined) throw new Error('there is no folder above the top of the tree');
    const child = this.#folder;
    this.#folder = typeof parent === 'number' ? parent : openSync(`/proc/self/fd/${child}/..`, FOLDER);
    closeSync(child);
    if (typeof parent === 'string' && identityOf(this.#folder, parent) !== parent)
      throw Object.assign(new Error('a folder was moved while it was being walked'), { code: 'ESTALE' });
  }

  close(): void {
    for (const folder of [...this.#above, this.#folder])
      if (typeof folder === 'number' && folder !== this.#top) closeSync(folder);
  }
}

/** A stat of another mount than the `expected` one could hang. */
function identityOf(folder: number, expected?: string): string {
  const mount = `${mountIdOf(folder)} `;
  if (expected?.startsWith(mount) === false) return mount;
  const { dev, ino } = fstatSync(folder, { bigint: true });
  return `${mount}${dev} ${ino}`;
}
