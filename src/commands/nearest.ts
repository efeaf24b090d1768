import { distance } from 'fastest-levenshtein';

/** The choice that was probably meant: one a few slips away, or else the only one that holds the word. */
export function nearest(word: string, choices: readonly string[]): string | undefined {
  const fold = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, '');
  const gap = (choice: string): number => distance(fold(word), fold(choice));
  const [closest] = choices.toSorted((a, b) => gap(a) - gap(b));
  if (closest !== undefined && gap(closest) <= Math.max(2, closest.length / 3)) return closest;
  const [holder, rival] = choices.filter((choice) => fold(choice).includes(fold(word)));
  return rival === undefined ? holder : undefined;
}
