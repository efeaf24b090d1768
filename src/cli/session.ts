import { messageOf } from '../model/errors.ts';
import { Host, type HostOptions } from '../platform/host.ts';
import { createProgress } from '../report/progress.ts';
import { watchInterrupts } from './interrupt.ts';

/** What every command that looks at something live runs inside. */
export interface Session {
  host: Host;
  now: () => number;
  /** Start nothing new. */
  stop: AbortSignal;
  /** Give up on the current step. */
  signal: AbortSignal;
  progress: (text: string) => void;
  /** What the reader must know about how the run went. */
  notes: () => string[];
}

export async function inSession<Result>(
  flags: HostOptions & { timeout?: number },
  use: (session: Session) => Promise<Result>,
): Promise<Result> {
  const host = new Host(flags);
  const interrupt = watchInterrupts(flags.timeout);
  const { stop, abandon } = interrupt;
  const progress = createProgress(process.stderr, process.env);
  try {
    return await use({
      host,
      now: Date.now,
      stop,
      signal: abandon,
      progress: (text) => {
        progress.update(text);
      },
      notes: () => (stop.aborted ? [`Stopped early: ${messageOf(stop.reason)}.`] : []),
    });
  } finally {
    progress.stop();
    await host.close();
    interrupt.close();
  }
}
