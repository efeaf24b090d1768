import { constants, fstatSync, lstatSync, openSync, readSync, statfsSync } from 'node:fs';
import { using } from '../../platform/linux/beneath.ts';
import { listFolder, unlessMissing } from '../../platform/linux/files.ts';

const TMPFS_MAGIC = 0x01021994;
/** A few failures. Nearly every container's log is empty. */
const LEAST_BYTES = 512;
const TAIL_BYTES = 16 * 1024;

export interface LogLine {
  text: string;
  message: string;
  at: number;
}

export interface LogFile {
  id: string;
  path: string;
  inode: string;
  bytes: number;
  /** Its last whole lines, oldest first. */
  tail: LogLine[];
}

interface StateFolder {
  usedBytes: number;
  bytes: number;
  isInMemory: boolean;
  logs: LogFile[];
}

/** `folder` is containerd's state folder. */
function surveyRuntimeLogs(folder: string): StateFolder {
  const { type, blocks, bavail, bsize } = statfsSync(folder);
  const bundles = `${folder}/io.containerd.runtime.v2.task/k8s.io`;
  const logs = (listFolder(bundles) ?? []).flatMap((id) => {
    const path = `${bundles}/${id}/log.json`;
    const stats = unlessMissing(() => lstatSync(path));
    return (stats?.isFile() && stats.size >= LEAST_BYTES && readRuntimeLog(path, id)) || [];
  });
  return { usedBytes: (blocks - bavail) * bsize, bytes: blocks * bsize, isInMemory: type === TMPFS_MAGIC, logs };
}

function readRuntimeLog(path: string, id: string): LogFile | undefined {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  return unlessMissing(() => using(openSync(path, flags), (file) => ({ id, path, ...endOf(file) })));
}

export function endOf(file: number): Pick<LogFile, 'inode' | 'bytes' | 'tail'> {
  const { ino, size } = fstatSync(file, { bigint: true });
  const bytes = Number(size);
  const buffer = Buffer.alloc(Math.min(bytes, TAIL_BYTES));
  const length = readSync(file, buffer, 0, buffer.length, bytes - buffer.length);
  return { inode: String(ino), bytes, tail: buffer.toString('utf8', 0, length).split('\n').flatMap(parse) };
}

/** The first line is cut by the reading, and others by a full filesystem. */
function parse(text: string): LogLine[] {
  try {
    const { msg, time } = JSON.parse(text) as { msg: unknown; time: string };
    return typeof msg === 'string' && Date.parse(time) ? [{ text, message: msg, at: Date.parse(time) }] : [];
  } catch {
    return [];
  }
}

export const runtimeLogOperations = { readRuntimeLog, surveyRuntimeLogs };

export type RuntimeLogOperations = typeof runtimeLogOperations;
