import { groupBy } from '../../model/collections.ts';
import { formatDuration } from '../../model/duration.ts';
import type { Limit } from '../../model/finding.ts';
import { counted, formatCount, listed } from '../../model/prose.ts';
import { formatBytes } from '../../model/quantity.ts';
import type { Report } from '../../model/report.ts';
import { isInBytes, isSignal } from '../../model/threshold.ts';

const MOST_SHOWN = 10;
const NEARLY_FULL = 0.9;
/** A limit's name ends in its resource, as in `quota/team-a/requests.memory`. */
const IN_BYTES = /(memory|storage|bytes)$/i;

export interface WordedLimit {
  name: string;
  usage: string;
  /** Of the limit, how much is used: 1 is all. */
  share: number;
  isNearlyFull: boolean;
  isRunningOut: boolean;
}

/** The nearest first. */
export function wordLimits({ limits, observedAt }: Report): { nearest: WordedLimit[]; further: WordedLimit[] } {
  const now = Date.parse(observedAt);
  const worded = withoutTwins(limits)
    .toSorted((a, b) => timeLeft(a, now) - timeLeft(b, now) || shareOf(b) - shareOf(a))
    .map((limit) => ({
      name: nameOf(limit),
      usage: [usageOf(limit, now), limit.detail].filter(Boolean).join('; '),
      share: shareOf(limit),
      isNearlyFull: shareOf(limit) >= NEARLY_FULL,
      isRunningOut: timeLeft(limit, now) < Infinity,
    }));
  return { nearest: worded.slice(0, MOST_SHOWN), further: worded.slice(MOST_SHOWN) };
}

export function describeFurther(further: WordedLimit[]): string {
  return `and ${counted(further.length, 'limit')} further off`;
}

export function isLimitInBytes({ name }: Limit): boolean {
  return isSignal(name) ? isInBytes(name) : IN_BYTES.test(name);
}

/** A quota's CPU is in millicores. */
export function isLimitOfCpu({ name }: Limit): boolean {
  return /[/.]cpu$/.test(name);
}

/** Signals that measure one filesystem take one line. */
function withoutTwins(limits: Limit[]): Limit[] {
  const groups = groupBy(limits, (each) =>
    isSignal(each.name) ? JSON.stringify({ ...each, name: each.name.split('.')[1] }) : each,
  );
  return [...groups.values()].flatMap(([first, ...twins]) => {
    if (!first || twins.length === 0) return first ?? [];
    const also = `also ${listed(twins.map(({ name }) => name.replace(/\..*/, '')))}`;
    return { ...first, detail: [first.detail, also].filter(Boolean).join('; ') };
  });
}

function nameOf({ name, node, namespace }: Limit): string {
  return `${name}${node === undefined ? '' : ` on ${node}`}${namespace === undefined ? '' : ` in ${namespace}`}`;
}

function usageOf(limit: Limit, now: number): string {
  const format = isLimitInBytes(limit) ? formatBytes : isLimitOfCpu(limit) ? formatMillicores : formatAmount;
  const usage = `${format(limit.used)} of ${format(limit.limit)} (${String(Math.floor(shareOf(limit) * 100))}%${isSignal(limit.name) ? ' used' : ''})`;
  const left = timeLeft(limit, now);
  if (left <= 0) return `${usage}, has run out`;
  return left === Infinity ? usage : `${usage}, runs out in about ${formatDuration(left)}`;
}

function formatMillicores(millicores: number): string {
  return `${formatAmount(millicores / 1000)} CPU`;
}

function formatAmount(amount: number): string {
  return Number.isInteger(amount) ? formatCount(amount) : String(Number(amount.toFixed(3)));
}

export function shareOf({ used, limit }: Limit): number {
  return limit === 0 ? 1 : used / limit;
}

function timeLeft({ used, limit, exhaustedAt }: Limit, now: number): number {
  if (used >= limit) return 0;
  return exhaustedAt === undefined ? Infinity : Date.parse(exhaustedAt) - now;
}
