import { isAtLeast, type Severity } from '../model/finding.ts';
import type { Report } from '../model/report.ts';

/** Also node-problem-detector's plugin contract. */
export const EXIT = { clean: 0, found: 1, unknown: 2 } as const;

export function exitStatusOf({ findings, actions, coverage }: Report, failOn: Severity): number {
  if (findings.some(({ severity }) => isAtLeast(severity, failOn))) return EXIT.found;
  const lastOutcomes = new Map(actions.map(({ action, target, outcome }) => [`${action} ${target}`, outcome]));
  if ([...lastOutcomes.values()].includes('failed')) return EXIT.found;
  return coverage.rules.some(({ status }) => status === 'blind') ? EXIT.unknown : EXIT.clean;
}
