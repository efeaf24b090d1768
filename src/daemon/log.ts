import { destination, pino, stdTimeFunctions, type Logger } from 'pino';

export type Log = Pick<Logger, 'debug' | 'info' | 'warn' | 'error'>;

/** One JSON object a line, on stderr. */
export function createLog(level: string): Log {
  const stream = destination({ fd: 2, sync: true });
  // A log that cannot be written must not stop the watch.
  stream.on('error', () => undefined);
  return pino(
    { level, base: undefined, timestamp: stdTimeFunctions.isoTime, formatters: { level: (name) => ({ level: name }) } },
    stream,
  );
}
