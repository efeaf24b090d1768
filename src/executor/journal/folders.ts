import { isAbsolute, join, resolve } from 'node:path';
import type { JournalFolder } from './file.ts';

const MIB = 2 ** 20;

/** It is memory, on a machine that may be short of it. */
const FALLBACK: JournalFolder = { path: '/run/bilge', mostBytes: 16 * MIB };

/** Where the journal goes, best first. */
export function journalFolders(
  folder: string | undefined,
  isRootOnNode: boolean,
  env: NodeJS.ProcessEnv,
): JournalFolder[] {
  const path = folder ?? (isRootOnNode ? '/var/lib/bilge' : stateFolder(env));
  if (path === undefined || resolve(path) === FALLBACK.path) return [FALLBACK];
  return [{ path: resolve(path), mostBytes: 100 * MIB }, FALLBACK];
}

/** The XDG specification has a relative path ignored. */
function stateFolder({ XDG_STATE_HOME = '', HOME, USERPROFILE = '' }: NodeJS.ProcessEnv): string | undefined {
  const candidates = [join(XDG_STATE_HOME, 'bilge'), join(HOME ?? USERPROFILE, '.local/state/bilge')];
  return candidates.find((path) => isAbsolute(path));
}
