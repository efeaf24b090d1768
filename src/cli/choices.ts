// Turns the flags and the config file into the settings, the rules and the findings that the operator means.
import type { Wishes } from '../fleet/digest.ts';
import type { Check } from '../lint/check.ts';
import { checks as allChecks } from '../lint/checks/index.ts';
import { InputError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import { parseSelector } from '../model/selector.ts';
import { DEFAULT_SETTINGS, type Settings } from '../model/settings.ts';
import { isExcluded } from '../rules/assess.ts';
import { rules as allRules } from '../rules/index.ts';
import type { Rule } from '../rules/rule.ts';
import type { LookingFlags } from './flags.ts';

type Selectable = Pick<Finding, 'id' | 'labels' | 'subject'>;

export interface Choices {
  settings: Settings;
  rules: Rule[];
  isSelected: (finding: Selectable) => boolean;
}

export async function choose(flags: LookingFlags): Promise<Choices> {
  const settings = await settingsOf(flags);
  const rules = enabled('rule', allRules, flags, settings);
  const hasLabels = flags.selector === undefined ? undefined : parseSelector(flags.selector);
  requireFindingIds(flags, 'scan');

  // A subject whose labels or namespace are unknown is not known to match.
  const isSelected = ({ id, labels, subject }: Selectable): boolean =>
    (flags.finding?.includes(id) ?? true) &&
    (flags.namespace === undefined || subject.namespace === flags.namespace) &&
    (!hasLabels || (labels !== undefined && hasLabels(labels)));
  return { settings, rules, isSelected };
}

/** The same choices, for what the agents and the controller have published. */
export function wishesOf(flags: LookingFlags, choices: Choices, context: string | undefined): Wishes {
  const pair = (flag: string, value?: string): string[] => (value === undefined ? [] : [flag, value]);
  const kubectl = [...pair('--kubeconfig', flags.kubeconfig), ...pair('--context', context)];
  const [known, chosen] = [allRules, choices.rules].map((rules) => new Set(rules.map(({ id }) => id)));
  return {
    // A newer agent may have rules that this bilge lacks.
    hasRule: (id) => (known?.has(id) ? chosen?.has(id) === true : flags.rule === undefined),
    isSelected: choices.isSelected,
    isExcluded: (finding) => isExcluded(choices.settings, finding),
    aim: { kubectl, bilge: [...kubectl, ...pair('--config', flags.config)] },
    withPast: flags.output === 'html',
  };
}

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

function enabled<Item extends { id: string }>(
  noun: string,
  all: readonly Item[],
  flags: LookingFlags,
  settings: Settings,
): Item[] {
  const only = flags.rule?.map((id) => named(noun, all, id));
  const skipped = flags.skipRule?.map((id) => named(noun, all, id)) ?? [];
  return all.filter(
    (item) => (only ? only.includes(item) : settings.rules[item.id]?.enabled !== false) && !skipped.includes(item),
  );
}

function requireFindingIds({ finding }: LookingFlags, command: string): void {
  const badId = finding?.find((id) => !/^[0-9a-f]{10}$/.test(id));
  if (badId !== undefined)
    throw new InputError(`${badId} is not a finding's id, which is ten hex digits, as bilge ${command} prints it`);
}

export function named<Item extends { id: string }>(noun: string, all: readonly Item[], id: string): Item {
  const item = all.find((candidate) => candidate.id === id);
  if (!item)
    throw new InputError(
      `there is no ${noun} named ${id}; the ${noun}s are ${all.map((known) => known.id).join(', ')}`,
    );
  return item;
}

export async function settingsOf({ config, minAge, failOn, caller }: LookingFlags): Promise<Settings> {
  if (caller) return caller.order.settings;
  const base =
    config === undefined
      ? DEFAULT_SETTINGS
      : await (await import('../config/load.ts')).loadConfig(config, [...allRules, ...allChecks]);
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
