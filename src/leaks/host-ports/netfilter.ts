// Which sandboxes have rules, asked of the kernel. Every reading does this, so it starts no program, takes no xtables
// lock and loads no module. It looks only for the IDs in the rules' comments.
import { existsSync, readSync, writeSync } from 'node:fs';
import { endianness, release } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { using } from '../../platform/linux/beneath.ts';
import { readText, tolerating } from '../../platform/linux/files.ts';
import { libcCall } from '../../platform/linux/libc.ts';
import { ENTRY_CHAIN, NFT_TABLE, type RuleTable } from './rules.ts';

const socket = libcCall('socket', 'int socket(int, int, int)');
const getsockopt = libcCall('getsockopt', 'int getsockopt(int, int, int, void *, void *)');

const FAMILIES = { ip: { number: 2, level: 0 }, ip6: { number: 10, level: 41 } };
const [AF_NETLINK, NETLINK_NETFILTER, SOCK_RAW, IPPROTO_RAW] = [16, 12, 3, 255];
const [NFT_MSG_GETRULE, NLM_F_REQUEST_DUMP, NLMSG_ERROR, NLMSG_DONE] = [0xa07, 0x301, 2, 3];
const [SO_GET_INFO, SO_GET_ENTRIES] = [64, 65];
const INFO = { bytes: 84, sizeAt: 80 };
const ENTRIES = { bytes: 40, sizeAt: 32 };
/** After iptables' `id: "`, or after the length of an nftables comment, which reads as `A`. */
const COMMENTED_ID = /(?:id: "|A)([\da-f]{64})["\0]/g;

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
  const fd = tolerating('EPROTONOSUPPORT')(() => socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER));
  if (fd === undefined) return [];
  return using(fd, () => {
    writeSync(fd, dumpRequest(FAMILIES[family].number, backend === 'nftables' ? [NFT_TABLE] : ['nat', ENTRY_CHAIN]));
    const rules: string[] = [];
    const buffer = Buffer.allocUnsafe(64 * 1024);
    for (;;) {
      const length = readSync(fd, buffer);
      for (let at = 0, size; at < length; at += (size + 3) & ~3) {
        size = buffer[`readUInt32${order}`](at);
        const type = buffer[`readUInt16${order}`](at + 4);
        if (type === NLMSG_DONE || type === NLMSG_ERROR) return finish(rules, -buffer[`readInt32${order}`](at + 16));
        const rule = buffer.toString('latin1', at, at + size);
        // An old kernel answers with every table's rules.
        if (rule.includes(backend === 'nftables' ? NFT_TABLE : ENTRY_CHAIN)) rules.push(rule);
      }
    }
  });
}

function finish(rules: string[], errno: number): string[] {
  const code = errno === 0 ? undefined : getSystemErrorName(-errno);
  // No such table, or a kernel without nftables.
  if (code === undefined || ['ENOENT', 'EINVAL', 'EAFNOSUPPORT', 'ENOTSUP'].includes(code)) return rules;
  throw Object.assign(new Error(`the kernel would not list its NAT rules: ${code}`), { code });
}

/** `names` are a table's, and perhaps a chain's. */
function dumpRequest(family: number, names: string[]): Buffer {
  const attributes = names.map((name, index) => {
    const attribute = Buffer.alloc((name.length + 8) & ~3);
    attribute[`writeUInt16${order}`](name.length + 5, 0);
    attribute[`writeUInt16${order}`](index + 1, 2);
    attribute.write(name, 4);
    return attribute;
  });
  const request = Buffer.concat([Buffer.alloc(20), ...attributes]);
  request[`writeUInt32${order}`](request.length, 0);
  request[`writeUInt16${order}`](NFT_MSG_GETRULE, 4);
  request[`writeUInt16${order}`](NLM_F_REQUEST_DUMP, 6);
  request[16] = family;
  return request;
}
