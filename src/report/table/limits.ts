import { groupBy } from '../../model/collections.ts';
import { formatDuration } from '../../model/duration.ts';
import type { Limit } from '../../model/finding.ts';
import { counted, formatCount, listed } from '../../model/prose.ts';
import { formatBytes } from '../../model/quantity.ts';
import type { Report } from '../../model/report.ts';
import { isInBytes, isSignal } from '../../model/threshold.ts';
import { plainText } from '../plain-text.ts';
import type { Layout } from './layout.ts';

const MOST_SHOWN = 10;
const NEARLY_FULL = 0.9;
/** A limit's name ends in its resource, as in `quota/team-a/requests.memory`. */
const IN_BYTES = /(memory|storage|bytes)$/i;

/** The nearest first. */
export function limitLines({ limits, observedAt }: Report, layout: Layout): string[] {
  if (limits.length === 0) return [];
  const now = Date.parse(observedAt);
  const distinct = withoutTwins(limits);
  const shown = distinct
    .toSorted((a, b) => timeLeft(a, now) - timeLeft(b, now) || shareOf(b) - shareOf(a))
    .slice(0, MOST_SHOWN);
  const nameWidth = Math.max(...shown.map((limit) => nameOf(limit).length));
  const hidden = distinct.length - shown.length;
  const body = layout.indented();
  return [
    layout.whole('LIMITS', 'bold'),
    ...shown.flatMap((limit) =>
      body.hanging(
        `${nameOf(limit).padEnd(nameWidth)}  `,
        [usageOf(limit, now), limit.detail].filter(Boolean).join('; '),
        shareOf(limit) >= NEARLY_FULL ? 'red' : undefined,
      ),
    ),
    ...(hidden > 0 ? body.hanging('', `and ${counted(hidden, 'limit')} further off; -o json has all`) : []),
  ];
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
  return plainText(
    `${name}${node === undefined ? '' : ` on ${node}`}${namespace === undefined ? '' : ` in ${namespace}`}`,
  );
}

function usageOf(limit: Limit, now: number): string {
  const isBytes = isSignal(limit.name) ? isInBytes(limit.name) : IN_BYTES.test(limit.name);
  const format = isBytes ? formatBytes : formatAmount;
  const usage = `${format(limit.used)} of ${format(limit.limit)} (${String(Math.floor(shareOf(limit) * 100))}%)`;
  const left = timeLeft(limit, now);
  if (left <= 0) return `${usage}, has run out`;
  return left === Infinity ? usage : `${usage}, runs out in about ${formatDuration(left)}`;
}

function formatAmount(amount: number): string {
  return Number.isInteger(amount) ? formatCount(amount) : String(Number(amount.toFixed(3)));
}

function shareOf({ used, limit }: Limit): number {
  return limit === 0 ? 1 : used / limit;
}

function timeLeft({ used, limit, exhaustedAt }: Limit, now: number): number {
  if (used >= limit) return 0;
  return exhaustedAt === undefined ? Infinity : Date.parse(exhaustedAt) - now;
}
