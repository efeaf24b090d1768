// Turns a walk into a few records, so that memory does not grow with the number of files.
import { namesOf, type MeasuredFile, type SizeVisitor } from '../../../platform/linux/size-walk.ts';

export interface Size {
  bytes: number;
  inodes: number;
  /** Names of all that is not a folder. */
  files: number;
}

/** What is at or inside a folder or file, and in no other record. */
export interface SizeRecord extends Size {
  tree: number;
  folder: string;
  isFile?: boolean;
}

export interface Ruler {
  /** What is smaller in both is counted with the folder above. */
  leastBytes: number;
  leastInodes: number;
  /** A tmpfs charges an inode for each link. */
  countsEachLink: boolean;
}

interface Level extends Size {
  name: string;
  /** It, or something in it, has a record already. */
  isRecorded: boolean;
}

/** No record's folder is deeper. */
export const MOST_NAMES = 40;

export class Recorder implements SizeVisitor {
  readonly #tree: number;
  readonly #ruler: Ruler;
  readonly #found: { records: SizeRecord[]; hasMissed: boolean };
  readonly #mostLevels: number;
  readonly #above: Level[] = [];
  #level: Level;
  #levelsTooDeep = 0;

  constructor(tree: number, top: string, ruler: Ruler, found: { records: SizeRecord[]; hasMissed: boolean }) {
    [this.#tree, this.#ruler, this.#found] = [tree, ruler, found];
    this.#mostLevels = MOST_NAMES - namesOf(top).length;
    this.#level = { name: top === '/' ? '' : top, bytes: 0, inodes: 0, files: 0, isRecorded: true };
  }

  enter(name: string | undefined, bytes: number | undefined): void {
    if (name !== undefined && this.#above.length >= this.#mostLevels) this.#levelsTooDeep++;
    else if (name !== undefined) {
      this.#above.push(this.#level);
      this.#level = { name, bytes: 0, inodes: 0, files: 0, isRecorded: false };
    }
    if (bytes === undefined) return;
    this.#level.bytes += bytes;
    this.#level.inodes++;
  }

  /** Each name of a file has an equal share of it. So it counts once, in any order, with no list of those seen. */
  file(file: MeasuredFile): void {
    const links = file.links || 1;
    const bytes = file.bytes / links;
    const inodes = this.#ruler.countsEachLink ? 1 : 1 / links;
    const level = this.#level;
    if (bytes >= this.#ruler.leastBytes && this.#levelsTooDeep === 0) {
      const folder = `${this.#pathOf(this.#above.length)}/${file.name}`;
      this.#found.records.push({ tree: this.#tree, folder, bytes, inodes, files: 1, isFile: true });
      level.isRecorded = true;
    } else {
      level.bytes += bytes;
      level.inodes += inodes;
      level.files++;
    }
  }

  leave(): void {
    if (this.#levelsTooDeep > 0) {
      this.#levelsTooDeep--;
      return;
    }
    const [level, parent] = [this.#level, this.#above.at(-1)];
    if (level.isRecorded || level.bytes >= this.#ruler.leastBytes || level.inodes >= this.#ruler.leastInodes) {
      this.#record(level, this.#above.length);
      if (parent) parent.isRecorded = true;
    } else if (parent) {
      parent.bytes += level.bytes;
      parent.inodes += level.inodes;
      parent.files += level.files;
    }
    this.#level = this.#above.pop() ?? level;
  }

  miss(): void {
    this.#found.hasMissed = true;
  }

  /** Records what the folders that are still open have so far. */
  flush(): void {
    [...this.#above, this.#level].forEach((level, depth) => this.#record(level, depth));
  }

  #record(level: Level, depth: number): void {
    const { bytes, inodes, files } = level;
    if (inodes > 0)
      this.#found.records.push({ tree: this.#tree, folder: this.#pathOf(depth) || '/', bytes, inodes, files });
    Object.assign(level, { bytes: 0, inodes: 0, files: 0, isRecorded: true });
  }

  #pathOf(depth: number): string {
    return [...this.#above, this.#level]
      .slice(0, depth + 1)
      .map(({ name }) => name)
      .join('/');
  }
}
