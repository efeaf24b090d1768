// Makes a ledger's entries of what the walk found.
import { groupBy } from '../../../core/collections.ts';
import { foldersUpFrom } from '../../../core/node/mount.ts';
import type { Detail, Entry } from '../ledger.ts';
import { rulerOf, type DiskCount, type Sized } from './count.ts';
import { keyOfPlace, pathOfFolder, rebased, type Filesystem } from './filesystem.ts';
import type { DeletedTally } from './worker.ts';

export type Measure = 'bytes' | 'inodes';

interface Scale {
  measure: Measure;
  least: number;
}

type SizedTree = DiskCount['trees'][number];

const MOST_PARTS = 5;
const MOST_LEVELS = 3;
const LEAST_PART = 0.02;
/** A folder is passed over for the one inside it that has this share. */
const DOMINANT = 0.9;
/** A folder that once had many entries stays large. */
const EMPTY_BYTES = 64 * 1024;
/** Of the ten that ext4 keeps for itself, the walk meets only the root. */
const EXT_RESERVED_INODES = 9;
const CORE_DUMP = /^core(\.([^.]+\.)?\d[\d.]*)?$/;

/** `common` is as in `Trees`. */
export function entriesOf(
  count: DiskCount,
  measure: Measure,
  common: ReadonlySet<string>,
  deleted: DeletedTally[],
): Entry[] {
  const { filesystem } = count;
  const { leastBytes, leastInodes } = rulerOf(count);
  const scale = { measure, least: measure === 'bytes' ? leastBytes : leastInodes };
  const walked = withoutEmpty(count.trees).flatMap((tree) =>
    tree.owner.kind === 'Path' && tree.use === 'folder'
      ? foldersIn(tree.size, tree.folder, { ...scale, filesystem, common })
      : entriesOfTree(tree, scale),
  );
  const all = [
    ...merged(walked),
    ...deleted.filter(({ device }) => device === filesystem.device).map((tally) => entryOfDeleted(tally, measure)),
    reservedIn(filesystem, measure),
  ];
  return all
    .map((entry) => ({ ...entry, amount: Math.round(entry.amount) }))
    .filter(({ amount }) => amount > 0)
    .sort((a, b) => b.amount - a.amount);
}

/** A mount point or a folder for core dumps with nothing in it is no holder, and is counted with the tree around it. */
function withoutEmpty(trees: SizedTree[]): SizedTree[] {
  const kept = new Map<string, SizedTree>();
  for (const tree of trees.toSorted((a, b) => a.folder.length - b.folder.length)) {
    const { bytes, inodes, files } = tree.size;
    const isEmpty = inodes <= 1 && (files === 0 ? bytes <= EMPTY_BYTES : bytes === 0) && !tree.holds?.length;
    const [around] = isEmpty ? foldersUpFrom(tree.folder).flatMap((folder) => kept.get(folder) ?? []) : [];
    if (!around) kept.set(tree.folder, { ...tree, size: { ...tree.size } });
    else {
      around.size.bytes += bytes;
      around.size.inodes += inodes;
    }
  }
  return [...kept.values()];
}

function entriesOfTree({ owner, use, name, path, seenAs = path, holds = [], size }: SizedTree, scale: Scale): Entry[] {
  const { measure } = scale;
  if (holds.length === 0) return [{ owner, use, name, path, ...figuresOf(size, seenAs, scale) }];

  // The folder's own blocks and inode are nobody's leak. Nothing inside is named, since it may be one of `holds`.
  const known = holds.reduce((sum, held) => sum + held[measure], 0);
  const share = Math.min(1, size[measure] / known);
  const rest = size[measure] - share * known;
  return [
    ...holds.map((held) => ({ owner: held.owner, use: held.use, name: held.name, amount: share * held[measure] })),
    rest < scale.least
      ? { owner, use: 'folder', amount: rest }
      : { owner, use, amount: rest, parts: [{ kind: 'Path', path, amount: Math.floor(rest) }] },
  ];
}

