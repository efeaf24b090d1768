// Which sandboxes have rules, asked of the kernel. Every reading does this, so it starts no program, takes no xtables
// lock and loads no module. It looks only for the IDs in the rules' comments.
import { existsSync } from 'node:fs';
import { endianness, release } from 'node:os';
import { using } from '../../platform/linux/beneath.ts';
import { readText, tolerating } from '../../platform/linux/files.ts';
import { libcCall } from '../../platform/linux/libc.ts';
import { dump, socket } from '../../platform/linux/netlink.ts';
import { ENTRY_CHAIN, NFT_TABLE, type RuleTable } from './rules.ts';

const getsockopt = libcCall('getsockopt', 'int getsockopt(int, int, int, void *, void *)');

const FAMILIES = { ip: { number: 2, level: 0 }, ip6: { number: 10, level: 41 } };
const [SOCK_RAW, IPPROTO_RAW, NFT_MSG_GETRULE] = [3, 255, 0xa07];
const [SO_GET_INFO, SO_GET_ENTRIES] = [64, 65];
const INFO = { bytes: 84, sizeAt: 80 };
const ENTRIES = { bytes: 40, sizeAt: 32 };
/** After iptables' `id: "`, or after the length of an nftables comment, which reads as `A`. */
const COMMENTED_ID = /(?:id: "|A)([\da-f]{64})["\0]/g;

/** No such table, or a kernel without nftables. */
const unlessNoTable = tolerating('ENOENT', 'EINVAL', 'EAFNOSUPPORT', 'ENOTSUP', 'EPROTONOSUPPORT');
const order = endianness();

export function idsInTable({ backend, family }: RuleTable): string[] {
  const rules = backend === 'iptables-legacy' ? legacyRules(family) : nftRules(backend, family);
  return [...new Set(rules.flatMap((text) => [...text.matchAll(COMMENTED_ID)].map(([, id = '']) => id)))];
}

/** The whole table is all that it gives. */
function legacyRules(family: RuleTable['family']): string[] {
  if (!/^nat$/m.test(readText(`/proc/thread-self/net/${family}_tables_names`) ?? '')) return [];
  const { number, level } = FAMILIES[family];
  // With ipv6.disable=1, older kernels still list the table.
  const raw = tolerating('EAFNOSUPPORT')(() => socket(number, SOCK_RAW, IPPROTO_RAW));
  if (raw === undefined) return [];
  return using(raw, (fd) => {
    const ask = (option: number, buffer: Buffer): Buffer => {
      buffer.write('nat');
      getsockopt(fd, level, option, buffer, new Uint8Array(Uint32Array.of(buffer.length).buffer));
      return buffer;
    };
    const read = (): Buffer => {
      const size = ask(SO_GET_INFO, Buffer.alloc(INFO.bytes))[`readUInt32${order}`](INFO.sizeAt);
      const entries = Buffer.alloc(ENTRIES.bytes + size);
      entries[`writeUInt32${order}`](size, ENTRIES.sizeAt);
      return ask(SO_GET_ENTRIES, entries);
    };
    // EAGAIN: the table was replaced between the two calls.
    const table = tolerating('EAGAIN')(read) ?? tolerating('EAGAIN')(read) ?? read();
    const comments: string[] = [];
    for (let at = table.indexOf('dnat name: '); at >= 0; at = table.indexOf('dnat name: ', at + 1))
      comments.push(table.toString('latin1', at, at + 256));
    return comments;
  });
}

function hasNftables(): boolean {
  if (existsSync('/sys/module/nf_tables') || !existsSync('/proc/modules')) return true;
  return readText(`/lib/modules/${release()}/modules.builtin`)?.includes('/nf_tables.ko') === true;
}

function nftRules(backend: RuleTable['backend'], family: RuleTable['family']): string[] {
  if (!hasNftables()) return [];
  const names = backend === 'nftables' ? [NFT_TABLE] : ['nat', ENTRY_CHAIN];
  const messages = dump({ what: 'NAT rules', type: NFT_MSG_GETRULE, family: FAMILIES[family].number, names });
  const rules = unlessNoTable(() =>
    Array.from(messages, ([view, span]) => Buffer.from(view.buffer).toString('latin1', ...span)),
  );
  // An old kernel answers with every table's rules.
  return (rules ?? []).filter((rule) => rule.includes(backend === 'nftables' ? NFT_TABLE : ENTRY_CHAIN));
}
