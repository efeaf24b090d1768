import type { Check } from '../lint/check.ts';
import { checks as allChecks } from '../lint/checks/index.ts';
import { InputError } from '../model/errors.ts';
import { parseSelector } from '../model/selector.ts';
import type { Settings } from '../model/settings.ts';
import type { LookingFlags } from './flags.ts';
import { enabled, requireFindingIds, settingsOf } from './selection.ts';

export interface CheckChoices {
  settings: Settings;
  checks: Check[];
  hasLabels: (labels: Record<string, string>) => boolean;
}

export async function chooseChecks(flags: LookingFlags): Promise<CheckChoices> {
  const settings = await settingsOf(flags);
  const checks = enabled('check', allChecks, flags, settings);
  if (checks.length === 0) throw new InputError('every check is turned off; see --rule, --skip-rule and the config');
  requireFindingIds(flags, 'lint');
  return { settings, checks, hasLabels: flags.selector === undefined ? () => true : parseSelector(flags.selector) };
}
