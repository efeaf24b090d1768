import { lstatSync, readFileSync } from 'node:fs';
import { addressNumber } from '../../model/address-range.ts';
import type { Lease } from '../../model/ip-leases.ts';
import { listFolder, unlessMissing } from './files.ts';
import { findLiveAddresses, findPluginCalls } from './pod-networks.ts';

const LARGEST_LEASE_BYTES = 1024;

export interface LeaseFile extends Lease {
  text: string;
}

/** Undefined for whatever is not a lease: `lock`, `last_reserved_ip.0`, a symlink. */
export function readLease(folder: string, address: string): LeaseFile | undefined {
  if (addressNumber(address) === undefined) return undefined;
  return unlessMissing(() => {
    const stats = lstatSync(`${folder}/${address}`);
    if (!stats.isFile() || stats.size > LARGEST_LEASE_BYTES) return undefined;
    const text = readFileSync(`${folder}/${address}`, 'utf8');
    return { address, owner: text.split('\n')[0]?.trim() ?? '', changedAt: Math.floor(stats.mtimeMs), text };
  });
}

function readLeases(folder: string): Lease[] {
  return (listFolder(folder) ?? [])
    .flatMap((name) => readLease(folder, name) ?? [])
    .map(({ address, owner, changedAt }) => ({ address, owner, changedAt }));
}

export const leaseOperations = { findLiveAddresses, findPluginCalls, readLease, readLeases };
