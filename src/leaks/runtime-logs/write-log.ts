import { constants, fstatSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { using } from '../../platform/linux/beneath.ts';
import { unlessMissing } from '../../platform/linux/files.ts';
import { endOf } from './worker.ts';

const { O_APPEND, O_NOFOLLOW, O_NONBLOCK, O_RDWR } = constants;

/**
 * The runtime appends, so it goes on from the new end. The last lines stay, for a probe that still fails is still a
 * finding; only whole ones, for the shim cannot read past half of one. False if it is not that file any more.
 */
function trimRuntimeLog(path: string, inode: string): boolean {
  const file = unlessMissing(() => openSync(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK));
  if (file === undefined) return false;
  return using(file, () => {
    const stats = fstatSync(file, { bigint: true });
    if (!stats.isFile() || stats.nlink !== 1n || String(stats.ino) !== inode) return false;
    const { tail } = endOf(file);
    ftruncateSync(file);
    writeSync(file, tail.map(({ text }) => `${text}\n`).join(''));
    return true;
  });
}

export const runtimeLogWriteOperations = { trimRuntimeLog };

export type RuntimeLogWriteOperations = typeof runtimeLogWriteOperations;
