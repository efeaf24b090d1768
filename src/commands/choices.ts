// Turns the flags and the config file into the settings, the rules and the findings that the operator means.
import type { Finding } from '../core/finding.ts';
import { isInNamespaces } from '../core/namespaces.ts';
import type { Settings } from '../core/settings.ts';
import { isExcluded } from '../engine/assess.ts';
import type { Rule } from '../leaks/define.ts';
import { rules as allRules } from '../leaks/index.ts';
import type { Wishes } from './fleet/digest.ts';
import type { LookingFlags } from './options.ts';
import { enabled, parseSelector, requireFindingIds, settingsOf } from './selection.ts';

type Selectable = Pick<Finding, 'id' | 'labels' | 'subject'>;

export interface Choices {
  settings: Settings;
  rules: Rule[];
  isSelected: (finding: Selectable) => boolean;
}

export async function choose(flags: LookingFlags): Promise<Choices> {
  const settings = await settingsOf(flags);
  const chosen = enabled('rule', allRules, flags, settings);
  const rules = (flags.node ?? flags.caller) ? forOneNode(chosen, flags.rule) : chosen;
  const hasLabels = flags.selector === undefined ? undefined : parseSelector(flags.selector);
  requireFindingIds(flags, 'scan');

  // A subject whose labels or namespace are unknown is not known to match.
  const isSelected = ({ id, labels, subject }: Selectable): boolean =>
    (flags.finding?.includes(id) ?? true) &&
    isInNamespaces(flags.namespace, subject.namespace) &&
    (!hasLabels || (labels !== undefined && hasLabels(labels)));
  return { settings, rules, isSelected };
}

/** With `--node`, a cluster rule runs only if it has a form for one node, and `--rule` names it. */
function forOneNode(rules: Rule[], named: string[] = []): Rule[] {
  return rules.map((rule) =>
    rule.forOneNode && named.includes(rule.id) ? { ...rule, ...rule.forOneNode, scope: 'node' } : rule,
  );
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
