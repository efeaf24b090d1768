// The readings that can block. They run in the worker process.
import { lstatSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { listFolder, unlessMissing } from '../../platform/linux/files.ts';
import type { Lease } from './judge.ts';

const LARGEST_LEASE_BYTES = 1024;

export const leaseOperations = { readLease, readLeases };

export type LeaseOperations = typeof leaseOperations;

export interface LeaseFile extends Lease {
  text: string;
}

function readLeases(folder: string): Lease[] {
  return (listFolder(folder) ?? [])
    .flatMap((name) => readLease(folder, name) ?? [])
    .map(({ address, owner, changedAt }) => ({ address, owner, changedAt }));
}

/** Undefined for whatever is not a lease: `lock`, `last_reserved_ip.0`, a symlink. */
export function readLease(folder: string, address: string): LeaseFile | undefined {
  if (isIP(address) === 0 || address.includes('%')) return undefined;
  return unlessMissing(() => {
    const stats = lstatSync(`${folder}/${address}`);
    if (!stats.isFile() || stats.size > LARGEST_LEASE_BYTES) return undefined;
    const text = readFileSync(`${folder}/${address}`, 'utf8');
    return { address, owner: text.split('\n')[0]?.trim() ?? '', changedAt: Math.floor(stats.mtimeMs), text };
  });
}