/** Each large folder or file in a common folder is a holder, and the folder keeps the rest. */
function foldersIn(
  size: Sized,
  folder: string,
  within: Scale & { filesystem: Filesystem; common: ReadonlySet<string> },
): Entry[] {
  const { measure, least, filesystem, common } = within;
  const large = [...(size.inside ?? [])].filter(([, inner]) => inner[measure] >= least);
  const entries = large.flatMap(([name, inner]): Entry[] => {
    const child = rebased(`/${name}`, '/', folder);
    if (common.has(keyOfPlace({ device: filesystem.device, folder: child }))) return foldersIn(inner, child, within);
    const path = pathOfFolder(filesystem, child) ?? child;
    const use = inner.isFile && CORE_DUMP.test(name) ? 'core-dumps' : 'folder';
    return [{ owner: { kind: 'Path', path }, use, path, ...figuresOf(inner, path, within) }];
  });
  const path = pathOfFolder(filesystem, folder) ?? folder;
  const restOf = (key: Measure | 'files'): number => large.reduce((rest, [, inner]) => rest - inner[key], size[key]);
  const count = measure === 'bytes' ? restOf('files') : undefined;
  return [...entries, { owner: { kind: 'Path', path }, use: 'folder', path, amount: restOf(measure), count }];
}

function figuresOf(
  size: Sized,
  path: string,
  scale: Scale,
  levels = MOST_LEVELS,
): Pick<Entry, 'amount' | 'count' | 'parts'> {
  const { measure, least } = scale;
  const largest = (inner: Sized): [string, Sized][] =>
    [...(inner.inside ?? [])].sort(([, a], [, b]) => b[measure] - a[measure]);
  const parts = (levels > 0 ? largest(size) : [])
    .filter(([, part]) => part[measure] >= Math.max(least, LEAST_PART * size[measure]))
    .slice(0, MOST_PARTS)
    .map(([name, part]): Detail => {
      let [core, corePath] = [part, rebased(`/${name}`, '/', path)];
      for (let [next] = largest(core); next && next[1][measure] >= DOMINANT * part[measure]; [next] = largest(core))
        [core, corePath] = [next[1], `${corePath}/${next[0]}`];
      const figures = figuresOf(core, corePath, scale, levels - 1);
      // Shares of hard links are fractions, and parts must not round up past their whole.
      return { kind: 'Path', path: corePath, ...figures, amount: Math.floor(figures.amount + 1e-4) };
    });
  const count = measure === 'bytes' && !size.isFile ? size.files : undefined;
  return { amount: size[measure], count, parts: parts.length > 0 ? parts : undefined };
}

/** An image's layers and blobs are one entry, and so are a pod's odds and ends and what nobody owns. */
function merged(entries: Entry[]): Entry[] {
  const isScattered = ({ owner, use }: Entry): boolean =>
    ['Image', 'Runtime'].includes(owner.kind) || use === 'pod-files';
  const groups = groupBy(entries, (entry) =>
    isScattered(entry) ? JSON.stringify([entry.owner, entry.use, entry.name]) : entry,
  );
  return [...groups.values()].flatMap((alike) => {
    const [first] = alike;
    if (!first || !isScattered(first)) return alike;
    const parts = alike.flatMap((entry) => entry.parts ?? []).sort((a, b) => b.amount - a.amount);
    // Two layers can each have a /usr/lib.
    const named = parts
      .filter((part, at) => parts.findIndex(({ path }) => path === part.path) === at)
      .slice(0, MOST_PARTS);
    const amount = alike.reduce((sum, entry) => sum + entry.amount, 0);
    return {
      owner: first.owner,
      use: first.use,
      name: first.name,
      amount,
      parts: named.length > 0 ? named : undefined,
    };
  });
}

function entryOfDeleted({ owner, bytes, files, largest }: DeletedTally, measure: Measure): Entry {
  if (measure === 'inodes') return { owner, use: 'deleted-files', amount: files };
  const parts = [
    ...groupBy(
      largest.filter((file) => file.bytes > 0),
      ({ pid }) => pid,
    ),
  ].map(([pid, held]) => ({
    kind: 'Process',
    pid,
    command: held[0]?.command,
    amount: held.reduce((sum, file) => sum + file.bytes, 0),
    parts: held.map(({ path, bytes: amount }) => ({ kind: 'Path', path, amount })),
  }));
  return { owner, use: 'deleted-files', amount: bytes, count: files, parts };
}

function reservedIn({ type, reservedBytes }: Filesystem, measure: Measure): Entry {
  if (measure === 'bytes')
    return { owner: { kind: 'Kernel', name: 'reserved-blocks' }, use: 'reserved', amount: reservedBytes };
  const amount = type.startsWith('ext') ? EXT_RESERVED_INODES : 0;
  return { owner: { kind: 'Kernel', name: 'reserved-inodes' }, use: 'reserved', amount };
}
