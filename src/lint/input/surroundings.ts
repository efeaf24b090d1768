// What the folders above a file say about it. A hook names files one by one, so the folders may not have been named.
import { basename, dirname, join, resolve } from 'node:path';
import { piecesOf } from '../../platform/documents/reader.ts';
import { onFile } from '../../platform/own-files/index.ts';
import { readTextFile } from '../../platform/text-file.ts';
import { listAt, textAt } from '../fields.ts';

const KUSTOMIZATION = /^(kustomization\.ya?ml|Kustomization)$/;
const MOST_BYTES = 2 ** 20;

interface Folder {
  isChart: boolean;
  /** It is, or is in, a chart's `templates`. */
  hasTemplates: boolean;
}

export class Surroundings {
  readonly #folders = new Map<string, Folder>();
  readonly #patches = new Set<string>();

  /** First of all, since a patch may lie outside its kustomization's folder. */
  async addKustomizations(paths: string[]): Promise<void> {
    for (const path of paths) if (KUSTOMIZATION.test(basename(path))) await this.#folder(dirname(resolve(path)));
  }

  async of(path: string): Promise<{ isChartTemplate: boolean; isPatch: boolean }> {
    const { hasTemplates } = await this.#folder(dirname(resolve(path)));
    return { isChartTemplate: hasTemplates, isPatch: this.#patches.has(resolve(path)) };
  }

  async #folder(path: string): Promise<Folder> {
    const known = this.#folders.get(path);
    if (known) return known;
    const names = (await onFile('list', path).catch(() => [])).map(({ name }) => name);
    const above = names.includes('.git') || dirname(path) === path ? undefined : await this.#folder(dirname(path));
    for (const name of names.filter((each) => KUSTOMIZATION.test(each)))
      for (const patch of await patchesIn(join(path, name))) this.#patches.add(resolve(path, patch));
    const folder = {
      isChart: names.includes('Chart.yaml'),
      hasTemplates: above !== undefined && (above.hasTemplates || (above.isChart && basename(path) === 'templates')),
    };
    this.#folders.set(path, folder);
    return folder;
  }
}

/** What is wrong with a kustomization is said when it is itself linted. */
async function patchesIn(path: string): Promise<string[]> {
  const text = await readTextFile(path, MOST_BYTES).catch(() => '');
  const entries: unknown[] = [];
  for await (const piece of piecesOf([text], { hasPlaces: false }))
    if ('document' in piece)
      entries.push(...listAt(piece.document, 'patches'), ...listAt(piece.document, 'patchesStrategicMerge'));
  return entries.flatMap((patch) => textAt(patch) ?? textAt(patch, 'path') ?? []);
}
