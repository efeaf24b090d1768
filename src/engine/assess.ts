import { createHash } from 'node:crypto';
import type { Account } from '../core/account.ts';
import { SEVERITIES, type Finding, type Leak, type Limit, type Spared, type Subject } from '../core/finding.ts';
import { whyMayBeKept } from '../core/keep.ts';
import type { RuleCoverage, SourceStatus } from '../core/report.ts';
import type { Exclusion, Settings } from '../core/settings.ts';
import type { Step } from '../core/step.ts';
import { hasPart, type Snapshot } from '../evidence/snapshot.ts';
import type { Source } from '../evidence/source.ts';
import type { Rule, RuleInput, RuleResult } from '../leaks/define.ts';
import { withLinks } from './links.ts';

/** What the rules make of one snapshot. */
export interface Assessment {
  snapshot: Snapshot;
  /** The most severe first, each after its causes. */
  findings: Finding[];
  /** Those that the config puts out of sight, and so out of reach. */
  excluded: Finding[];
  /** What is in neither list. It takes a second judging, which only a report has use for. */
  countSetAside?: () => SetAside;
  limits: Limit[];
  accounts?: Account[];
  spared: Spared[];
  rules: RuleCoverage[];
}

export interface SetAside {
  /** Findings that the command line did not choose. */
  filtered: number;
  /** What would be findings with no minimum age. */
  young: number;
  /** What would be findings, had the rule itself not left out what the config excludes. */
  excluded: number;
}

/** `isSelected` is the command line's choice of findings. */
export function assess(
  snapshot: Snapshot,
  rules: readonly Rule[],
  settings: Settings,
  isSelected: (finding: Finding) => boolean = () => true,
): Assessment {
  const coverage = rules.map((rule) => coverageOf(rule, snapshot));
  const running = rules.filter((_, index) => coverage[index]?.status === 'ran');
  const results = running.map((rule) => judge(rule, snapshot, settings));
  const all = withoutEchoes(results);
  const selected = all.filter(isSelected).sort(bySeverity);

  function countSetAside(): SetAside {
    const known = new Set(all.map(({ id }) => id));
    const foundOnly = (change: Partial<Input>, mayDiffer: (result: Judged) => boolean): Finding[] =>
      withoutEchoes(
        results.map((result) => (mayDiffer(result) ? judge(result.rule, snapshot, settings, change) : result)),
      ).filter((finding) => !known.has(finding.id) && isSelected(finding));
    const young = foundOnly({ minAgeMs: 0 }, ({ minAgeMs }) => minAgeMs > 0);
    return {
      filtered: all.filter((finding) => !isSelected(finding) && !isExcluded(settings, finding)).length,
      young: young.filter((finding) => !isExcluded(settings, finding)).length,
      excluded: foundOnly({ isExcluded: () => false }, ({ hasExcluded }) => hasExcluded).length,
    };
  }

  return {
    snapshot,
    findings: withLinks(selected.filter((finding) => !isExcluded(settings, finding))),
    excluded: selected.filter((finding) => isExcluded(settings, finding)),
    countSetAside,
    limits: results.flatMap(({ limits = [] }) => limits),
    accounts: results.flatMap(({ accounts = [] }) => accounts),
    spared: results.flatMap(({ spared = [] }) => spared),
    rules: coverage,
  };
}

type Input = RuleInput<object, string>;

interface Judged extends RuleResult {
  rule: Rule;
  findings: Finding[];
  minAgeMs: number;
  /** The rule left out something that the config excludes. */
  hasExcluded: boolean;
}

function judge(rule: Rule, snapshot: Snapshot, settings: Settings, change?: Partial<Input>): Judged {
  const own = settings.rules[rule.id];
  const defaults = Object.entries(rule.thresholds).map(([name, threshold]) => [name, threshold.default] as const);
  const minAgeMs = own?.minAgeMs ?? settings.minAgeMs;
  let hasExcluded = false;
  const result = rule.judge({
    parts: snapshot.parts,
    origin: snapshot.origin,
    now: snapshot.takenAt,
    minAgeMs,
    thresholds: { ...Object.fromEntries(defaults), ...own?.thresholds },
    isExcluded(subject, node) {
      const isLeftOut = isExcluded(settings, { rule: rule.id, subject, node });
      hasExcluded ||= isLeftOut;
      return isLeftOut;
    },
    ...change,
  });
  const exclusions = [...settings.exclude, ...(own?.exclude ?? [])];
  const findings = result.leaks.map((leak) => ({
    id: idOf(rule.id, leak),
    rule: rule.id,
    ...withDoubtsOnVanishedPods(leak, snapshot.takenAt, (subject) =>
      exclusions.some((exclusion) => matches(exclusion, { subject, node: leak.node }, true)),
    ),
  }));
  return { ...result, rule, findings, minAgeMs, hasExcluded };
}

