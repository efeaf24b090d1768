// Dumps from netfilter, over netlink, of the calling thread's network namespace.
import { closeSync, readSync, writeSync } from 'node:fs';
import { endianness } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { libcCall } from './libc.ts';

/** Where some attributes lie in a view. */
export type Span = [start: number, end: number];

const [AF_NETLINK, SOCK_RAW_CLOEXEC, NETLINK_NETFILTER] = [16, 0o2000003, 12];
const [NLMSG_ERROR, NLMSG_DONE, REQUEST_DUMP] = [2, 3, 0x301];
/** Netlink's header, and then netfilter's. */
const HEADER_BYTES = 20;
const READ_BYTES = 64 * 1024;
const NATIVE = endianness() === 'LE';

export const socket = libcCall('socket', 'int socket(int, int, int)');

interface DumpRequest {
  /** What is listed, for a message. */
  what: string;
  type: number;
  family?: number;
  /** Its attributes, whose types count from 1. */
  names?: string[];
}

/** Each message's attributes. The view is written over when the next is asked for. A refusal's code is its errno. */
export function* dump(request: DumpRequest): Generator<[DataView, Span]> {
  const fd = socket(AF_NETLINK, SOCK_RAW_CLOEXEC, NETLINK_NETFILTER);
  try {
    writeSync(fd, encoded(request));
    const view = new DataView(new ArrayBuffer(READ_BYTES));
    for (;;) {
      const bytes = readSync(fd, view);
      for (let at = 0; at < bytes; at += aligned(view.getUint32(at, NATIVE))) {
        const type = view.getUint16(at + 4, NATIVE);
        if (type === NLMSG_DONE || type === NLMSG_ERROR) {
          const status = view.getInt32(at + 16, NATIVE);
          if (status >= 0) return;
          const code = getSystemErrorName(status);
          throw Object.assign(new Error(`the kernel would not list its ${request.what}: ${code}`), { code });
        }
        yield [view, [at + HEADER_BYTES, at + view.getUint32(at, NATIVE)]];
      }
    }
  } finally {
    closeSync(fd);
  }
}

/** By their types. */
export function attributesIn(view: DataView, [start, end]: Span = [0, 0]): (Span | undefined)[] {
  const found: Span[] = [];
  for (let at = start; at + 4 <= end; at += aligned(view.getUint16(at, NATIVE)))
    found[view.getUint16(at + 2, NATIVE) & 0x3fff] = [at + 4, at + view.getUint16(at, NATIVE)];
  return found;
}

function encoded({ type, family = 0, names = [] }: DumpRequest): Buffer {
  const order = endianness();
  const attributes = names.map((name, index) => {
    const attribute = Buffer.alloc(aligned(name.length + 5));
    attribute[`writeUInt16${order}`](name.length + 5, 0);
    attribute[`writeUInt16${order}`](index + 1, 2);
    attribute.write(name, 4);
    return attribute;
  });
  const request = Buffer.concat([Buffer.alloc(HEADER_BYTES), ...attributes]);
  request[`writeUInt32${order}`](request.length, 0);
  request[`writeUInt16${order}`](type, 4);
  request[`writeUInt16${order}`](REQUEST_DUMP, 6);
  request[16] = family;
  return request;
}

function aligned(bytes: number): number {
  return Math.max(4, (bytes + 3) & ~3);
}
