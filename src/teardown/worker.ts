// What /proc and /sys tell of detached filesystems. Nothing here asks those filesystems anything.
import { openSync, statSync } from 'node:fs';
import { kindOf } from '../core/node/filesystem.ts';
import type { Holder } from '../core/node/holder.ts';
import type { Mount } from '../core/node/mount.ts';
import { parseMountinfo } from '../core/node/mountinfo.ts';
import { mountIdOf, O_PATH, using } from '../platform/linux/beneath.ts';
import { readText } from '../platform/linux/files.ts';
import { findPinners, mountNamespaces } from '../platform/linux/holders.ts';
import { allPids, describeProcess, ifSeen, procList, procText } from '../platform/linux/processes.ts';
import type { DetachedMount, DetachRecord } from './teardown.ts';

/** A mount's id, and those of its copies as its holders see them. */
function mountIdsOf(mount: Mount, holders: Holder[]): number[] {
  const copies = holders
    .flatMap(({ pid }) => parseMountinfo(procText(pid, 'mountinfo') ?? ''))
    .filter(({ device, root }) => device === mount.device && root === mount.root);
  return [...new Set([mount, ...copies].map(({ id }) => id))];
}

/** Those of the records that something still holds, and every NFS filesystem that lives on with no mount at all. */
function findDetachedMounts(records: DetachRecord[]): DetachedMount[] {
  const nfs = nfsDevices();
  if (records.length + nfs.length === 0) return [];
  const own = parseMountinfo(procText('self', 'mountinfo') ?? '');
  const listed = [...mountNamespaces()].flatMap(({ mountinfo }) => parseMountinfo(mountinfo()));
  // An id is given out again as soon as its mount has been freed.
  const listedIds = new Set(listed.map(({ id }) => id));
  const hidden = nfs.filter((device) => !own.some((mount) => mount.device === device));
  const opened = new Map(records.length > 0 ? allPids().map((pid) => [pid, openMountsOf(pid)]) : []);

  const recorded = records.flatMap((record): DetachedMount[] => {
    const { id, device, type } = record.mount;
    const isNfs = type.startsWith('nfs');
    if (own.some((mount) => mount.id === id && mount.device === device) || (isNfs && !nfs.includes(device))) return [];
    const ids = record.mountIds.filter((each) => !listedIds.has(each));
    const holders = [
      ...[...opened]
        .filter(([, open]) => ids.some((each) => open.has(each)))
        .map(([pid]): Holder => ({ ...describeProcess(pid), by: 'open file' })),
      ...record.holders.filter((holder) => holdsWithoutFile(holder, record, ids)),
      ...(hidden.includes(device) ? findPinners(device) : []),
    ];
    return holders.length > 0 || hidden.includes(device) ? [{ device, record, holders }] : [];
  });
  const unrecorded = hidden.filter((device) => ![...recorded, ...listed].some((each) => each.device === device));
  return [...recorded, ...unrecorded.map((device) => ({ device, holders: [] }))];
}

function openMountsOf(pid: number): Set<number> {
  return new Set(
    procList(pid, 'fd').map((fd) => Number(/^mnt_id:\s+(\d+)/m.exec(procText(pid, `fdinfo/${fd}`) ?? '')?.[1])),
  );
}

function holdsWithoutFile({ pid, command, by }: Holder, { mount }: DetachRecord, ids: number[]): boolean {
  if (by === 'open file' || describeProcess(pid).command !== command) return false;
  if (by === 'mount namespace') return findPinners(mount.device).some((pinner) => pinner.pid === pid);
  if (by === 'mapped file') {
    const device = mount.device.replace(/\d+/g, (number) => Number(number).toString(16).padStart(2, '0'));
    return procText(pid, 'maps')?.includes(` ${device} `) === true;
  }
  // A network filesystem may ask its server even for a handle that reads nothing.
  if (kindOf(mount) === 'network') return true;
  const link = `/proc/${pid}/${by === 'root directory' ? 'root' : 'cwd'}`;
  return ids.includes(ifSeen(() => using(openSync(link, O_PATH), mountIdOf)) ?? -1);
}

/** A file that is open says which mount it is on. Nothing else does, so the other holders count while they live. */
function stillHolding(holders: Holder[], mountId: number): Holder[] {
  return holders.filter(({ pid, by }) =>
    by === 'open file' ? openMountsOf(pid).has(mountId) : Boolean(procText(pid, 'cmdline')),
  );
}

/** The kernel lists an NFS filesystem until the last thing that holds it lets go. */
function isNfsAlive(device: string): boolean {
  return nfsDevices().includes(device);
}

/** Its columns are the version, the server, its port and the device, which is 0:0 during a mount. */
function nfsDevices(): string[] {
  const rows = (readText('/proc/fs/nfsfs/volumes') ?? '').matchAll(/^v\d\s+\S+\s+\S+\s+(\d+:[1-9]\d*)\s/gm);
  return [...new Set([...rows].map(([, device = '']) => device))];
}

/** What programs have written less what was sent. Rewriting a page that is not yet sent makes it an upper bound. */
function unsentNfsBytes(mountId: number): number {
  const path = (procText('self', 'mountinfo') ?? '')
    .split('\n')
    .find((line) => parseMountinfo(line)[0]?.id === mountId)
    ?.split(' ')[4];
  const record = (procText('self', 'mountstats') ?? '')
    .split(/^device /m)
    .findLast((each) => each.includes(` mounted on ${String(path)} with `));
  const [, written = 0, , direct = 0, , sent = 0] =
    /^\s*bytes:\s+(.*)/m
      .exec(record ?? '')?.[1]
      ?.split(' ')
      .map(Number) ?? [];
  return Math.max(0, written + direct - sent);
}

/** By systemd's own test. */
function isInChroot(): boolean {
  const [own, init] = [statSync('/'), ifSeen(() => statSync('/proc/1/root'))];
  return init !== undefined && (own.dev !== init.dev || own.ino !== init.ino);
}

export const teardownOperations = {
  findDetachedMounts,
  isInChroot,
  isNfsAlive,
  mountIdsOf,
  stillHolding,
  unsentNfsBytes,
};

export type TeardownOperations = typeof teardownOperations;
