import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { UnmountMode } from '../../core/node/filesystem.ts';
import type { Workers } from '../host.ts';
import type { CallOptions } from '../workers/pool.ts';
import type { Caller } from '../workers/protocol.ts';
import { libcCall } from './libc.ts';
import { clearKubeletTree, emptyMount, removeEmptyFolder, removeEntries } from './write-files.ts';
import { detachLoop, detachUnusedLoop } from './write-loops.ts';

const FLAGS: Record<UnmountMode, number> = { plain: 0, force: 1, detach: 2 };
const UMOUNT_NOFOLLOW = 8;
const MS_REC = 0x4000;
const MS_PRIVATE = 0x40000;

const umount2 = libcCall('umount2', 'int umount2(const void *, int)');
const mount = libcCall('mount', 'int mount(const void *, const void *, const void *, unsigned long, const void *)');

/** What a worker can be asked that changes the node. */
export const writeOperations = {
  clearKubeletTree,
  detachLoop,
  detachUnusedLoop,
  emptyMount,
  makePrivate,
  removeEmptyFolder,
  removeEntries,
  unmount,
  writeState,
};

export type Writer<Own = unknown> = Caller<typeof writeOperations & Own>;

export function writerOn<Own = unknown>(workers: Workers, options: CallOptions): Writer<Own> {
  return workers.caller(options);
}

/** The system call itself: umount(8) stats the path first, and so blocks on a hung mount. */
export function unmount(path: string, mode: UnmountMode): void {
  umount2(path, FLAGS[mode] | UMOUNT_NOFOLLOW);
}

/** Afterwards, nothing that is unmounted inside this mount is unmounted anywhere else. */
export function makePrivate(path: string): void {
  mount('none', path, '', MS_REC | MS_PRIVATE, '');
}

/** Replaces one of bilge's own small files, whole or not at all. */
function writeState(path: string, text: string): void {
  const draft = `${path}.${process.pid}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, path);
}
