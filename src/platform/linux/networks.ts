// Network namespaces, and the CNI plugins that set them up. These run in a worker.
import { openSync, readFileSync, readlinkSync } from 'node:fs';
import { codeOf, messageOf } from '../../core/errors.ts';
import { pathToBytes } from '../../core/path-bytes.ts';
import { using } from './beneath.ts';
import { unlessMissing } from './files.ts';
import { allPids, cgroupsOf, homeIn, setns } from './processes.ts';

const CLONE_NEWNET = 0x40000000;
/** EINVAL is a zombie's network, or a mount of some other kind of namespace. */
const GONE = new Set(['ENOENT', 'ESRCH', 'EINVAL']);
/** What the kernel puts in every namespace, once their modules are loaded. */
const OWN_DEVICE = /^(?:lo|(?:tunl|sit|gre|gretap|erspan|ip6tnl|ip6gre|ip6?_vti)0)$/;
const UNROUTED = /^(?:127\.|169\.254\.|fe80:|0000:)/;

/** A namespace with an interface and no address: gVisor and virtual machines take it into a network stack of their own. */
export interface HiddenNetwork {
  processes: { pid: number; podUid?: string; containerIds: string[] }[];
  /** Where it is mounted. */
  path?: string;
}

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

export function findHiddenNetworks(mounted: string[]): HiddenNetwork[] {
  const byName = new Map<string, HiddenNetwork | false>();
  /** `task` is a folder in /proc. Undefined if it has gone, and false if it hides nothing. */
  const networkOf = (task: string, hasProcess: boolean): HiddenNetwork | false | undefined =>
    unlessGone(() => {
      const name = readlinkSync(`${task}/ns/net`);
      if (!byName.has(name)) byName.set(name, hidesAddress(`${task}/net`, hasProcess) && { processes: [] });
      return byName.get(name);
    });
  for (const pid of allPids()) {
    const network = networkOf(`/proc/${pid}`, true);
    if (!network) continue;
    const cgroups = cgroupsOf(pid);
    const containerIds = [...new Set(cgroups.match(/[\da-f]{64}/g))];
    network.processes.push({ pid, podUid: homeIn(cgroups).podUid, containerIds });
  }
  for (const path of mounted) {
    const network = unlessGone(() => inNetworkOf(path, () => networkOf('/proc/thread-self', false)));
    if (network) network.path = path;
  }
  return [...byName.values()].filter((network) => network !== false);
}

/**
 * `net` is a namespace's folder in /proc. A stack that runs outside it gets its frames through a tap device or a packet
 * socket. One with neither is waiting for an address, as many are when a range is used up.
 */
export function hidesAddress(net: string, hasProcess: boolean): boolean {
  const { length: devices } = [...readFileSync(`${net}/dev`, 'latin1').matchAll(/^ *([^\s:]+):/gm)].filter(
    ([, name = '']) => !OWN_DEVICE.test(name),
  );
  if (devices === 0 || !addressesIn(net).every((address) => UNROUTED.test(address))) return false;
  return hasProcess || devices > 1 || /\n./.test(unlessMissing(() => readFileSync(`${net}/packet`, 'latin1')) ?? '');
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
