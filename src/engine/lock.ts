// One run at a time changes a node. Two that each chose from their own reading would each evict, or pop one stack twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../core/duration.ts';
import { messageOf } from '../core/errors.ts';
import type { Intent } from '../core/outcome.ts';
import { runsInPod } from '../platform/this-process.ts';
import { actionOf } from './actions.ts';
import type { LockFile } from './lock/file.ts';
import type { Round } from './plan.ts';

const LOCK_PATH = '/run/bilge/lock';
const BEAT_MS = 500;
const SILENT_MS = 10_000;
const POLL_MS = 100;
const TAKEN_OVER = 'another run took over the node while this one stood still';

export interface LockOptions {
  /** This run, as another is told of it. */
  name: string;
  /** How long to wait for another run. */
  waitMs: number;
  /** When the reading that the plan rests on began, by `performance.now`. */
  readAt: number;
  onWait: (holder: string) => void;
  path?: string;
}

/** A plan's own steps are all for this node, an eviction too. An undo's may be for the cluster. */
export function changesNode(round: Round, isPermitted: (step: Pick<Intent, 'risk' | 'action'>) => boolean): boolean {
  if ('steps' in round && round.undoes === undefined) return round.steps.some(isPermitted);
  const steps = 'steps' in round ? round.steps : round.intents;
  return steps.some((step) => isPermitted(step) && actionOf(step).changes === 'node');
}

export class NodeLock {
  readonly notes: string[] = [];
  readonly #options: LockOptions;
  readonly #denied = new AbortController();
  #isAsked = false;
  #held?: { file: LockFile; beating: NodeJS.Timeout };

  constructor(options: LockOptions) {
    this.#options = options;
  }

  /** Aborts when the lock cannot be had, or has been lost. */
  get denied(): AbortSignal {
    return this.#denied.signal;
  }

  /** Only the first call does anything. True if the plan must be made again, for another run has acted since it was. */
  async take(stop: AbortSignal): Promise<boolean> {
    if (this.#isAsked) return false;
    this.#isAsked = true;
    try {
      return await this.#contend(stop);
    } catch (error) {
      this.#denied.abort(new Error(`the lock that keeps two runs on a node apart cannot be had: ${messageOf(error)}`));
      return false;
    }
  }

  /** Asked last before each change: a run that was stopped may wake to find that another has had the node. */
  whyLost(): string | undefined {
    if (!this.#held || this.#held.file.isCurrent()) return undefined;
    this.#denied.abort(new Error(TAKEN_OVER));
    return TAKEN_OVER;
  }

  release(): void {
    clearInterval(this.#held?.beating);
    this.#held?.file.beat();
    this.#held?.file.close();
    this.#held = undefined;
  }

  async #contend(stop: AbortSignal): Promise<boolean> {
    const { waitMs, readAt, onWait, path = `${runsInPod() ? '/proc/1/root' : ''}${LOCK_PATH}` } = this.#options;
    const { LockFile, sinceBoot } = await import('./lock/file.ts');
    const startedAt = performance.now();
    let holder: string | undefined;
    let silentSince: number | undefined;

    while (!stop.aborted) {
      const file = new LockFile(path);
      const now = performance.now();
      const quietMs = sinceBoot() - (file.lastBeat() ?? -Infinity);
      try {
        if (file.tryLock() && file.isCurrent()) {
          this.#hold(file);
          if (holder !== undefined) this.notes.push(`It waited for ${holder}, and then read the node again.`);
          // A holder that was killed may have gone on for a beat or two after its last.
          return holder !== undefined || now - quietMs + 2 * BEAT_MS >= readAt;
        }
        const isFirst = holder === undefined;
        holder = file.holder() ?? 'another run of bilge';
        // One that has only just taken it has not given its first sign yet.
        silentSince = quietMs >= SILENT_MS ? (silentSince ?? now) : undefined;
        const silentMs = now - (silentSince ?? now);
        if (silentMs >= 2 * BEAT_MS) file.remove();
        if (!file.isCurrent()) {
          this.notes.push(`It took the node over from ${holder}, which had stood still, and now does nothing more.`);
          silentSince = undefined;
        } else if (now - startedAt >= waitMs && (silentSince === undefined || silentMs >= 2 * BEAT_MS)) {
          const waited = waitMs > 0 ? ` after ${formatDuration(waitMs)}; wait for it, or end it` : '';
          this.#denied.abort(new Error(`${holder} is still acting on this node${waited}`));
          return false;
        } else if (isFirst && waitMs > 0) onWait(holder);
      } finally {
        if (this.#held?.file !== file) file.close();
      }
      await sleep(POLL_MS);
    }
    if (holder !== undefined) this.notes.push(`It was waiting for ${holder}, which is acting on this node.`);
    return false;
  }

  #hold(file: LockFile): void {
    file.sign(`${this.#options.name} (PID ${process.pid})`);
    file.beat();
    const beating = setInterval(() => {
      if (this.whyLost() === undefined) file.beat();
    }, BEAT_MS);
    this.#held = { file, beating: beating.unref() };
  }
}
