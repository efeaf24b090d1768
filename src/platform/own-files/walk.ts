import { join } from 'node:path';
import { onFile } from './index.ts';

export interface Walked {
  path: string;
  /** Why this folder could not be listed. */
  error?: unknown;
}

/** The files of the names that are `wanted`, at any depth and in order of name. Links to folders are not followed. */
export async function* filesBelow(folder: string, wanted: RegExp, passedOver: RegExp): AsyncGenerator<Walked> {
  let children;
  try {
    children = await onFile('list', folder);
  } catch (error) {
    yield { path: folder, error };
    return;
  }
  for (const { name, kind } of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, name);
    if (passedOver.test(name)) continue;
    if (kind === 'folder') yield* filesBelow(path, wanted, passedOver);
    else if (wanted.test(name) && (kind === 'file' || (await isWorthOpening(path)))) yield { path };
  }
}

/** A pipe would block. A dangling link is opened, so that it is reported. */
function isWorthOpening(path: string): Promise<boolean> {
  return onFile('kind', path).then(
    (kind) => kind === 'file',
    () => true,
  );
}