function withoutEchoes(results: { rule: Rule; findings: Finding[] }[]): Finding[] {
  return results.flatMap(({ rule: { yieldsTo = [] }, findings }) => {
    const ahead = results
      .filter(({ rule }) => yieldsTo.some(({ id }) => id === rule.id))
      .flatMap((result) => result.findings);
    const accounted = new Set(ahead.flatMap(({ mounts = [] }) => mounts));
    const others = findings.some(({ echoes }) => echoes) ? results.filter((other) => other.findings !== findings) : [];
    const driven = new Set(others.flatMap((other) => other.findings).flatMap(({ drives = [] }) => drives));
    return findings
      .filter(({ mounts = [] }) => mounts.length === 0 || mounts.some((path) => !accounted.has(path)))
      .filter(({ echoes = [] }) => echoes.length === 0 || echoes.some((condition) => !driven.has(condition)));
  });
}

function idOf(rule: string, { subject, node }: Leak): string {
  // A UID is unique by itself. A path or a name is so only on its node.
  const identity = subject.uid ?? [node, subject.kind, subject.namespace, subject.path ?? subject.name];
  return createHash('sha256')
    .update(JSON.stringify([rule, identity]))
    .digest('hex')
    .slice(0, 10);
}

function bySeverity(a: Finding, b: Finding): number {
  const label = ({ rule, subject }: Finding): string => `${rule} ${subject.namespace ?? ''} ${subject.name}`;
  return SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity) || (label(a) < label(b) ? -1 : 1);
}

type Excludable = Pick<Finding, 'rule' | 'subject' | 'node'>;

export function isExcluded({ exclude, rules }: Settings, finding: Excludable): boolean {
  return [...exclude, ...(rules[finding.rule]?.exclude ?? [])].some((exclusion) => matches(exclusion, finding));
}

function matches(
  exclusion: Exclusion,
  { subject, node }: { subject: Partial<Finding['subject']>; node?: string },
  ifUnknown = false,
): boolean {
  const values = { kind: subject.kind, namespace: subject.namespace, name: subject.name, node };
  return (['kind', 'namespace', 'name', 'node'] as const).every((field) => {
    const [pattern, value] = [exclusion[field], values[field]];
    if (pattern === undefined) return true;
    if (value === undefined) return ifUnknown;
    const expression = pattern
      .split('*')
      .map((piece) => piece.replace(/[^\w]/g, '\\$&'))
      .join('.*');
    return new RegExp(`^${expression}$`, field === 'kind' ? 'is' : 's').test(value);
  });
}

/** Whether a rule can run on a snapshot, and what it would go without. */
function coverageOf(rule: Rule, snapshot: Snapshot): RuleCoverage {
  const { id } = rule;
  const namesOf = (sources: readonly Source[] = []): string[] => sources.map(({ name }) => name);
  const [needs, wants, mayBeDenied] = [namesOf(rule.needs), namesOf(rule.wants), namesOf(rule.mayBeDenied)];
  const statusOf = (name: string): SourceStatus | undefined => snapshot.sources.find((source) => source.name === name);
  const isUnread = (name: string): boolean => !hasPart(snapshot, name) && statusOf(name)?.status !== 'absent';
  // An earlier release gave a failure no code.
  const isFault = (name: string): boolean => {
    const { status, code = status === 'failed' ? 'error' : undefined } = statusOf(name) ?? {};
    return code === 'error';
  };

  const missing = needs.filter((name) => !hasPart(snapshot, name));
  if (missing.length > 0) {
    const unread = missing.filter(isUnread);
    if (unread.length === 0) return { id, status: 'idle', lacks: missing };
    const isDenied = unread.every((name) => mayBeDenied.includes(name) && !isFault(name));
    return { id, status: isDenied ? 'skipped' : 'blind', lacks: missing };
  }
  const unlessEmpty = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);
  return {
    id,
    status: 'ran',
    lacks: unlessEmpty(wants.filter(isUnread)),
    faults: unlessEmpty([...needs, ...wants].filter(isFault)),
  };
}

/** Whether an exclusion could match, whatever the fields that are unset once were. */
type MayBeExcluded = (pod: Pick<Subject, 'kind' | 'namespace'> & { name?: string }) => boolean;

/** A step on a vanished pod is not safe while that pod could be one that is kept or excluded. */
function withDoubtsOnVanishedPods(leak: Leak, now: number, mayBeExcluded: MayBeExcluded): Leak {
  const { remedy } = leak;
  const doubts = remedy.steps.map((step) => doubtOn(step, now, mayBeExcluded));
  const first = doubts.find((doubt) => doubt !== undefined);
  if (first === undefined) return leak;

  const steps = remedy.steps.map((step, index): Step => {
    const doubt = doubts[index];
    if (doubt === undefined) return step;
    return { ...step, risk: 'disruptive', detail: step.detail === undefined ? doubt : `${step.detail}; ${doubt}` };
  });
  return { ...leak, evidence: [...leak.evidence, `not safe to reclaim: ${first}`], remedy: { ...remedy, steps } };
}

function doubtOn({ keep }: Step, now: number, mayBeExcluded: MayBeExcluded): string | undefined {
  const { namespace, since, vanished } = keep;
  if (!vanished) return undefined;
  if (mayBeExcluded({ kind: 'Pod', namespace, name: vanished.name }))
    return 'its pod may be one that the config excludes';
  return namespace === undefined ? whyMayBeKept(vanished.keepers, since, now) : undefined;
}
