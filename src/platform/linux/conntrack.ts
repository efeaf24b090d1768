// The connection table of the calling thread's network namespace, as a stream: it may have millions of entries.
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { endianness } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { libcCall } from './libc.ts';

/** An IPv6 address is written in full. A protocol without ports has port 0. */
export interface Endpoint {
  address: string;
  port: number;
}

export interface Flow {
  protocol: number;
  source: Endpoint;
  /** As the source asked for it: a Service's address, say. */
  destination: Endpoint;
  /** Who answers, after DNAT. */
  server: Endpoint;
}

const AF_NETLINK = 16;
const SOCK_RAW_CLOEXEC = 0o2000003;
const NETLINK_NETFILTER = 12;
const NLMSG_ERROR = 2;
const NLMSG_DONE = 3;
const GET_CONNECTIONS = 0x101;
const REQUEST_DUMP = 0x301;
/** Netlink's header, and then netfilter's. */
const HEADER_BYTES = 20;
const CTA = { original: 1, reply: 2, addresses: 1, protocol: 2, number: 1, sourcePort: 2, sourceV4: 1, sourceV6: 3 };
const READ_BYTES = 64 * 1024;
const PROC_LINE =
  /^\S+ +\d+ \S+ +(\d+) .*?src=(\S+) dst=(\S+) (?:sport=(\d+) dport=(\d+) )?.*?src=(\S+) dst=\S+ (?:sport=(\d+))?/;

const NATIVE = endianness() === 'LE';
const socket = libcCall('socket', 'int socket(int, int, int)');

export function* flowsByNetlink(): Generator<Flow> {
  const fd = socket(AF_NETLINK, SOCK_RAW_CLOEXEC, NETLINK_NETFILTER);
  try {
    const request = new DataView(new ArrayBuffer(HEADER_BYTES));
    request.setUint32(0, HEADER_BYTES, NATIVE);
    request.setUint16(4, GET_CONNECTIONS, NATIVE);
    request.setUint16(6, REQUEST_DUMP, NATIVE);
    writeSync(fd, request);
    const view = new DataView(new ArrayBuffer(READ_BYTES));
    for (;;) {
      const bytes = readSync(fd, view);
      for (let at = 0; at < bytes; at += aligned(view.getUint32(at, NATIVE))) {
        const type = view.getUint16(at + 4, NATIVE);
        if (type === NLMSG_DONE || type === NLMSG_ERROR) {
          const status = view.getInt32(at + 16, NATIVE);
          if (status < 0) throw new Error(`netlink refused to list connections with ${getSystemErrorName(status)}`);
          return;
        }
        const attributes = attributesIn(view, [at + HEADER_BYTES, at + view.getUint32(at, NATIVE)]);
        const [original, reply] = [tupleIn(view, attributes[CTA.original]), tupleIn(view, attributes[CTA.reply])];
        yield { ...original, server: reply.source };
      }
    }
  } finally {
    closeSync(fd);
  }
}

type Span = [start: number, end: number];

function aligned(bytes: number): number {
  return Math.max(4, (bytes + 3) & ~3);
}

/** By their types. */
function attributesIn(view: DataView, [start, end]: Span = [0, 0]): (Span | undefined)[] {
  const found: Span[] = [];
  for (let at = start; at + 4 <= end; at += aligned(view.getUint16(at, NATIVE)))
    found[view.getUint16(at + 2, NATIVE) & 0x3fff] = [at + 4, at + view.getUint16(at, NATIVE)];
  return found;
}

/** A destination's attribute has the type after its source's. */
function tupleIn(view: DataView, span?: Span): Omit<Flow, 'server'> {
  const tuple = attributesIn(view, span);
  const [addresses, protocol] = [attributesIn(view, tuple[CTA.addresses]), attributesIn(view, tuple[CTA.protocol])];
  const endpoint = (side: 0 | 1): Endpoint => {
    const port = protocol[CTA.sourcePort + side];
    const address = addresses[CTA.sourceV4 + side] ?? addresses[CTA.sourceV6 + side];
    return { address: address ? addressAt(view, address) : '', port: port ? view.getUint16(port[0]) : 0 };
  };
  const number = protocol[CTA.number];
  return { protocol: number ? view.getUint8(number[0]) : 0, source: endpoint(0), destination: endpoint(1) };
}

function addressAt(view: DataView, [at, end]: Span): string {
  if (end - at === 4)
    return `${view.getUint8(at)}.${view.getUint8(at + 1)}.${view.getUint8(at + 2)}.${view.getUint8(at + 3)}`;
  return Buffer.from(view.buffer, at, end - at)
    .toString('hex')
    .replace(/.{4}(?!$)/g, '$&:');
}

/** Many kernels lack this file. */
export function* flowsByProc(file = '/proc/thread-self/net/nf_conntrack'): Generator<Flow> {
  const fd = openSync(file, 'r');
  try {
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    let rest = '';
    for (let bytes; (bytes = readSync(fd, buffer)) > 0;) {
      const lines = (rest + buffer.toString('latin1', 0, bytes)).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) {
        const [, protocol, source = '', destination = '', sourcePort = 0, port = 0, server = '', serverPort = 0] =
          PROC_LINE.exec(line) ?? [];
        if (protocol === undefined) continue;
        yield {
          protocol: Number(protocol),
          source: { address: source, port: Number(sourcePort) },
          destination: { address: destination, port: Number(port) },
          server: { address: server, port: Number(serverPort) },
        };
      }
    }
  } finally {
    closeSync(fd);
  }
}
