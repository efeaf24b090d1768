// gRPC's calls with one request, on a Unix socket. A general library costs more to load than a reading's calls do.
import { connect, type ClientHttp2Session, type ClientHttp2Stream, type IncomingHttpHeaders } from 'node:http2';
import { createConnection, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { within } from '../abort.ts';

interface Request {
  path: string;
  headers?: Record<string, string>;
  message: Uint8Array;
  deadlineMs: number;
  /** The answer is any number of messages. End to end they decode as one, in which their repeated fields are joined. */
  isStream?: boolean;
}

export const UNKNOWN = 2;
export const DEADLINE_EXCEEDED = 4;
export const NOT_FOUND = 5;
export const UNIMPLEMENTED = 12;

/** A call that ended with a status other than OK. */
export class GrpcError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message || `it answered with status ${status}`);
    this.status = status;
  }
}

/** The kubelet stops at 16 MiB, which a node full of dead containers passes: just when the list is wanted most. */
const MOST_ANSWER_BYTES = 256 * 1024 * 1024;
const WINDOW_BYTES = 4 * 1024 * 1024;
/** A flag for compression, and the length. */
const PREFIX_BYTES = 5;

/** Connects at the first call, and again after the server restarts. */
export class GrpcClient {
  readonly #address: string;
  readonly #sockets = new Set<Socket>();
  #session?: ClientHttp2Session;

  constructor(address: string) {
    this.#address = address;
  }

  /** Resolves only to a whole answer that came with the status OK. */
  async call({ path, headers, message, deadlineMs, isStream }: Request, signal: AbortSignal): Promise<Buffer> {
    const stream = this.#connected().request({
      ':method': 'POST',
      ':path': path,
      'content-type': 'application/grpc',
      'grpc-timeout': `${Math.ceil(deadlineMs)}m`,
      te: 'trailers',
      ...headers,
    });
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(message.length, 1);
    stream.end(Buffer.concat([prefix, message]));

    const startedAt = performance.now();
    try {
      const answer = await within(answerOn(stream), deadlineMs, signal);
      if (!answer) throw new GrpcError(DEADLINE_EXCEEDED, '');
      const messages = messagesIn(answer);
      if (isStream && messages) return Buffer.concat(messages);
      if (!messages?.[0] || messages.length > 1) throw new Error('the answer is not one whole message');
      return messages[0];
    } catch (error) {
      // The server keeps the deadline too, and may reset the stream just before our timer fires.
      throw performance.now() - startedAt >= deadlineMs ? new GrpcError(DEADLINE_EXCEEDED, '') : error;
    } finally {
      stream.destroy();
    }
  }

  /** A session's own end waits for a peer that may not be reading. */
  close(): void {
    this.#session?.destroy();
    for (const socket of this.#sockets) socket.destroy();
  }

  #connected(): ClientHttp2Session {
    if (this.#session && !this.#session.closed && !this.#session.destroyed) return this.#session;
    const socket = createConnection({ path: this.#address }).unref();
    this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    this.#session = connect('http://localhost', {
      createConnection: () => socket,
      maxSessionMemory: MOST_ANSWER_BYTES / 2 ** 20,
      settings: { initialWindowSize: WINDOW_BYTES },
    });
    // Each of its streams gets the error too.
    return this.#session.on('error', () => undefined);
  }
}

async function answerOn(stream: ClientHttp2Stream): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  // An answer without a message has its status in the headers, and no trailers.
  let last: IncomingHttpHeaders = {};
  await new Promise((resolve, reject) => {
    stream
      .on('response', (headers) => (last = headers))
      .on('trailers', (headers: IncomingHttpHeaders) => (last = headers));
    stream.on('error', reject).on('close', resolve);
    stream.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes <= PREFIX_BYTES + MOST_ANSWER_BYTES) return;
      const size = Buffer.concat(chunks, PREFIX_BYTES).readUInt32BE(1);
      reject(new Error(`received a message larger than max (${size} vs ${MOST_ANSWER_BYTES})`));
    });
  });

  const { 'grpc-status': status, 'grpc-message': message = '' } = last;
  if (status === undefined) throw new Error('the connection ended before the answer did');
  if (status !== '0') throw new GrpcError(Number(status), unescape(String(message)));
  return Buffer.concat(chunks);
}

/** Undefined if one is cut short or compressed. */
function messagesIn(body: Buffer): Buffer[] | undefined {
  const messages: Buffer[] = [];
  for (let at = 0; at < body.length;) {
    const start = at + PREFIX_BYTES;
    if (start > body.length || body[at] !== 0) return undefined;
    at = start + body.readUInt32BE(at + 1);
    if (at > body.length) return undefined;
    messages.push(body.subarray(start, at));
  }
  return messages;
}
