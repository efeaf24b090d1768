import { groupBy } from '../../core/collections.ts';
import { describeObject } from '../../core/object.ts';
import { formatCount, listed } from '../../core/prose.ts';
import type { ReportedFinding } from '../../core/report.ts';

type Victims = Pick<ReportedFinding, 'victims' | 'moreVictims'>;

const MOST_LINES = 5;

export function firstVictims({ victims = [], moreVictims = 0 }: Victims, most: number): Victims {
  return {
    victims: victims.length > 0 ? victims.slice(0, most) : undefined,
    moreVictims: moreVictims + Math.max(0, victims.length - most) || undefined,
  };
}

/** Those that suffer alike share a line: "Pod shop/a and Pod shop/b: waiting to start". */
export function victimLines({ victims = [], moreVictims = 0 }: Victims): string[] {
  const groups = [...groupBy(victims, ({ what }) => what)];
  const rest = groups.slice(MOST_LINES).reduce((sum, [, alike]) => sum + alike.length, moreVictims);
  const lines = groups
    .slice(0, MOST_LINES)
    .map(([what, alike]) => `${listed(alike.map(({ subject }) => describeObject(subject)))}: ${what}`);
  return rest > 0 ? [...lines, `and ${formatCount(rest)} others`] : lines;
}
