import { openSync, statSync } from 'node:fs';
import type { NodeProcess } from '../../core/node/holder.ts';
import type { FileIdentity, LoopDevice } from '../../core/node/loop.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import { using } from '../../platform/linux/beneath.ts';
import { tolerating, unlessMissing } from '../../platform/linux/files.ts';
import { backingOf, deviceNumberOf } from '../../platform/linux/loops.ts';
import { allPids, describeProcess, procLink, procList } from '../../platform/linux/processes.ts';

/** Undefined where this node has no such device file, or it is attached to nothing. */
function readLoopBacking({ device, numbers: [number = ''] }: LoopDevice): ReturnType<typeof backingOf> {
  return tolerating('ENOENT', 'ENXIO')(() => using(openSync(device, 'r'), (fd) => backingOf(fd, number)));
}

function identifyFile(path: string): FileIdentity | undefined {
  const stats = unlessMissing(() => statSync(pathToBytes(path), { bigint: true }));
  return stats && { device: deviceNumberOf(stats.dev), inode: String(stats.ino) };
}

/** One process for each of the devices that is open. */
function findLoopOpeners(devices: string[]): Record<string, NodeProcess | undefined> {
  const openers: Record<string, NodeProcess | undefined> = {};
  for (const pid of allPids()) {
    for (const fd of procList(pid, 'fd')) {
      const device = /^\/dev\/loop\d+/.exec(procLink(pid, `fd/${fd}`) ?? '')?.[0];
      if (device !== undefined && devices.includes(device)) openers[device] ??= describeProcess(pid);
    }
  }
  return openers;
}

export const blockLoopOperations = { findLoopOpeners, identifyFile, readLoopBacking };

export type BlockLoopOperations = typeof blockLoopOperations;
