// Network namespaces.
import { openSync, readFileSync } from 'node:fs';
import { pathToBytes } from '../../core/path-bytes.ts';
import { using } from './beneath.ts';
import { unlessMissing } from './files.ts';
import { setns } from './processes.ts';

const CLONE_NEWNET = 0x40000000;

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
