import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Limit } from '../../core/finding.ts';
import { describeObject } from '../../core/object.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import type { Report, ReportedFinding } from '../../core/report.ts';
import { isInBytes, isSignal } from '../../evidence/pressure/threshold.ts';

const MOST_SHOWN = 10;
const FULLEST_SHOWN = 3;
export const NEARLY_FULL = 0.9;

export interface WordedLimit {
  name: string;
  /** "18 of 110 (16%)" */
  amounts: string;
  /** "runs out in about 2h" */
  outlook?: string;
  /** "growing by 12 an hour" */
  trend?: string;
  /** All that is known of it, in one line. */
  usage: string;
  /** Of the limit, how much is used: 1 is all. */
  share: number;
  isNearlyFull: boolean;
  isRunningOut: boolean;
}

/** What runs out first, and then the fullest. */
export function rankLimits({ limits, observedAt }: Report): Limit[] {
  const now = Date.parse(observedAt);
  return withoutTwins(limits)
    .map((limit) => ({ limit, left: timeLeft(limit, now), share: shareOf(limit) }))
    .sort((a, b) => a.left - b.left || b.share - a.share)
    .map(({ limit }) => limit);
}

/** However many limits have a date, the fullest keep a few places: one with no trend can still be at the brink. */
export function wordLimits(report: Report): { nearest: WordedLimit[]; further: number } {
  const ranked = rankLimits(report);
  const first = ranked.slice(0, MOST_SHOWN - FULLEST_SHOWN);
  const rest = ranked.slice(first.length);
  const fullest = rest.filter((limit) => shareOf(limit) >= NEARLY_FULL).sort((a, b) => shareOf(b) - shareOf(a));
  const kept = new Set(
    [...new Set([...fullest.slice(0, FULLEST_SHOWN), ...rest.slice(0, MOST_SHOWN)])].slice(0, FULLEST_SHOWN),
  );
  const nearest = [...first, ...rest.filter((limit) => kept.has(limit))].map((limit) => wordLimit(limit, report));
  return { nearest, further: ranked.length - nearest.length };
}

export function wordLimit(limit: Limit, report: Report): WordedLimit {
  const left = timeLeft(limit, Date.parse(report.observedAt));
  const share = shareOf(limit);
  const format = formatOf(limit);
  const amounts = `${format(limit.used)} of ${format(limit.limit)} (${Math.floor(share * 100)}%${isSignal(limit.name) ? ' used' : ''})`;
  const outlook = outlookOf(limit, left);
  const trend = trendOf(limit);
  const driver = driverOf(limit, report);
  const holder = limit.topHolder && (left < Infinity || share >= NEARLY_FULL) ? `top holder ${limit.topHolder}` : '';
  const cause = driver ? `driven by ${driver.rule} ${describeObject(driver.subject)}` : holder;
  return {
    name: nameOf(limit),
    amounts,
    outlook,
    trend,
    usage: [[amounts, outlook].filter(Boolean).join(', '), trend, cause, limit.detail].filter(Boolean).join('; '),
    share,
    isNearlyFull: share >= NEARLY_FULL,
    isRunningOut: left < Infinity,
  };
}

export function driverOf({ drivenBy, node }: Limit, { findings }: Report): ReportedFinding | undefined {
  if (drivenBy === undefined) return undefined;
  return findings.find((each) => each.id === drivenBy && (node === undefined || (each.node ?? node) === node));
}

export function describeFurther(further: number): string {
  return `and ${counted(further, 'limit')} further off`;
}

/** A report's limit has only its name, which ends in its resource, as in `quota/team-a/requests.memory`. */
export function isLimitInBytes({ name }: Limit): boolean {
  return isSignal(name) ? isInBytes(name) : /(memory|storage|bytes)$/i.test(name);
}

/** A quota's CPU is in millicores. */
export function isLimitOfCpu({ name }: Limit): boolean {
  return /[/.]cpu$/.test(name);
}

/** Signals that measure one filesystem take one line. */
function withoutTwins(limits: Limit[]): Limit[] {
  const groups = groupBy(limits, (each) =>
    isSignal(each.name) ? [each.name.split('.')[1], each.node, each.used, each.limit, each.detail].join('\n') : each,
  );
  return [...groups.values()].flatMap(([first, ...twins]) => {
    if (!first || twins.length === 0) return first ?? [];
    const also = `also ${listed(twins.map(({ name }) => name.replace(/\..*/, '')))}`;
    const detail = [first.detail, also].filter(Boolean).join('; ');
    // A spread would unpack the history, which few are asked for.
    return Object.create(first, { detail: { value: detail } }) as Limit;
  });
}

function nameOf({ name, node, namespace }: Limit): string {
  return `${name}${node === undefined ? '' : ` on ${node}`}${namespace === undefined ? '' : ` in ${namespace}`}`;
}

export function formatOf(limit: Limit): (amount: number) => string {
  return isLimitInBytes(limit) ? formatBytes : isLimitOfCpu(limit) ? formatMillicores : formatAmount;
}

function outlookOf({ used, limit }: Limit, left: number): string | undefined {
  if (used >= limit) return 'has run out';
  if (left <= 0) return 'is due to run out';
  return left === Infinity ? undefined : `runs out in about ${formatDuration(left)}`;
}

function trendOf(limit: Limit): string | undefined {
  if (!limit.trend) return undefined;
  const { shape, perHour } = limit.trend;
  if (shape === 'multiplying')
    return perHour > 1 ? `doubling every ${formatDuration(3_600_000 / Math.log2(perHour))}` : undefined;
  if (perHour <= 0) return undefined;
  const [amount, period] = perHour < 1 ? [perHour * 24, 'a day'] : [perHour, 'an hour'];
  return `growing by ${formatOf(limit)(Number(amount.toPrecision(2)))} ${period}`;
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
