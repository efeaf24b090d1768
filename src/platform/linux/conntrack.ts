// The connection table of the calling thread's network namespace, as a stream: it may have millions of entries.
import { closeSync, openSync, readSync } from 'node:fs';
import { attributesIn, dump, type Span } from './netlink.ts';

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

const GET_CONNECTIONS = 0x101;
const CTA = { original: 1, reply: 2, addresses: 1, protocol: 2, number: 1, sourcePort: 2, sourceV4: 1, sourceV6: 3 };
const READ_BYTES = 64 * 1024;
const PROC_LINE =
  /^\S+ +\d+ \S+ +(\d+) .*?src=(\S+) dst=(\S+) (?:sport=(\d+) dport=(\d+) )?.*?src=(\S+) dst=\S+ (?:sport=(\d+))?/;

export function* flowsByNetlink(): Generator<Flow> {
  for (const [view, span] of dump({ what: 'connections', type: GET_CONNECTIONS })) {
    const attributes = attributesIn(view, span);
    const [original, reply] = [tupleIn(view, attributes[CTA.original]), tupleIn(view, attributes[CTA.reply])];
    yield { ...original, server: reply.source };
  }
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
