import type { Writable } from 'node:stream';
import yoctoSpinner from 'yocto-spinner';
import { formatDuration } from '../core/duration.ts';
import type { Extent, OnProgress } from '../core/progress.ts';
import { formatCount } from '../core/prose.ts';
import { formatBytes } from '../core/quantity.ts';
import { plainText } from './plain-text.ts';

export interface Progress {
  /** Where there is no spinner, only a long run's updates are written, and few of those. */
  update: OnProgress;
  /** Erases the line, for good: a late update from abandoned work is ignored. */
  stop(): void;
}

interface Options {
  /** Gets each line that a terminal would show, for one that is elsewhere. */
  relay?: (line: string) => void;
  /** Work that ends sooner shows nothing. */
  quietMs?: number;
}

type Stream = Writable & { isTTY?: boolean };

interface Sample {
  at: number;
  done: number;
}

const SHOW_CURSOR = '\x1b[?25h';
const LINE_GAP_MS = 10_000;
const REDRAW_MS = 200;
const QUIET_MS = 1000;
/** The pace is that of the last few seconds, once it has been watched for long enough. */
const PACE_MS = { least: 1000, most: 10_000 };

export function createProgress(stream: Stream, env: NodeJS.ProcessEnv, { relay, quietMs = 0 }: Options = {}): Progress {
  // Its own handlers exit at once, in the middle of a step.
  const spinner = hasSpinner(stream, env) ? yoctoSpinner({ stream, handleSignals: false }) : undefined;
  const write = stream.write.bind(stream);
  const showAt = performance.now() + quietMs;
  /** By unit, since a run's steps take turns with its readings. */
  const samples = new Map<string | undefined, Sample[]>();
  let latest: { text: string; extent: Extent; since: number } | undefined;
  let [nextLineAt, nextDrawAt] = [0, 0];
  let shown: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;

  function draw(): void {
    if (!latest) return;
    const { text, extent, since } = latest;
    const now = performance.now();
    nextDrawAt = now + REDRAW_MS;
    const recent = withSample(samples.get(extent.unit), extent, now);
    samples.set(extent.unit, recent);
    const line = withRemarks(text, countOf(extent), timeOf(extent, recent, now - since, now));
    if (now < showAt || line === shown) return;
    shown = line;
    relay?.(line);
    if (spinner?.isSpinning) spinner.text = plainText(line);
    else if (spinner) {
      spinner.start(plainText(line));
      // A hidden cursor would stay hidden if the process were killed. The spinner hooks `write`, and after text with
      // no newline it stops drawing, so this goes round the hook.
      write(SHOW_CURSOR);
    }
  }

  return {
    update(text, extent = {}) {
      if (isStopped) return;
      const now = performance.now();
      if (!spinner && extent.isLong && now >= nextLineAt) {
        nextLineAt = now + LINE_GAP_MS;
        write(`bilge: ${plainText(withRemarks(text, extent.unit === undefined ? countOf(extent) : undefined))}\n`);
      }
      if (!spinner && !relay) return;
      const last = latest;
      const goesOn = last && last.extent.unit === extent.unit && (extent.done ?? -1) >= (last.extent.done ?? Infinity);
      latest = { text, extent, since: goesOn ? last.since : now };
      // Work that never yields keeps the timer from running.
      if (!goesOn || now >= nextDrawAt) draw();
      timer ??= setInterval(draw, REDRAW_MS).unref();
    },
    stop() {
      isStopped = true;
      clearInterval(timer);
      spinner?.stop();
    },
  };
}

/** For work outside a session, which is mostly over at once. `work` gets nothing where nothing would be shown. */
export async function withProgress<Result>(work: (progress?: OnProgress) => Promise<Result>): Promise<Result> {
  if (!hasSpinner(process.stderr, process.env)) return work();
  const progress = createProgress(process.stderr, process.env, { quietMs: QUIET_MS });
  return work(progress.update).finally(() => progress.stop());
}

/** With CI set, the spinner would print a line for every update. */
function hasSpinner({ isTTY }: Stream, env: NodeJS.ProcessEnv): boolean {
  return isTTY === true && env.TERM !== 'dumb' && env.CI === undefined;
}

/** A count that falls is another piece of work. */
function withSample(earlier: Sample[] = [], { done }: Extent, now: number): Sample[] {
  if (done === undefined) return earlier;
  const kept = done < (earlier.at(-1)?.done ?? 0) ? [] : earlier.filter(({ at }) => now - at <= PACE_MS.most);
  return [...kept, { at: now, done }];
}

function withRemarks(text: string, ...remarks: (string | undefined)[]): string {
  const known = remarks.filter((remark) => remark !== undefined);
  return known.length > 0 ? `${text} (${known.join(', ')})` : text;
}

function countOf({ done, total, unit }: Extent): string | undefined {
  if (done === undefined) return undefined;
  const figures = total === undefined || total < done ? [done] : [done, total];
  if (unit === 'bytes') return figures.map(formatBytes).join(' of ');
  return [figures.map(formatCount).join(' of '), unit].join(' ').trimEnd();
}

/** From the pace, or else the deadline. With neither, only the time that has passed is known. */
function timeOf(extent: Extent, [first]: Sample[], spentMs: number, now: number): string | undefined {
  const { done, total = 0, until = Infinity, isUneven } = extent;
  const inSeconds = (ms: number): string => formatDuration(Math.ceil(ms / 1000) * 1000);
  if (first && done !== undefined && !isUneven && first.done < done && done < total) {
    const leftMs = ((total - done) * (now - first.at)) / (done - first.done);
    if (now - first.at >= PACE_MS.least && now + leftMs < until) return `about ${inSeconds(leftMs)} left`;
  }
  if (until > now && until < Infinity) return `waits at most ${inSeconds(until - now)}`;
  return done !== undefined && spentMs >= 2000 ? `${formatDuration(spentMs)} so far` : undefined;
}
