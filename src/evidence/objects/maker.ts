import type { Owner } from '../../core/object.ts';
import { listed } from '../../core/prose.ts';

/**
 * `revision`: each supersedes the last. `generated`: a program chose a name that no one will ask for again. `numbered`:
 * runs or an inventory. `chosen`: somebody named or declared each one.
 */
export type Naming = 'revision' | 'generated' | 'numbered' | 'chosen';

/** The objects of one owner, or of one release, or else those of one field manager whose names are alike. */
export interface Maker {
  namespace?: string;
  owner?: Owner;
  /** What they are the revisions of, where they have no owner. */
  release?: string;
  manager?: string;
  /** Of their names. */
  pattern: string;
  naming: Naming;
  /** Those that all of them share. */
  labels: Record<string, string>;
  count: number;
  oldestAt: number;
  newestAt: number;
  /** Set where this stands for that many small makers of one sort. `owner` and `release` are then one of them. */
  merged?: number;
}

const MOST_LABELS = 5;

export function countOf(makers: readonly Pick<Maker, 'count'>[]): number {
  return makers.reduce((sum, { count }) => sum + count, 0);
}

/** Lines of evidence that lead to whoever makes some objects. */
export function describeMarks({ manager, labels }: Pick<Maker, 'manager' | 'labels'>): string[] {
  const pairs = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  return [
    ...(manager === undefined ? [] : [`written by the field manager ${manager}`]),
    ...(pairs.length > 0 ? [`labelled ${listed(pairs, MOST_LABELS)}`] : []),
  ];
}
