// The readings that can block, or that enter another namespace. They run in the worker process.
import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { isIP } from 'node:net';
import { codeOf, messageOf } from '../../core/errors.ts';
import { listFolder, unlessMissing } from '../../platform/linux/files.ts';
import { addressesIn, inNetworkOf } from '../../platform/linux/networks.ts';
import { allPids } from '../../platform/linux/processes.ts';
import type { Lease } from './judge.ts';

const LARGEST_LEASE_BYTES = 1024;
/** EINVAL is a zombie's network, or a mount of some other kind of namespace. */
const GONE = new Set(['ENOENT', 'ESRCH', 'EINVAL']);

export const leaseOperations = { findLiveAddresses, findPluginCalls, readLease, readLeases };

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

/** The container IDs that CNI plugins are running for. */
function findPluginCalls(): string[] {
  return allPids().flatMap((pid) => {
    const environment = unlessGone(() => readFileSync(`/proc/${pid}/environ`, 'latin1')) ?? '';
    return /(?:^|\0)CNI_CONTAINERID=([^\0]+)/.exec(environment)?.[1] ?? [];
  });
}

/** The addresses in every process's network namespace, and in the mounted ones, which may have no process yet. */
function findLiveAddresses(mounted: string[]): string[] {
  const byProcess = new Map<string, string[]>();
  for (const pid of allPids()) {
    const namespace = unlessGone(() => readlinkSync(`/proc/${pid}/ns/net`));
    if (namespace === undefined || byProcess.has(namespace)) continue;
    const addresses = unlessGone(() => addressesIn(`/proc/${pid}/net`));
    if (addresses) byProcess.set(namespace, addresses);
  }
  return [...byProcess.values(), ...mounted.map((path) => unlessGone(() => addressesInside(path)) ?? [])].flat();
}

/** What is not found counts as absent, so a process or a namespace that may not be read is an error. */
function unlessGone<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (GONE.has(codeOf(error) ?? '')) return undefined;
    throw new Error(`cannot tell which addresses are in use: ${messageOf(error)}`, { cause: error });
  }
}

function addressesInside(path: string): string[] {
  return inNetworkOf(path, () => addressesIn('/proc/thread-self/net'));
}
