import type { Client, Metadata, ServiceError } from '@grpc/grpc-js';
import { resolve } from 'node:path';
import type { INamespace, Root } from 'protobufjs';
import { InputError, messageOf } from '../../model/errors.ts';
import { withLinkedSignal } from '../linked-signal.ts';
import type { Reach } from '../linux/node-entry.ts';

/** One unary call of `runtime.v1`. Its messages are `<name>Request` and `<name>Response`, as all of CRI's are. */
export interface Method {
  /** One of CRI's, or with its package one of the runtime's own. */
  service: 'RuntimeService' | 'ImageService' | `${string}.${string}`;
  headers?: Record<string, string>;
  name: string;
  /** Those two and what they hold, with only the fields in use: the decoder skips the rest. */
  messages: NonNullable<INamespace['nested']>;
  /** Adds `replyBytes` to the answer: its size on the wire. */
  isSized?: boolean;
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
  call(method: Method, request: object, signal?: AbortSignal, deadlineMs?: number): Promise<unknown>;
  close(): void;
}

/** The kubelet stops at 16 MiB, which a node full of dead containers passes: just when the list is wanted most. */
const MOST_ANSWER_BYTES = 256 * 1024 * 1024;

const DEADLINE_EXCEEDED = 4;
const UNIMPLEMENTED = 12;

const roots = new WeakMap<Method, Root>();

/** Connects at the first call, and again after the runtime restarts. */
export async function openChannel(endpoint: string, usualDeadlineMs: number, reach?: Reach): Promise<Channel> {
  const socket = socketPathOf(endpoint);
  const address = (await reach?.(socket)) ?? socket;
  const [{ default: grpc }, { default: protobuf }] = await Promise.all([
    import('@grpc/grpc-js'),
    import('protobufjs/light.js'),
  ]);
  const client = new grpc.Client(`unix:${address}`, grpc.credentials.createInsecure(), {
    'grpc.default_authority': 'localhost',
    'grpc.enable_http_proxy': 0,
    'grpc.enable_channelz': 0,
    'grpc.enable_retries': 0,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.max_receive_message_length': MOST_ANSWER_BYTES,
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.max_reconnect_backoff_ms': 1000,
  });
  const closing = new AbortController();

  return {
    call: (method, request, callerSignal, deadlineMs = usualDeadlineMs) =>
      withLinkedSignal([callerSignal, closing.signal], async (signal) => {
        signal.throwIfAborted();
        const root = roots.get(method) ?? protobuf.Root.fromJSON({ nested: method.messages });
        roots.set(method, root);
        const metadata = grpc.Metadata.fromHttp2Headers(method.headers ?? {});
        try {
          return await callUnary({ client, root, method, metadata, deadlineMs }, request, signal);
        } catch (error) {
          signal.throwIfAborted();
          const cause = causeOf(error as ServiceError, deadlineMs);
          const message = `${method.name} failed on the container runtime at ${socket}: ${cause}`;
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

interface Call {
  client: Client;
  root: Root;
  method: Method;
  metadata: Metadata;
  deadlineMs: number;
}

function callUnary(
  { client, root, method, metadata, deadlineMs }: Call,
  request: object,
  signal: AbortSignal,
): Promise<unknown> {
  const requestType = root.lookupType(`${method.name}Request`);
  const responseType = root.lookupType(`${method.name}Response`);
  return new Promise((fulfil, reject) => {
    const call = client.makeUnaryRequest(
      `/${method.service.includes('.') ? '' : 'runtime.v1.'}${method.service}/${method.name}`,
      (message: object) => Buffer.from(requestType.encode(message).finish()),
      (bytes) => ({
        ...responseType.toObject(responseType.decode(bytes), { defaults: true, longs: String }),
        ...(method.isSized && { replyBytes: bytes.length }),
      }),
      request,
      metadata,
      { deadline: Date.now() + deadlineMs },
      (error, response) => {
        signal.removeEventListener('abort', cancel);
        if (error) reject(error);
        else fulfil(response);
      },
    );
    const cancel = (): void => {
      call.cancel();
    };
    signal.addEventListener('abort', cancel);
  });
}

function causeOf(error: Partial<ServiceError>, deadlineMs: number): string {
  const code: number | undefined = error.code;
  const details = error.details ?? messageOf(error);
  if (code === DEADLINE_EXCEEDED) return `no answer in ${String(deadlineMs / 1000)}s`;
  if (code === UNIMPLEMENTED) return 'it does not serve CRI v1; its CRI plugin is disabled, or it is too old';
  if (details.includes('EACCES')) return 'permission denied; run as root';
  if (details.includes('ENOENT'))
    return 'there is no such socket; check that it is running, or pass --runtime-endpoint';
  if (details.includes('ECONNREFUSED')) return 'connection refused; check that it is running';
  return details.replace(/\s+/g, ' ').trim();
}
