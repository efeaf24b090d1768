// How near each limit is, as a page tells it: one entry for one thing that can run out.
import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Limit } from '../../core/finding.ts';
import type { Report } from '../../core/report.ts';
import { isSignal } from '../../evidence/pressure/threshold.ts';
import { describeTime } from '../wording/findings.ts';
import { titleOfLimit } from '../wording/limit-names.ts';
import { NEARLY_FULL, rankLimits, shareOf } from '../wording/limits.ts';

export interface Standing {
  limit: Limit;
  /** `short`: a finding says that the node is short of it. `dated`: it is forecast to run out. */
  state: (typeof STATES)[number];
  tone: 'bad' | 'caution' | 'good';
}

const STATES = ['out', 'short', 'dated', 'full', 'healthy'] as const;
const DAY_MS = 86_400_000;

/** The most pressing first. */
export function standingsOf(report: Report): Standing[] {
  const now = Date.parse(report.observedAt);
  const short = new Set(
    report.findings.flatMap(({ subject, node }) => (subject.kind === 'Signal' ? [subject.name, node].join() : [])),
  );
  function standingOf(limit: Limit): Standing {
    const left = limit.exhaustedAt === undefined ? undefined : Date.parse(limit.exhaustedAt) - now;
    const isShort = short.has([limit.name, limit.node].join());
    const isFull = shareOf(limit) >= NEARLY_FULL;
    if (limit.used >= limit.limit) return { limit, state: 'out', tone: 'bad' };
    if (left !== undefined && (left > 0 || !isShort))
      return { limit, state: 'dated', tone: isShort || isFull || left < DAY_MS ? 'bad' : 'caution' };
    if (isShort) return { limit, state: 'short', tone: 'bad' };
    return isFull ? { limit, state: 'full', tone: 'caution' } : { limit, state: 'healthy', tone: 'good' };
  }
  const ranked = rankLimits(report)
    .map(standingOf)
    .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  // Two rules may measure one thing, as the cluster's pod slots and its only node's are.
  return [...groupBy(ranked, ({ limit }) => titleOfLimit(limit)).values()].flatMap(([first, twin]) => {
    if (!first || !twin) return first ?? [];
    const { drivenBy = twin.limit.drivenBy, topHolder = twin.limit.topHolder } = first.limit;
    const { history = twin.limit.history } = first.limit;
    const borrowed = { drivenBy: { value: drivenBy }, topHolder: { value: topHolder }, history: { value: history } };
    return { ...first, limit: Object.create(first.limit, borrowed) as Limit };
  });
}

/** "runs out in about 25m". A signal's date is when the kubelet starts to evict, which is before it has run out. */
export function whenOf({ limit, state }: Standing, { observedAt }: Report): string | undefined {
  if (state === 'healthy') return undefined;
  if (state !== 'dated') return { out: 'has run out', short: 'is short now', full: 'is nearly full' }[state];
  const left = Date.parse(limit.exhaustedAt ?? '') - Date.parse(observedAt);
  if (left <= 0) return isSignal(limit.name) ? 'evictions are due' : 'is due to run out';
  return `${isSignal(limit.name) ? 'evictions start' : 'runs out'} in about ${roughly(left)}`;
}

/** To the minute, once it is that long. */
export function roughly(milliseconds: number): string {
  return formatDuration(Math.max(1000, milliseconds < 60_000 ? milliseconds : milliseconds - (milliseconds % 60_000)));
}

/** "14:05 UTC", with its day unless that is the report's own. */
export function clockTime(time: string, { observedAt }: Pick<Report, 'observedAt'>): string {
  return describeTime(time).replace(describeTime(observedAt).slice(0, '2026-03-01 '.length), '');
}
