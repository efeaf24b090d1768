// An answer that may be silent for an hour. HTTP/2's PING shows that the server is still there, at the cost of no request.
// TCP's keep-alive would not do: the kernel answers it for a process that is frozen.
import { connect, type IncomingHttpHeaders, type OutgoingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { broken, silent } from './failures.ts';

interface PingedResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: AsyncIterable<Buffer>;
  isPinged: boolean;
}

/** One GET on a socket that has agreed on HTTP/2, and that ends with it. An answer to a ping breaks the silence. */
export async function getPinged(
  socket: Duplex,
  headers: OutgoingHttpHeaders,
  { where, silenceMs }: { where: string; silenceMs: number },
  signal: AbortSignal,
): Promise<PingedResponse> {
  // It is the request's own headers that name the server.
  const session = connect('https://localhost', { createConnection: () => socket });
  // The stream gets the error too.
  const stream = session.on('error', () => undefined).request(headers, { signal });
  const silence = setTimeout(() => stream.destroy(silent(where, silenceMs, true)), silenceMs);
  const onHeard = (): void => void silence.refresh();
  const cutOff = (): Error => Object.assign(new Error('it was closed'), { code: 'ECONNRESET' });
  let pinging: NodeJS.Timeout | undefined;

  async function* body(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of stream) {
        onHeard();
        yield chunk as Buffer;
      }
      // When its connection closes, Node ends a stream as if it were whole.
      if (stream.rstCode) throw cutOff();
    } catch (error) {
      throw broken(where, error);
    }
  }

  return new Promise((resolve, reject) => {
    stream.on('error', (error) => reject(broken(where, error)));
    stream.on('close', () => {
      reject(broken(where, cutOff()));
      clearTimeout(silence);
      clearInterval(pinging);
      session.destroy();
      socket.destroy();
    });
    stream.on('response', (answer) => {
      onHeard();
      // The API server sends neither header. A proxy that does answers pings itself, whatever has become of the server.
      const isPinged = answer.server === undefined && answer.via === undefined;
      const ping = (): boolean => !session.destroyed && session.ping((error) => error ?? onHeard());
      if (isPinged) pinging = setInterval(ping, silenceMs / 2);
      resolve({ status: Number(answer[':status']), headers: answer, body: body(), isPinged });
    });
  });
}
