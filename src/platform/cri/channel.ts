import { resolve } from 'node:path';
import { InputError, messageOf } from '../../core/errors.ts';
import { withLinkedSignal } from '../abort.ts';
import type { Reach } from '../linux/node-entry.ts';
import { DEADLINE_EXCEEDED, GrpcClient, GrpcError, NOT_FOUND, UNIMPLEMENTED } from './grpc.ts';
import { decode, encode, type Fields, type Messages } from '../protobuf.ts';

/** One call of `runtime.v1`. */
export interface Method {
  /** One of CRI's, or with its package one of the runtime's own. */
  service: 'RuntimeService' | 'ImageService' | `${string}.${string}`;
  headers?: Record<string, string>;
  name: string;
  request: Fields;
  response: Fields;
  /** What those two hold, by type. */
  messages?: Messages;
  /** Adds `replyBytes` to the answer: its size on the wire. */
  isSized?: boolean;
  /** It answers in many messages, whose repeated fields are joined. */
  isStream?: boolean;
}

/** The runtime had an answer, and would not send one so large. */
export class ReplyTooLarge extends Error {
  readonly bytes: number;

  constructor(message: string, bytes: number) {
    super(message);
    this.bytes = bytes;
  }
}

export interface Channel {
  /** Every declared field is in the answer: an omitted one has its zero value, and an int64 is a decimal string. */
  call<Answer>(method: Method, request: object, signal?: AbortSignal, deadlineMs?: number): Promise<Answer>;
  close(): void;
}

export const POD_UID_LABEL = 'io.kubernetes.pod.uid';

export async function openChannel(endpoint: string, usualDeadlineMs: number, reach?: Reach): Promise<Channel> {
  const socket = socketPathOf(endpoint);
  const address = (await reach?.(socket)) ?? socket;
  const client = new GrpcClient(address);
  const closing = new AbortController();

  return {
    call: (method, request, callerSignal, deadlineMs = usualDeadlineMs) =>
      withLinkedSignal([callerSignal, closing.signal], async (signal) => {
        signal.throwIfAborted();
        const { service, name, headers, messages, isSized, isStream } = method;
        try {
          const path = `/${service.includes('.') ? '' : 'runtime.v1.'}${service}/${name}`;
          const message = encode(request, method.request, messages);
          const bytes = await client.call({ path, headers, message, deadlineMs, isStream }, signal);
          return {
            ...decode(bytes, method.response, messages),
            ...(isSized && { replyBytes: bytes.length }),
          } as never;
        } catch (error) {
          signal.throwIfAborted();
          const cause = causeOf(error, method, deadlineMs);
          const message = `${name} failed on the container runtime at ${socket}: ${cause}`;
          const refusedBytes = /message larger than max \((\d+) vs/.exec(cause)?.[1];
          if (refusedBytes !== undefined) throw new ReplyTooLarge(message, Number(refusedBytes));
          throw new Error(message, { cause: error });
        }
      }),
    close() {
      closing.abort(new Error(`the connection to the container runtime at ${socket} has been closed`));
      client.close();
    },
  };
}

function socketPathOf(endpoint: string): string {
  const path = endpoint.replace(/^unix:(\/\/)?/, '');
  if (!path || /^\w+:\/\//.test(path)) {
    throw new InputError(`the runtime endpoint "${endpoint}" is neither a socket's path nor a unix:// URL`);
  }
  return resolve(path);
}

function causeOf(error: unknown, { service }: Method, deadlineMs: number): string {
  const code = error instanceof GrpcError ? error.status : undefined;
  const details = messageOf(error);
  if (code === DEADLINE_EXCEEDED) return `no answer in ${deadlineMs / 1000}s`;
  if (code === UNIMPLEMENTED && service.includes('.')) return `it does not serve ${service}`;
  if (code === UNIMPLEMENTED) return 'it does not serve CRI v1; its CRI plugin is disabled, or it is too old';
  if (details.includes('EACCES')) return 'permission denied; run as root';
  if (details.includes('ENOENT'))
    return 'there is no such socket; check that it is running, or pass --runtime-endpoint';
  if (details.includes('ECONNREFUSED')) return 'connection refused; check that it is running';
  return details.replace(/\s+/g, ' ').trim();
}

/** Undefined when the runtime says that there is no such thing, as when it has gone since it was listed. */
export function unlessGone<Answer>(call: Promise<Answer>): Promise<Answer | undefined> {
  return call.catch((error: unknown) => {
    const { cause } = error as Error;
    if (cause instanceof GrpcError && cause.status === NOT_FOUND) return undefined;
    throw error;
  });
}

export function stringMap(id: number): Fields[string] {
  return { id, type: 'string', rule: 'map' };
}
