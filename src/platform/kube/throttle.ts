import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../core/duration.ts';
import type { OnProgress } from '../../core/progress.ts';

const USUAL_PAUSE_MS = 1000;
const SHORTEST_PAUSE_MS = 100;
/** How long a run may be held up with no step getting through. */
const MOST_HELD_UP_MS = 120_000;
const MOST_SLOWDOWN = 32;
const SLOWDOWN_HALF_LIFE_MS = 10_000;

/** A change was not made, since the run has been paused. What it rested on must be checked again before another try. */
export class Throttled extends Error {}

/**
 * What the requests of one run share in place of their own retries after a 429. They pause together: a read waits, and
 * a write throws `Throttled`.
 */
export class Throttle {
  pauses = 0;
  #resumeAt = 0;
  #heldUpMs = 0;
  #slowdown = 1;
  readonly #announce: OnProgress;

  constructor(announce: OnProgress) {
    this.#announce = announce;
  }

  get isPaused(): boolean {
    return performance.now() < this.#resumeAt;
  }

  /** What the gap between two steps is multiplied by. */
  get slowdown(): number {
    const calmMs = Math.max(0, performance.now() - this.#resumeAt);
    return Math.max(1, this.#slowdown * 0.5 ** (calmMs / SLOWDOWN_HALF_LIFE_MS));
  }

  pause(askedMs = USUAL_PAUSE_MS): void {
    const now = performance.now();
    const pauseMs = Math.max(askedMs, SHORTEST_PAUSE_MS);
    // Requests that were in flight together are turned away together, and count once.
    if (!this.isPaused) {
      this.pauses++;
      this.#slowdown = Math.min(2 * this.slowdown, MOST_SLOWDOWN);
      this.#announce(`Waiting ${formatDuration(pauseMs)}: the API server has too many requests`, {
        until: now + pauseMs,
      });
    }
    this.#heldUpMs += Math.max(0, now + pauseMs - Math.max(now, this.#resumeAt));
    this.#resumeAt = Math.max(this.#resumeAt, now + pauseMs);
  }

  /** Gives a function that throws `Throttled` if a pause has begun since this call, even one that is over. */
  checkpoint(): () => void {
    const { pauses } = this;
    return () => {
      if (this.pauses !== pauses) throw new Throttled();
    };
  }

  /** A step has got through. */
  passed(): void {
    if (!this.isPaused) this.#heldUpMs = 0;
  }

  /** Waits until requests may be sent. Throws at once if that would hold the run up for too long. */
  async clear(signal?: AbortSignal): Promise<void> {
    while (this.isPaused) {
      if (this.#heldUpMs > MOST_HELD_UP_MS)
        throw new Error(
          `the API server asks for more than ${formatDuration(MOST_HELD_UP_MS)} of waiting (429); try later`,
        );
      await sleep(Math.ceil(this.#resumeAt - performance.now()), undefined, { signal });
    }
  }
}
