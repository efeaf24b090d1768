import { DEFAULT_MAX_ACTIONS } from '../core/settings.ts';

export interface Allowance {
  maxActions: number;
  actionsPerSecond: number;
  /** What the pace of bulk deletes may rise to, where the cap is above the default. Unset: no faster. */
  bulkPerSecond?: number;
}

/** Half of what Kubernetes allows itself for a write. A server that takes longer is struggling. */
const SLOW_ANSWER_MS = 500;

/** The cap and the pace of one run's actions. */
export class Budget {
  /** How many steps the cap has turned away. */
  cut = 0;
  #taken = 0;
  #bulkPace: number;
  readonly #allowance: Allowance;

  constructor(allowance: Allowance) {
    this.#allowance = allowance;
    this.#bulkPace = allowance.actionsPerSecond;
  }

  get left(): number {
    return this.#allowance.maxActions - this.#taken;
  }

  /** False when the cap has been reached. */
  take(): boolean {
    if (this.left <= 0) this.cut++;
    else this.#taken++;
    return this.cut === 0;
  }

  /** For a step that changed nothing after all. */
  giveBack(): void {
    this.#taken--;
  }

  /** A change that is answered promptly adds one a second to the pace of bulk deletes, and a slow one halves it. */
  answered(tookMs: number): void {
    const { maxActions, actionsPerSecond, bulkPerSecond = actionsPerSecond } = this.#allowance;
    if (maxActions <= DEFAULT_MAX_ACTIONS) return;
    const pace = tookMs < SLOW_ANSWER_MS ? this.#bulkPace + 1 : this.#bulkPace / 2;
    this.#bulkPace = Math.max(actionsPerSecond, Math.min(pace, bulkPerSecond));
  }

  /** The time that a step keeps the next one waiting. */
  gapMs(isBulk: boolean): number {
    return 1000 / (isBulk ? this.#bulkPace : this.#allowance.actionsPerSecond);
  }
}
