import { setMaxListeners } from 'node:events';
import { messageOf } from '../model/errors.ts';
import { Host, type HostOptions } from '../platform/host.ts';
import type { Caller } from '../remote/serve.ts';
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
  flags: HostOptions & { timeout?: number; caller?: Caller },
  use: (session: Session) => Promise<Result>,
): Promise<Result> {
  const host = new Host(flags);
  const interrupt = watchInterrupts(flags.timeout);
  const { caller } = flags;
  const stop = either(interrupt.stop, caller?.stop);
  const abandon = either(interrupt.abandon, caller?.abandon);
  const progress = createProgress(process.stderr, process.env);
  try {
    return await use({
      host,
      now: Date.now,
      stop,
      signal: abandon,
      progress: (text) => {
        progress.update(text);
        caller?.progress(text);
      },
      notes: () => (stop.aborted ? [`Stopped early: ${messageOf(stop.reason)}.`] : []),
    });
  } finally {
    progress.stop();
    await host.close();
    interrupt.close();
  }
}

function either(own: AbortSignal, other?: AbortSignal): AbortSignal {
  if (!other) return own;
  const signal = AbortSignal.any([own, other]);
  setMaxListeners(0, signal);
  return signal;
}
