import type { Limit } from '../../core/finding.ts';
import { measures } from '../../evidence/accounts/account.ts';
import { poolOf, type Counted, type KeepCounts, type Reading } from '../../evidence/pressure/pressure.ts';

interface Kept {
  counted?: Counted;
  /** By the monotonic clock. */
  at: number;
  tookMs: number;
  /** It was short or forecast to run out. */
  wasPressing: boolean;
}

const MINUTE_MS = 60_000;
/** The wait before the next count: this many readings at least, and this many times as long as the last count took. */
const PRESSING = { readings: 2, times: 50 };
const CALM = { readings: 30, times: 2000 };
/** A disk with more than this share free is not walked, unless it is forecast to fill. */
const ROOMY = 0.5;
/** Growth over a longer time than this says little of who is at it now. */
const LONGEST_COMPARISON_MS = 6 * 60 * MINUTE_MS;

/** Keeps a node's top holders for a small share of a core: seldom while all is calm, and often where a limit presses. */
export class Counts {
  readonly #intervalMs: number;
  readonly #clock: () => number;
  #kept = new Map<string, Kept>();
  #forecast = new Set<string>();

  constructor(intervalMs: number, clock = () => performance.now()) {
    this.#intervalMs = intervalMs;
    this.#clock = clock;
  }

  /** Takes the limits of each report. */
  see(limits: Limit[]): void {
    this.#forecast = new Set(limits.filter(({ exhaustedAt }) => exhaustedAt).map(({ name }) => name));
  }

  readonly keep: KeepCounts = async ({ all, short, pods }, count) => {
    const pressing = new Set([...short, ...all.filter(({ signal }) => this.#forecast.has(signal))].map(ledgerOf));
    const isWanted = (reading: Reading): boolean =>
      pressing.has(ledgerOf(reading)) ||
      reading.filesystem === undefined ||
      reading.available < ROOMY * reading.capacity;
    const wanted = new Map(all.filter(isWanted).map((reading) => [ledgerOf(reading), reading]));
    this.#kept = new Map([...this.#kept].filter(([key]) => wanted.has(key)));

    const start = this.#clock();
    const due = [...wanted].filter(([key]) => this.#isDue(this.#kept.get(key), pressing.has(key), start));
    const counts = await count(due.map(([, reading]) => reading));
    const at = this.#clock();
    for (const [key, reading] of due) {
      const latest = counts.find(({ ledger }) => measures(reading, ledger));
      const last = this.#kept.get(key)?.counted?.latest;
      const earlier = latest && last && latest.at - last.at <= LONGEST_COMPARISON_MS ? last : undefined;
      const counted = latest && { latest, earlier, pods };
      this.#kept.set(key, { counted, at, tookMs: at - start, wasPressing: pressing.has(key) });
    }
    return [...this.#kept.values()].flatMap(({ counted }) => counted ?? []);
  };

  #isDue(kept: Kept | undefined, isPressing: boolean, now: number): boolean {
    // Who held it while all was calm may not be who has filled it, and the other way round.
    if (kept?.wasPressing !== isPressing) return !kept || isPressing || now - kept.at >= this.#waitMs(kept, PRESSING);
    return now - kept.at >= this.#waitMs(kept, isPressing ? PRESSING : CALM);
  }

  #waitMs({ tookMs }: Kept, { readings, times }: typeof CALM): number {
    return Math.max(readings * this.#intervalMs, times * tookMs);
  }
}

/** The node's memory and its pods' share are in one ledger. */
function ledgerOf(reading: Reading): string {
  return reading.signal === 'allocatableMemory.available' ? 'memory.available' : poolOf(reading);
}
