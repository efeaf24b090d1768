import { messageOf } from '../model/errors.ts';
import type { Report } from '../model/report.ts';

export interface FeedState {
  /** The last reading that reached the cluster. */
  report?: Report;
  /** Why the latest one did not. */
  problem?: string;
  /** The report was left to age while nobody looked, and a new one is on its way. */
  isCatchingUp: boolean;
  intervalMs: number;
}

const LEAST_INTERVAL_MS = 10_000;
/** Five minutes at 5,000 nodes, which is as often as their agents renew a heartbeat. */
const MS_FOR_EACH_NODE = 60;
const MS_FOR_EACH_MS_OF_READING = 5;

/** A report that is read again only when somebody asks for it, and no more often than the cluster's size allows. */
export class Feed {
  readonly #read: () => Promise<Report>;
  readonly #now: () => number;
  #report?: Report;
  #problem?: string;
  #reading?: Promise<void>;
  #readAt = -Infinity;
  #intervalMs = LEAST_INTERVAL_MS;
  #wasLate = false;

  constructor(read: () => Promise<Report>, now: () => number = Date.now) {
    this.#read = read;
    this.#now = now;
  }

  /** Answers at once with what there is. `settled` resolves when no reading is under way. */
  look(): FeedState & { settled: Promise<void> } {
    const age = this.#now() - this.#readAt;
    if (!this.#reading && (age >= this.#intervalMs || age < 0)) {
      this.#wasLate = age > 2 * this.#intervalMs;
      this.#reading = this.#refresh().finally(() => (this.#reading = undefined));
    }
    return {
      report: this.#report,
      problem: this.#problem,
      isCatchingUp: this.#reading !== undefined && this.#wasLate,
      intervalMs: this.#intervalMs,
      settled: this.#reading ?? Promise.resolve(),
    };
  }

  async #refresh(): Promise<void> {
    const start = this.#now();
    try {
      this.#report = await this.#read();
      this.#problem = undefined;
      this.#intervalMs = Math.max(
        LEAST_INTERVAL_MS,
        (this.#report.coverage.nodes.total ?? 0) * MS_FOR_EACH_NODE,
        (this.#now() - start) * MS_FOR_EACH_MS_OF_READING,
      );
    } catch (error) {
      this.#problem = messageOf(error);
    }
    this.#readAt = this.#now();
  }
}
