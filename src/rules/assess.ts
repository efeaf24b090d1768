import { createHash } from 'node:crypto';
import { SEVERITIES, type Finding, type Leak, type Limit, type Spared } from '../model/finding.ts';
import type { RuleCoverage } from '../model/report.ts';
import type { Exclusion, Settings } from '../model/settings.ts';
import type { Parts, Snapshot } from '../model/snapshot.ts';
import { withLinks } from './links.ts';
import type { Rule } from './rule.ts';

/** What the rules make of one snapshot. */
export interface Assessment {
  snapshot: Snapshot;
  /** The most severe first, each after its causes. */
  findings: Finding[];
  /** Those that the config puts out of sight, and so out of reach. */
  excluded: Finding[];
  limits: Limit[];
  spared: Spared[];
  rules: RuleCoverage[];
}

/** `isSelected` is the command line's choice of findings. */
export function assess(
  snapshot: Snapshot,
  rules: readonly Rule[],
  settings: Settings,
  isSelected: (finding: Finding) => boolean = () => true,
): Assessment {
  const coverage = rules.map((rule) => coverageOf(rule, snapshot));
  const results = rules
    .filter((_, index) => coverage[index]?.status === 'ran')
    .map((rule) => {
      const own = settings.rules[rule.id];
      const defaults = Object.entries(rule.thresholds).map(([name, threshold]) => [name, threshold.default] as const);
      const result = rule.find({
        parts: snapshot.parts as Parts,
        origin: snapshot.origin,
        now: snapshot.takenAt,
        minAgeMs: own?.minAgeMs ?? settings.minAgeMs,
        thresholds: { ...Object.fromEntries(defaults), ...own?.thresholds },
        isExcluded: (subject, node) => isExcluded(settings, { rule: rule.id, subject, node }),
      });
      return {
        ...result,
        rule,
        findings: result.leaks.map((leak) => ({ id: idOf(rule.id, leak), rule: rule.id, ...leak })),
      };
    });

  const selected = withoutEchoes(results).filter(isSelected).sort(bySeverity);
  return {
    snapshot,
    findings: withLinks(selected.filter((finding) => !isExcluded(settings, finding))),
    excluded: selected.filter((finding) => isExcluded(settings, finding)),
    limits: results.flatMap(({ limits = [] }) => limits),
    spared: results.flatMap(({ spared = [] }) => spared),
    rules: coverage,
  };
}

function withoutEchoes(results: { rule: Rule; findings: Finding[] }[]): Finding[] {
  return results.flatMap(({ rule: { yieldsTo = [] }, findings }) => {
    const ahead = results.filter(({ rule }) => yieldsTo.includes(rule.id)).flatMap((result) => result.findings);
    const accounted = new Set(ahead.flatMap(({ mounts = [] }) => mounts));
    return findings.filter(({ mounts = [] }) => mounts.length === 0 || mounts.some((path) => !accounted.has(path)));
  });
}

function coverageOf({ id, needs, wants }: Rule, { parts, sources }: Snapshot): RuleCoverage {
  const isAbsent = (name: string): boolean =>
    sources.some((source) => source.name === name && source.status === 'absent');
  const missing = needs.filter((name) => parts[name] === undefined);
  if (missing.length > 0) return { id, status: missing.every(isAbsent) ? 'idle' : 'blind', lacks: missing };
  const lacks = wants.filter((name) => parts[name] === undefined && !isAbsent(name));
  return { id, status: 'ran', lacks: lacks.length > 0 ? lacks : undefined };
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

function matches(exclusion: Exclusion, { subject, node }: Excludable): boolean {
  const values = { kind: subject.kind, namespace: subject.namespace, name: subject.name, node };
  return (['kind', 'namespace', 'name', 'node'] as const).every((field) => {
    const [pattern, value] = [exclusion[field], values[field]];
    if (pattern === undefined) return true;
    const expression = pattern
      .split('*')
      .map((piece) => piece.replace(/[^\w]/g, '\\$&'))
      .join('.*');
    return value !== undefined && new RegExp(`^${expression}$`, field === 'kind' ? 'is' : 's').test(value);
  });
}
