// One walk serves both the survey of a kubelet's files and their removal, so that the two cannot disagree.
import { lstatSync, readdirSync } from 'node:fs';
import { codeOf } from '../../model/errors.ts';
import { treatmentOf, type Kept, type Treatment, type TreeSurvey } from '../../model/kubelet-tree.ts';
import { pathFromBytes } from '../../model/path-bytes.ts';
import { inFolder, openChild, openFolder, using } from './beneath.ts';
import { unlessMissing } from './files.ts';

/** What is done with each entry that may go. `folder` is open, and holds `name`. */
export interface Remover {
  file(folder: number, name: string): void;
  emptyFolder(folder: number, name: string): void;
  scratch(folder: number, name: string, path: string): Kept[];
}

/** The kubelet makes these in its root, and an operator may have given either a disk of its own. */
const AREAS = ['pods', 'plugins'];

export function namesIn(folder: number): string[] {
  return readdirSync(inFolder(folder, '.'), 'latin1').map(pathFromBytes).sort();
}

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

/** Walks `<root>/<names>`, where `names` is one entry of the root, or `pods` and a UID. */
export function walkKubeletTree(root: string, names: string[], remover: Remover): TreeSurvey {
  let removable = 0;

  function visit(folder: number, here: string[]): Kept[] {
    const [name = '', path, treatment] = [here.at(-1), [root, ...here].join('/'), treatmentOf(here)];
    if (treatment === 'foreign') return [{ path, why: 'foreign' }];
    const kept = keptOnFailure(path, () => {
      if (treatment === 'scratch') return remover.scratch(folder, name, path);
      const child = openIfFolder(folder, name);
      if (child === undefined) return visitFile(folder, name, path, treatment);
      const inside = using(child, () => visitAll(child, here));
      if (inside.length === 0) remover.emptyFolder(folder, name);
      return inside;
    });
    if (kept.length === 0) removable++;
    return kept;
  }

  function visitAll(folder: number, here: string[]): Kept[] {
    const paths = namesIn(folder).map((name) => [...here, name]);
    // A raw block volume keeps its metadata in a folder of its own, beside its mount points.
    const goesLast = (path: string[]): boolean =>
      [path, [...path, 'vol_data.json']].some(
        (each, depth) => treatmentOf(each) === 'metadata' && (depth === 0 || path.at(-1) === 'data'),
      );
    const kept = paths.filter((path) => !goesLast(path)).flatMap((path) => visit(folder, path));
    return kept.length > 0 ? kept : paths.filter(goesLast).flatMap((path) => visit(folder, path));
  }

  function visitFile(folder: number, name: string, path: string, treatment: Treatment): Kept[] {
    const stats = lstatSync(inFolder(folder, name));
    const mayGo =
      treatment === 'metadata' ||
      (treatment === 'structure' && (stats.isSocket() || stats.isSymbolicLink())) ||
      (treatment === 'mount point' && stats.isFile() && stats.size === 0);
    if (!mayGo) return [{ path, why: treatment === 'structure' ? 'foreign' : 'data' }];
    remover.file(folder, name);
    return [];
  }

  function visitTop(folder: number, name: string): Kept[] {
    if (!AREAS.includes(name)) return visit(folder, [name]);
    const path = `${root}/${name}`;
    if (lstatSync(inFolder(folder, name)).isSymbolicLink()) return [{ path, why: 'foreign' }];
    const kept = visit(folder, [name]);
    return kept[0]?.path === path && kept[0].why === 'mount'
      ? using(openFolder(path), (area) => visitAll(area, [name]))
      : kept;
  }

  const [top = ''] = names;
  const kept = unlessMissing(() =>
    using(openFolder([root, ...names.slice(0, -1)].join('/')), (folder) => {
      if (!namesIn(folder).includes(names.at(-1) ?? '')) return [];
      return names.length === 1 ? visitTop(folder, top) : visit(folder, names);
    }),
  );
  return { removable, kept: kept ?? [] };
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

/** What `clearKubeletTree` would remove and keep. It does not look inside scratch folders. */
export function surveyKubeletTree(root: string, names: string[]): TreeSurvey {
  const nothing = (): Kept[] => [];
  return walkKubeletTree(root, names, { file: nothing, emptyFolder: nothing, scratch: nothing });
}
