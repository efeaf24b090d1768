import type { OnProgress } from '../../core/progress.ts';
import { onFile } from './index.ts';

/** Says that the next of the files is begun, and gives what counts the bytes that are then read from it. */
export type Meter = (name: string) => (bytes: number) => void;

/** The progress of reading some files in turn. A pipe has no size, so with one there is no total. */
export async function meterOf(paths: readonly string[], verb: string, progress: OnProgress): Promise<Meter> {
  const sizes: number[] = [];
  for (const [index, path] of paths.entries()) {
    progress('Looking at the files', { done: index, total: paths.length, unit: 'files', isUneven: true });
    sizes.push(path === '-' ? 0 : await onFile('size', path).catch(() => 0));
  }
  const isPipe = async (path: string): Promise<boolean> =>
    path === '-' || (await onFile('kind', path).catch(() => 'file')) !== 'file';
  const pipes = await Promise.all(paths.filter((_, index) => sizes[index] === 0).map(isPipe));
  const total = pipes.includes(true) ? undefined : sizes.reduce((sum, size) => sum + size, 0);

  let [begun, done, end] = [0, 0, 0];
  return (name) => {
    // A file need not be read to its end.
    if (total !== undefined) done = end;
    end += sizes[begun++] ?? 0;
    return (bytes) => {
      done = Math.min(done + bytes, total === undefined ? Infinity : end);
      progress(`${verb} ${name}`, { done, total, unit: 'bytes' });
    };
  };
}
