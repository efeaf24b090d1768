import { formatDuration } from '../../core/duration.ts';
import type { Finding, Limit, Trend } from '../../core/finding.ts';
import { isoTime } from '../../core/time.ts';
import type { Assessment } from '../assess.ts';
import { findClimbs } from './climbs.ts';
import { findDoublings } from './doublings.ts';
import type { Fit } from './fit.ts';
import { plotOf, remember, type History, type Series } from './history.ts';
import { ceilingOf, heldOf, keyOf } from './limits.ts';
import { DAY_MS, HOUR_MS, readingFrom } from './points.ts';

interface Prediction {
  at: number;
  trend: Trend;
  drivenBy?: string;
}

const FURTHEST_MS = 90 * DAY_MS;
/** How far ahead a finding's growth is trusted, in multiples of how long it has lasted. */
const DRIVEN_REACH = 1000;
/** The share of the growth that a finding must hold to be named. */
const DRIVING_SHARE = 0.5;
/** A shorter fit replaces a longer one only if it leaves less than this share of the time. */
const MUCH_SOONER = 0.6;

/** `history` may or may not hold this assessment yet. */
export function withForecasts(assessment: Assessment, history: History): Assessment {
  const now = assessment.snapshot.takenAt;
  const isCurrent = history.series[0]?.used.at(-1)?.[0] === now;
  const { series } = isCurrent ? history : remember(history, assessment);
  const known = new Map(series.map((each) => [each.key, each]));
  const limits = assessment.limits.map((limit) => {
    const own = known.get(keyOf(limit));
    return own ? { ...limit, ...forecastOf(limit, own, assessment), history: plotOf(own) } : limit;
  });
  const soonestFirst = limits
    .flatMap((limit) => (limit.exhaustedAt === undefined ? [] : { limit, leftMs: Date.parse(limit.exhaustedAt) - now }))
    .sort((a, b) => a.leftMs - b.leftMs);
  const findings = assessment.findings.map((finding) => {
    const driven = soonestFirst.find(({ limit }) => limit.drivenBy === finding.id);
    if (!driven || finding.outlook !== undefined) return finding;
    const evicts = ceilingOf(driven.limit, assessment.snapshot) < driven.limit.limit;
    return { ...finding, outlook: describeOutlook(driven.limit.name, evicts, driven.leftMs) };
  });
  return { ...assessment, limits, findings };
}

/** For a scan, which has no history: a schedule dates a limit all the same, and so names its driver. */
export function withScheduledDrivers(assessment: Assessment): Assessment {
  const limits = assessment.limits.map((limit) =>
    limit.exhaustedAt === undefined || limit.trend
      ? limit
      : { ...limit, drivenBy: scheduledDriver(limit, assessment)?.id },
  );
  return { ...assessment, limits };
}

function forecastOf(limit: Limit, series: Series, assessment: Assessment): Partial<Limit> {
  // A date from a schedule wins: it knows when the next runs are due, and needs no history.
  if (limit.exhaustedAt !== undefined) return { drivenBy: scheduledDriver(limit, assessment)?.id };
  const prediction = predict({ ...series, used: series.lasting ?? series.used }, ceilingOf(limit, assessment.snapshot));
  if (!prediction) return {};
  const { at, trend, drivenBy } = prediction;
  return { exhaustedAt: isoTime(Math.round(at / 1000) * 1000), trend, drivenBy };
}

/** The largest of the leaks that a schedule still adds to. */
function scheduledDriver(limit: Limit, { findings, snapshot }: Assessment): Finding | undefined {
  return findings
    .filter(({ growsBySchedule }) => growsBySchedule)
    .filter(({ subject }) => limit.namespace === undefined || subject.namespace === limit.namespace)
    .sort((a, b) => heldOf(b, limit, snapshot) - heldOf(a, limit, snapshot))[0];
}

/** To its largest unit alone, so that the words seldom change. */
function describeOutlook(name: string, evicts: boolean, leftMs: number): string {
  const what = evicts ? `the kubelet's eviction threshold for ${name}` : `the limit on ${name}`;
  if (leftMs <= 0) return `${what} has been reached`;
  const [roughly = ''] = formatDuration(Math.max(60_000, leftMs)).split(' ');
  return `at this rate, ${what} is reached in about ${roughly}`;
}

/** When the series reaches the ceiling, as of its last reading. Undefined if nothing says that it will. */
function predict(series: Series, ceiling: number): Prediction | undefined {
  const { used, raisedAt } = series;
  const now = used.at(-1)?.[0] ?? 0;
  const credible = (fit: Fit | undefined): Prediction[] => {
    // A limit that keeps being raised, as by a cluster autoscaler, moves away as it is neared.
    if (!fit || raisedAt.filter((time) => time > fit.since).length > 1) return [];
    const drivenBy = driverOf(series, fit);
    const leftMs = fit.reachesAt - now;
    // A leak that was cleaned up once and is growing again has not been fixed. Twice is a routine.
    const isTrusted =
      drivenBy === undefined
        ? fit.standsAlone && fit.falls === 0
        : fit.falls <= 1 && leftMs <= DRIVEN_REACH * (now - fit.since);
    return isTrusted && leftMs <= FURTHEST_MS ? [{ at: Math.max(now, fit.reachesAt), trend: fit.trend, drivenBy }] : [];
  };

  let [best] = credible(findDoublings(used, ceiling));
  if (!best) {
    const climbs = findClimbs(used, ceiling).flatMap(credible);
    best = climbs.find(({ trend }) => trend.shape === 'multiplying');
    for (const each of climbs) if (!best || each.at - now < MUCH_SOONER * (best.at - now)) best = each;
  }
  const reachedAt = used[used.findLastIndex(([, amount]) => amount < ceiling) + 1]?.[0];
  return best && { ...best, at: reachedAt ?? best.at };
}

/** A finding that is large but does not grow drives nothing, and neither does one that grows but is small. */
function driverOf({ used, holders }: Series, { trend, since, rise }: Fit): string | undefined {
  const [now = 0, total = 0] = used.at(-1) ?? [];
  const drivers = holders.flatMap(({ id, held }) => {
    const amount = held.at(-1)?.[1] ?? 0;
    // The finding may be younger than the growth.
    const [from, before] = held.findLast(([time]) => time <= since) ?? held[0] ?? [now, amount];
    const start = Math.max(from, since);
    const due =
      trend.shape === 'linear'
        ? (trend.perHour * (now - start)) / HOUR_MS
        : total - (readingFrom(used, from)?.[1] ?? total);
    const grown = amount - before;
    return grown > 0 && grown >= DRIVING_SHARE * due && amount >= DRIVING_SHARE * rise ? { id, grown } : [];
  });
  return drivers.sort((a, b) => b.grown - a.grown)[0]?.id;
}
