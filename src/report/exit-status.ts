import { EXIT } from '../model/exit.ts';
import { isAtLeast, type Severity } from '../model/finding.ts';
import type { Report } from '../model/report.ts';
import { ownActions } from './wording/actions.ts';
import { fleetGaps } from './wording/fleet.ts';

export function exitStatusOf(report: Report, failOn: Severity): number {
  const { findings, coverage } = report;
  const actions = ownActions(report);
  if (findings.some(({ severity }) => isAtLeast(severity, failOn))) return EXIT.found;
  const lastOutcomes = new Map(actions.map(({ action, target, outcome }) => [`${action} ${target}`, outcome]));
  if ([...lastOutcomes.values()].includes('failed')) return EXIT.found;
  const isBlind = coverage.rules.some(({ status }) => status === 'blind');
  return isBlind || fleetGaps(report).length > 0 ? EXIT.unknown : EXIT.clean;
}
