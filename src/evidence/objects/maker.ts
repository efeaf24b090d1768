import type { Owner } from '../../core/object.ts';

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

export function countOf(makers: readonly Pick<Maker, 'count'>[]): number {
  return makers.reduce((sum, { count }) => sum + count, 0);
}
