// Finds the containers whose last words are that inotify refused them. Nothing of a log leaves this process.
import { constants, fstatSync, openSync, readSync } from 'node:fs';
import { parseMountinfo } from '../../core/node/mountinfo.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import { using } from '../../platform/linux/beneath.ts';
import { listFolder, tolerating } from '../../platform/linux/files.ts';
import { locateFolder, mayHang } from '../../platform/linux/local-paths.ts';
import { procText } from '../../platform/linux/processes.ts';
import { UNITS, type Refusal } from './judge.ts';

const TAIL_BYTES = 8192;
const RECENT_MS = 30 * 60_000;
const OF_WATCHING = /inotify|fsnotify|\bwatch(er|ers|es)?\b/i;
/** The kernel's EMFILE and ENOSPC, and how .NET, Java, Node and Python put them. */
const REFUSALS = {
  instances: /too many open files|\bEMFILE\b|limit.* inotify instances|inotify instance limit/i,
  watches: /no space left on device|\bENOSPC\b|limit.* inotify watches|inotify watch limit/i,
};

const unlessGone = tolerating('ENOENT', 'ENOTDIR', 'ELOOP');

/** The folder comes in an object because it is not a path that this call can block on. */
export function findInotifyRefusals({ podLogsDir }: { podLogsDir: string }, now: number): Refusal[] {
  const mounts = parseMountinfo(procText('self', 'mountinfo') ?? '');
  const top = locateFolder(podLogsDir, mounts)?.path;
  if (top === undefined) return [];
  const served = mounts.filter((mount) => mayHang(mount) && mount.path.startsWith(`${top}/`));
  return (listFolder(top) ?? []).flatMap((folder) => {
    const [, namespace, name, podUid] = /^([^_]+)_([^_]+)_(.+)$/.exec(folder) ?? [];
    if (namespace === undefined || name === undefined || podUid === undefined) return [];
    if (served.some(({ path }) => `${path}/`.startsWith(`${top}/${folder}/`))) return [];
    const lines = (listFolder(`${top}/${folder}`) ?? [])
      .flatMap((container) => lastLines(`${top}/${folder}/${container}`, now))
      .filter((line) => OF_WATCHING.test(line));
    return UNITS.filter((unit) => lines.some((line) => REFUSALS[unit].test(line))).map((lacks) => ({
      namespace,
      name,
      podUid,
      lacks,
    }));
  });
}

/** Of its latest run, if they are recent. Each starts with its time. */
function lastLines(folder: string, now: number): string[] {
  const runs = (listFolder(folder) ?? []).filter((name) => /^\d+\.log$/.test(name)).map((name) => parseInt(name, 10));
  if (runs.length === 0) return [];
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const tail = unlessGone(() =>
    using(openSync(pathToBytes(`${folder}/${Math.max(...runs)}.log`), flags), (file) => {
      const [stats, buffer] = [fstatSync(file), Buffer.alloc(TAIL_BYTES)];
      const bytes = stats.isFile() ? readSync(file, buffer, 0, TAIL_BYTES, Math.max(0, stats.size - TAIL_BYTES)) : 0;
      return buffer.toString('latin1', 0, bytes);
    }),
  );
  return (tail ?? '').split('\n').filter((line) => now - Date.parse(line.split(' ', 1).join()) < RECENT_MS);
}

export const inotifyOperations = { findInotifyRefusals };

export type InotifyOperations = typeof inotifyOperations;
