import { setTimeout as sleep } from 'node:timers/promises';

/** The cap and the pace of one run's actions. */
export class Budget {
  /** How many steps the cap has turned away. */
  cut = 0;
  #left: number;
  #nextAt = 0;
  readonly #gapMs: number;

  constructor(maxActions: number, actionsPerSecond: number) {
    this.#left = maxActions;
    this.#gapMs = 1000 / actionsPerSecond;
  }

  /** False when the cap has been reached. */
  take(): boolean {
    if (this.#left <= 0) this.cut++;
    else this.#left--;
    return this.cut === 0;
  }

  /** For a step that changed nothing after all. */
  giveBack(): void {
    this.#left++;
  }

  /** Waits for the next step's turn, or until the run is stopped. */
  async pace(stop: AbortSignal): Promise<void> {
    const now = performance.now();
    const turn = Math.max(now, this.#nextAt);
    this.#nextAt = turn + this.#gapMs;
    if (turn > now) await sleep(turn - now, undefined, { signal: stop }).catch(() => undefined);
  }
}
