// Network namespaces, and the CNI plugins that set them up. These run in a worker.
import { openSync, readFileSync, readlinkSync } from 'node:fs';
import { codeOf, messageOf } from '../../core/errors.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import { using } from './beneath.ts';
import { unlessMissing } from './files.ts';
import { allPids, setns } from './processes.ts';

const CLONE_NEWNET = 0x40000000;
/** EINVAL is a zombie's network, or a mount of some other kind of namespace. */
const GONE = new Set(['ENOENT', 'ESRCH', 'EINVAL']);

export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** The container IDs that CNI plugins are running for. */
export function findPluginCalls(): string[] {
  return allPids().flatMap((pid) => {
    const environment = unlessGone(() => readFileSync(`/proc/${pid}/environ`, 'latin1')) ?? '';
    return /(?:^|\0)CNI_CONTAINERID=([^\0]+)/.exec(environment)?.[1] ?? [];
  });
}

/** The addresses in every process's network namespace, and in the mounted ones, which may have no process yet. */
export function findLiveAddresses(mounted: string[]): string[] {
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

/** A namespace's own addresses, from its `net` folder in /proc. Those of IPv6 are written in full. */
export function addressesIn(net: string): string[] {
  const v6 = unlessMissing(() => readFileSync(`${net}/if_inet6`, 'latin1')) ?? '';
  const v4 = readFileSync(`${net}/fib_trie`, 'latin1');
  return [
    ...[...v4.matchAll(/-- ([\d.]+)\n(?: +\/.*\n)*? +\/32 host LOCAL/g)].map(([, address = '']) => address),
    ...(v6.match(/^[0-9a-f]{32}/gm) ?? []).map((digits) => digits.replace(/.{4}(?!$)/g, '$&:')),
  ];
}

/** Moves the calling thread into a network namespace for the length of a synchronous call. */
export function inNetworkOf<Result>(path: string, call: () => Result): Result {
  return using(openSync('/proc/thread-self/ns/net', 'r'), (home) => {
    using(openSync(pathToBytes(path), 'r'), (namespace) => setns(namespace, CLONE_NEWNET));
    try {
      return call();
    } finally {
      setns(home, CLONE_NEWNET);
    }
  });
}

/** A worker that has entered the node from a pod is still in that pod's network. */
export function inNodeNetwork<Result>(call: () => Result): Result {
  return inNetworkOf('/proc/1/ns/net', call);
}
