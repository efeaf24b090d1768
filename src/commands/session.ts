import { setMaxListeners } from 'node:events';
import { formatDuration } from '../core/duration.ts';
import { messageOf } from '../core/errors.ts';
import type { OnProgress } from '../core/progress.ts';
import { follow } from '../platform/abort.ts';
import { Host, type HostOptions } from '../platform/host.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { createProgress } from '../report/progress.ts';
import { watchInterrupts } from './interrupt.ts';
import type { Caller } from './remote/serve.ts';

const MINUTE_MS = 60_000;
/** More than a slow answer can account for. */
const NOTABLE_SKEW_MS = 2 * MINUTE_MS;

export interface Clock {
  now: () => number;
  notes: () => string[];
}

/** What every command that looks at something live runs inside. */
export interface Session {
  host: Host;
  /** For ages and records. It can jump, so never for a deadline. */
  now: () => number;
  /** Start nothing new. */
  stop: AbortSignal;
  /** Give up on the current step. */
  signal: AbortSignal;
  progress: OnProgress;
  /** What the reader must know about how the run went. */
  notes: () => string[];
}

export async function inSession<Result>(
  flags: HostOptions & { timeout?: number; caller?: Caller; api?: KubeApi },
  use: (session: Session) => Promise<Result>,
): Promise<Result> {
  const host = new Host(flags);
  const interrupt = watchInterrupts(flags.timeout);
  const { caller } = flags;
  const links: (() => void)[] = [];
  function either(own: AbortSignal, callers?: AbortSignal): AbortSignal {
    const linked = new AbortController();
    setMaxListeners(0, linked.signal);
    links.push(follow(own, linked), follow(callers, linked));
    return linked.signal;
  }
  const stop = either(interrupt.stop, caller?.stop);
  const abandon = either(interrupt.abandon, caller?.abandon);
  const progress = createProgress(process.stderr, process.env, { relay: caller?.progress });
  const clock = clockOf(flags.api);
  try {
    return await use({
      host,
      now: clock.now,
      stop,
      signal: abandon,
      progress: progress.update,
      notes: () => [...clock.notes(), ...(stop.aborted ? [`Stopped early: ${messageOf(stop.reason)}.`] : [])],
    });
  } finally {
    progress.stop();
    await host.close();
    interrupt.close();
    for (const unlink of links) unlink();
  }
}

/**
 * The time that ages are counted to: this machine's or the API server's, whichever is earlier. A clock that runs ahead
 * would otherwise put everything past --min-age and every keep duration. Deadlines use `performance.now`.
 */
export function clockOf(api?: Pick<KubeApi, 'serverTime'>): Clock {
  return {
    now: () => Math.min(Date.now(), api?.serverTime?.() ?? Infinity),
    notes() {
      const lead = Date.now() - (api?.serverTime?.() ?? Date.now());
      if (Math.abs(lead) < NOTABLE_SKEW_MS) return [];
      // In whole minutes, so that a daemon's report does not change with every reading.
      return [
        `This machine's clock is ${formatDuration(Math.round(Math.abs(lead) / MINUTE_MS) * MINUTE_MS)} ${lead > 0 ? 'ahead of' : 'behind'} the API server's. Ages go by the earlier one, so leaks that are younger than that may be missing.`,
      ];
    },
  };
}
