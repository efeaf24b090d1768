// What choosing rules and choosing lint checks have in common: settings, ids and label selectors.
import { InputError } from '../core/errors.ts';
import { DEFAULT_SETTINGS, type Settings } from '../core/settings.ts';
import { nearest } from './nearest.ts';
import type { LookingFlags } from './options.ts';

type Labels = Record<string, string>;

const KEY = String.raw`[\w][\w./-]*`;
const VALUE = String.raw`[\w.-]*`;
const EXISTS = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALS = new RegExp(String.raw`^(${KEY})\s*(==|=|!=)\s*(${VALUE})$`);
const IN_SET = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(([\w.,\s-]*)\)$`);

export function enabled<Item extends { id: string }>(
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

export function requireFindingIds({ finding }: LookingFlags, command: string): void {
  const badId = finding?.find((id) => !/^[0-9a-f]{10}$/.test(id));
  if (badId !== undefined)
    throw new InputError(`${badId} is not a finding's id, which is ten hex digits, as bilge ${command} prints it`);
}

export function named<Item extends { id: string }>(noun: string, all: readonly Item[], id: string): Item {
  const item = all.find((candidate) => candidate.id === id);
  if (item) return item;
  const ids = all.map((known) => known.id);
  const meant = nearest(id, ids);
  const advice = meant === undefined ? `the ${noun}s are ${ids.join(', ')}` : `did you mean ${meant}?`;
  throw new InputError(`there is no ${noun} named ${id}; ${advice}`);
}

export async function settingsOf({ config, minAge, failOn, caller }: LookingFlags): Promise<Settings> {
  if (caller) return caller.order.settings;
  const base = config === undefined ? DEFAULT_SETTINGS : await loadSettings(config);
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

/** One file may name both rules and checks. Without a file, a command loads only its own. */
async function loadSettings(path: string): Promise<Settings> {
  const [{ loadConfig }, { rules }, { checks }] = await Promise.all([
    import('./config/load.ts'),
    import('../leaks/index.ts'),
    import('../lint/checks/index.ts'),
  ]);
  return loadConfig(path, [...rules, ...checks]);
}

/** kubectl's label selectors: `app=web,tier!=db,env in (a,b),!canary`. */
export function parseSelector(selector: string): (labels: Labels) => boolean {
  // An empty selector is most often an unset shell variable, and would select everything.
  const requirements = selector.split(/,(?![^()]*\))/).map((text) => parseRequirement(text.trim(), selector));
  return (labels) => requirements.every((holds) => holds(labels));
}

function parseRequirement(text: string, selector: string): (labels: Labels) => boolean {
  const [, negated, name] = EXISTS.exec(text) ?? [];
  if (name !== undefined) return (labels) => Object.hasOwn(labels, name) !== (negated === '!');

  const [, key, operator, list] = EQUALS.exec(text) ?? IN_SET.exec(text) ?? [];
  if (key === undefined || list === undefined) {
    throw new InputError(`"${selector}" is not a label selector; write it like app=web,tier!=db`);
  }
  const values: (string | undefined)[] = list.split(',').map((value) => value.trim());
  return (labels) => values.includes(labels[key]) !== (operator === '!=' || operator === 'notin');
}
