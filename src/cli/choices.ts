// Turns the flags and the config file into the settings, the rules and the findings that the operator means.
import { InputError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import { parseSelector } from '../model/selector.ts';
import { DEFAULT_SETTINGS, type Settings } from '../model/settings.ts';
import { rules as allRules } from '../rules/index.ts';
import type { Rule } from '../rules/rule.ts';
import type { LookingFlags } from './flags.ts';

export interface Choices {
  settings: Settings;
  rules: Rule[];
  isSelected: (finding: Finding) => boolean;
}

export async function choose(flags: LookingFlags): Promise<Choices> {
  const settings = await settingsOf(flags);
  const only = flags.rule?.map(ruleNamed);
  const skipped = flags.skipRule?.map(ruleNamed) ?? [];
  const rules = allRules.filter(
    (rule) => (only ? only.includes(rule) : settings.rules[rule.id]?.enabled !== false) && !skipped.includes(rule),
  );
  const hasLabels = flags.selector === undefined ? undefined : parseSelector(flags.selector);
  const badId = flags.finding?.find((id) => !/^[0-9a-f]{10}$/.test(id));
  if (badId !== undefined)
    throw new InputError(`${badId} is not a finding's id, which is ten hex digits, as bilge scan prints it`);

  // A subject whose labels or namespace are unknown is not known to match.
  const isSelected = ({ id, labels, subject }: Finding): boolean =>
    (flags.finding?.includes(id) ?? true) &&
    (flags.namespace === undefined || subject.namespace === flags.namespace) &&
    (!hasLabels || (labels !== undefined && hasLabels(labels)));
  return { settings, rules, isSelected };
}

export function ruleNamed(id: string): Rule {
  const rule = allRules.find((candidate) => candidate.id === id);
  if (!rule)
    throw new InputError(`there is no rule named ${id}; the rules are ${allRules.map((known) => known.id).join(', ')}`);
  return rule;
}

export async function settingsOf({ config, minAge, failOn }: LookingFlags): Promise<Settings> {
  const base =
    config === undefined ? DEFAULT_SETTINGS : await (await import('../config/load.ts')).loadConfig(config, allRules);
  const rules = Object.entries(base.rules).map(
    ([id, own]) => [id, { ...own, minAgeMs: minAge ?? own.minAgeMs }] as const,
  );
  return {
    ...base,
    minAgeMs: minAge ?? base.minAgeMs,
    failOn: failOn ?? base.failOn,
    rules: Object.fromEntries(rules),
  };
}
