// Walks the trees of one filesystem, a slice of time for each call, and keeps nothing of what it has reported.
import { lazily } from '../../../core/collections.ts';
import { foldersUpFrom, isWithin } from '../../../core/node/mount.ts';
import { parseMountinfo } from '../../../core/node/mountinfo.ts';
import { openBare, type OpenMount } from '../../../platform/linux/bare-mount.ts';
import { procText } from '../../../platform/linux/processes.ts';
import { fenceAt, fenceOf, namesOf, SizeWalk, type Fence } from '../../../platform/linux/size-walk.ts';
import { placeIn, rebased, type Bind } from './filesystem.ts';
import { unlessFailing } from './find-filesystems.ts';
import { MOST_NAMES, Recorder, type Ruler, type SizeRecord } from './recorder.ts';

/** A folder of a tree, or only some entries in it. */
export interface Task {
  tree: number;
  folder: string;
  only?: string[];
}

export interface Job {
  views: Bind[];
  /** The folders of the filesystem's trees, each of which the others leave out. */
  stops: string[];
  tasks: Task[];
}

export interface Order {
  /** Only for a walker that is done. */
  job?: Job;
  ruler: Ruler;
  sliceMs: number;
  /** Give some of the work back, for another walker. */
  shouldShare: boolean;
}

export interface Progress {
  records: SizeRecord[];
  shared: Task[];
  isDone: boolean;
  /** Something could not be read. */
  hasMissed: boolean;
  /** What lies beneath mount points could not be seen. */
  isCovered: boolean;
}

interface View extends OpenMount {
  fence?: Fence;
  /** The folders that mounts cover, unless it is bare. */
  covered: Set<string>;
}

/** Each holds some descriptors. */
const MOST_OPEN = 64;

/** Small trees end in their first turn, and the large ones share the time evenly. */
export class Walker {
  readonly #views = new Map<Bind, View | undefined>();
  readonly #open: { walk: SizeWalk; recorder: Recorder; tree: number; root: string }[] = [];
  readonly #ruler: Ruler = { leastBytes: 0, leastInodes: 0, countsEachLink: false };
  readonly #found = { records: [] as SizeRecord[], hasMissed: false };
  #job: Job = { views: [], stops: [], tasks: [] };
  #mounts = lazily(readOwnMounts);

  walk({ job, ruler, sliceMs, shouldShare }: Order): Progress {
    if (job) [this.#job, this.#mounts] = [{ ...job, tasks: job.tasks.toReversed() }, lazily(readOwnMounts)];
    Object.assign(this.#ruler, ruler);
    const { tasks } = this.#job;
    const deadline = performance.now() + sliceMs;
    do {
      const task = this.#open.length < MOST_OPEN ? tasks.pop() : undefined;
      if (task) this.#begin(task);
      const open = task ? this.#open.pop() : this.#open.shift();
      if (open?.walk.turn()) this.#open.push(open);
    } while (tasks.length + this.#open.length > 0 && performance.now() < deadline);

    for (const { recorder } of this.#open) recorder.flush();
    const { records, hasMissed } = this.#found;
    Object.assign(this.#found, { records: [], hasMissed: false });
    const isCovered = [...this.#views.values()].some((view) => view?.isBare === false);
    const shared = shouldShare ? this.#share() : [];
    const isDone = tasks.length + this.#open.length === 0;
    if (isDone) {
      for (const view of this.#views.values()) view?.close();
      this.#views.clear();
    }
    return { records, shared, isDone, hasMissed, isCovered };
  }

  #begin({ tree, folder, only }: Task): void {
    const bind = this.#job.views.find(({ root }) => isWithin(folder, root));
    if (!bind) return;
    if (!this.#views.has(bind))
      this.#views.set(
        bind,
        unlessFailing(() => this.#openView(bind)),
      );
    const view = this.#views.get(bind);
    if (!view) return void (this.#found.hasMissed = true);
    // To open an automount point mounts it, even if the open is then refused.
    if (foldersUpFrom(folder).some((above) => view.covered.has(above))) return;
    const uncovered = only?.filter((name) => !view.covered.has(rebased(`/${name}`, '/', folder)));
    const stretch = { names: namesOf(rebased(folder, bind.root, '/')), only: uncovered };
    const recorder = new Recorder(tree, folder, this.#ruler, this.#found);
    this.#open.push({
      walk: new SizeWalk(view.folder, stretch, view.fence, recorder),
      recorder,
      tree,
      root: bind.root,
    });
  }

  #openView(bind: Bind): View {
    const open = openBare(bind);
    const mounts = open.isBare ? [] : this.#mounts();
    const own = mounts.find(({ id }) => id === bind.id);
    const covered = mounts.flatMap(({ id, parentId, path }) =>
      own && parentId === own.id && id !== own.id ? placeIn(own, path).folder : [],
    );
    const fence = fenceAt(fenceOf([...this.#job.stops, ...covered]), namesOf(bind.root));
    return { ...open, fence, covered: new Set(covered) };
  }

  #share(): Task[] {
    const { tasks } = this.#job;
    if (tasks.length > 1) return tasks.splice(0, tasks.length / 2).reverse();
    return this.#open.flatMap(({ walk, tree, root }) => {
      const stretch = walk.share(MOST_NAMES);
      return stretch ? { tree, folder: rebased(`/${stretch.names.join('/')}`, '/', root), only: stretch.only } : [];
    });
  }
}

function readOwnMounts(): ReturnType<typeof parseMountinfo> {
  return parseMountinfo(procText('self', 'mountinfo') ?? '');
}
