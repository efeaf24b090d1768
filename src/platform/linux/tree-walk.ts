// One walk serves both the survey of a kubelet's files and their removal, so that the two cannot disagree.
import { closeSync, lstatSync, type Stats } from 'node:fs';
import { codeOf } from '../../model/errors.ts';
import { goesLast, treatmentOf, type Kept, type Treatment, type TreeSurvey } from '../../model/kubelet-tree.ts';
import { inFolder, namesIn, openChild, openFolder, using } from './beneath.ts';
import type { FilesystemWatch } from './filesystem-watch.ts';
import { watchForOpen } from './open-watch.ts';

/** What is done with each entry that may go. `folder` is open, and holds `name`. */
interface Remover {
  file(folder: number, name: string, path: string, treatment: Treatment): void;
  emptyFolder(folder: number, name: string): void;
  scratch(folder: number, name: string, path: string): Kept[];
}

export interface Survey extends TreeSurvey {
  /** The metadata files that would go. */
  metadata: { path: string; watch?: FilesystemWatch }[];
  /** The scratch folders that have anything in them. */
  filled: string[];
}

/** The kubelet makes these in its root, and an operator may have given either a disk of its own. */
const AREAS = ['pods', 'plugins'];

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

/** Walks `<root>/<names>`. The folders above its last name may be mounts, but not symlinks. */
export function walkKubeletTree(root: string, names: string[], remover: Remover): TreeSurvey {
  const pathOf = (here: string[]): string => [root, ...here].join('/');
  let removable = 0;

  function visit(folder: number, here: string[]): Kept[] {
    const [name = '', path, treatment] = [here.at(-1), pathOf(here), treatmentOf(here)];
    const entry = inFolder(folder, name);
    if (treatment === 'foreign') return namesIn(folder).includes(name) ? [{ path, why: 'foreign' }] : [];
    return keptOnFailure(path, () => {
      const child = openIfFolder(folder, name);
      let kept: Kept[] = [];
      if (treatment === 'scratch') {
        if (child !== undefined) closeSync(child);
        kept = remover.scratch(folder, name, path);
      } else if (child !== undefined) {
        kept = using(child, () => visitAll(child, here));
        if (kept.length === 0) remover.emptyFolder(folder, name);
      } else if (mayGo(treatment, lstatSync(entry))) remover.file(folder, name, path, treatment);
      else kept = [{ path, why: treatment === 'structure' || treatment === 'driver' ? 'foreign' : 'data' }];
      if (kept.length === 0) removable++;
      return kept;
    });
  }

  function visitAll(folder: number, here: string[]): Kept[] {
    const entries = namesIn(folder).map((name) => [...here, name]);
    const kept = entries.filter((entry) => !goesLast(entry)).flatMap((entry) => visit(folder, entry));
    return kept.length > 0 ? kept : entries.filter(goesLast).flatMap((entry) => visit(folder, entry));
  }

  function visitArea(folder: number): Kept[] {
    const path = pathOf(names);
    if (lstatSync(inFolder(folder, names.join('/'))).isSymbolicLink()) return [{ path, why: 'foreign' }];
    const kept = visit(folder, names);
    const isOwnDisk = kept[0]?.path === path && kept[0].why === 'mount';
    return isOwnDisk ? using(openFolder(path), (area) => visitAll(area, names)) : kept;
  }

  const above = pathOf(names.slice(0, -1));
  const kept = keptOnFailure(above, () =>
    using(openFolder(above), (folder) => (AREAS.includes(names.join('/')) ? visitArea(folder) : visit(folder, names))),
  );
  return { removable, kept };
}

function mayGo(treatment: Treatment, stats: Stats): boolean {
  switch (treatment) {
    case 'metadata':
      return true;
    case 'structure':
      return stats.isSocket() || stats.isSymbolicLink();
    case 'driver':
      return stats.isSocket();
    case 'mount point':
      return stats.isFile() && stats.size === 0;
    default:
      return false;
  }
}

/** Opening comes before any stat: it fails at a mount point without asking the filesystem that is mounted there. */
function openIfFolder(folder: number, name: string): number | undefined {
  try {
    return openChild(folder, name);
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR' || codeOf(error) === 'ELOOP') return undefined;
    throw error;
  }
}

/** What `clearKubeletTree` would remove and keep. It does not walk scratch folders, so it misses mounts deep in one. */
export function surveyKubeletTree(root: string, names: string[], { watchMetadata = false } = {}): Survey {
  const metadata: Survey['metadata'] = [];
  const filled: string[] = [];
  const survey = walkKubeletTree(root, names, {
    file(folder, name, path, treatment) {
      if (treatment !== 'metadata') return;
      metadata.push({ path, watch: watchMetadata ? watchForOpen(inFolder(folder, name)) : undefined });
    },
    emptyFolder: () => undefined,
    scratch(folder, name, path) {
      const child = openIfFolder(folder, name);
      if (child !== undefined && using(child, namesIn).length > 0) filled.push(path);
      return [];
    },
  });
  return { ...survey, metadata, filled };
}
