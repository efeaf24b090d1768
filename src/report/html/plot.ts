import { h, type ComponentChildren } from 'preact';
import type { Limit } from '../../core/finding.ts';
import type { Report } from '../../core/report.ts';
import { isSignal } from '../../evidence/pressure/threshold.ts';
import { formatOf, shareOf } from '../wording/limits.ts';
import { Gauge } from './parts.ts';
import { clockTime, roughly } from './standing.ts';

type Point = [seconds: number, used: number];

/** In percent of the width. Beside a distant date, the history has a scale of its own, or it would be a sliver. */
const LEAST_PAST = 35;
/** Beside a near one, only so much history is shown: this many times the time that is left, or this many readings. */
const MOST_PAST = { times: 3, readings: 8 };
/** Further right, the label of the present would run into that of the date. */
const LAST_ROOM_FOR_NOW = 70;
const CURVE_STEPS = 16;

/** The history as a line, and the forecast dashed as far as the limit. With neither, a bar. */
export function Plot({ limit, report }: { limit: Limit; report: Report }): ComponentChildren {
  const history = (limit.history ?? []).toSorted(([a], [b]) => a - b);
  const now = Math.max(Date.parse(report.observedAt) / 1000, history.at(-1)?.[0] ?? 0);
  const due = limit.used < limit.limit ? Date.parse(limit.exhaustedAt ?? '') / 1000 : NaN;
  const oldest = due > now ? now - MOST_PAST.times * (due - now) : 0;
  const recent = history.filter(([time], index) => time >= oldest || index >= history.length - MOST_PAST.readings);
  const past = recent.length > 1 ? recent : [];
  const [[start] = [now], last = [now, limit.used] as Point] = [past[0], past.at(-1)];
  const [hasPast, isDated] = [start < now, due > now];
  if (!hasPast && !isDated) return h(Gauge, { share: shareOf(limit) });

  const share = Math.max(LEAST_PAST, (100 * (now - start)) / (due - start));
  const split = isDated ? (hasPast ? share : 0) : 100;
  const ceiling = ceilingOf(limit, report, last, due);
  const top = Math.max(ceiling.amount, limit.used, ...past.map(([, used]) => used), 1);
  const x = (time: number): number =>
    time < now ? (split * (time - start)) / (now - start) : split + ((100 - split) * (time - now)) / (due - now || 1);
  const y = (used: number): number => 100 - (100 * Math.max(0, used)) / top;
  const line = (points: Point[]): string =>
    points.map(([time, used]) => `${x(time).toFixed(1)},${y(used).toFixed(1)}`).join(' ');
  const stroke = (name: string, ...points: Point[]): ComponentChildren =>
    h('polyline', { class: name, points: line(points) });
  const label = (text: string, at: number, anchor: string, name?: string): ComponentChildren =>
    h('text', { x: `${at.toFixed(1)}%`, y: '100%', dy: 15, 'text-anchor': anchor, class: name }, text);

  // Only the inner picture stretches, so the labels and the mark keep their shapes.
  return h(
    'figure',
    null,
    h('figcaption', null, ceiling.words),
    h(
      'svg',
      { class: 'plot' },
      h(
        'svg',
        { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true },
        hasPast && h('polygon', { class: 'area', points: line([[start, 0], ...past, [last[0], 0]]) }),
        stroke('ceiling', [start, ceiling.amount], [isDated ? due : now, ceiling.amount]),
        hasPast && isDated && stroke('now', [now, 0], [now, top]),
        hasPast && stroke('history', ...past),
        isDated && stroke('due', [due, 0], [due, ceiling.amount]),
        isDated && stroke('forecast', ...forecastOf(limit, last, [due, ceiling.amount], now)),
      ),
      isDated && h('circle', { cx: '100%', cy: `${y(ceiling.amount).toFixed(1)}%`, r: 4.5 }),
      hasPast && label(`${roughly((now - start) * 1000)} ago`, 0, 'start'),
      (!isDated || split < LAST_ROOM_FOR_NOW) && label('now', split, hasPast ? 'end' : 'start'),
      isDated && label(clockTime(limit.exhaustedAt ?? '', report), 100, 'end', 'when'),
    ),
  );
}

/** A signal runs out where the kubelet starts to evict, which is short of its capacity. */
function ceilingOf(limit: Limit, report: Report, [from, used]: Point, due: number): { amount: number; words: string } {
  const { name, node, trend } = limit;
  const format = formatOf(limit);
  const whole = { amount: limit.limit, words: `limit ${format(limit.limit)}` };
  if (!isSignal(name)) return whole;
  const { evictsAt } = report.accounts?.find((each) => each.node === node && each.signals?.includes(name)) ?? {};
  if (evictsAt !== undefined) return { amount: evictsAt, words: `evictions at ${format(evictsAt)}` };
  if (!trend || !(due > from)) return whole;
  const hours = (due - from) / 3600;
  const reached = trend.shape === 'linear' ? used + trend.perHour * hours : used * trend.perHour ** hours;
  const amount = Math.round(Math.min(limit.limit, reached));
  return { amount, words: `evictions at about ${format(amount)}` };
}

function forecastOf({ trend }: Limit, [from, used]: Point, [due, ceiling]: Point, now: number): Point[] {
  const isCurved = trend?.shape === 'multiplying' && used > 0 && ceiling > 0;
  const ahead = Array.from({ length: CURVE_STEPS + 1 }, (_, step) => now + ((due - now) * step) / CURVE_STEPS);
  return [from, ...ahead].map((time): Point => {
    const way = (time - from) / (due - from);
    return [time, isCurved ? used * (ceiling / used) ** way : used + (ceiling - used) * way];
  });
}
