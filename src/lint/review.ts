import { createHash } from 'node:crypto';
import { SEVERITIES, type Finding, type Remedy } from '../core/finding.ts';
import type { Settings } from '../core/settings.ts';
import type { Check, Fix } from './check.ts';
import { describePath } from './fields.ts';
import { spelt, type Change, type Spec } from './workload.ts';

/** A finding, with what a baseline and `--fix` need to know of it. */
export interface Reviewed {
  finding: Finding;
  /** The ids that it would have as the first of the objects that are alike, and as a later one. */
  ids: [first: string, later: string];
  /** An annotation hides it. */
  isIgnored: boolean;
  risk: Fix['risk'];
  change?: Change;
}

/** The findings that no annotation hides. */
export function review(specs: readonly Spec[], checks: readonly Check[], settings: Settings): { findings: Finding[] } {
  const shown = specs.flatMap(reviewer(checks, settings)).filter(({ isIgnored }) => !isIgnored);
  return { findings: bySeverity(shown).map(({ finding }) => finding) };
}

/** The most severe first, and then in the order of the specs. */
export function bySeverity(reviewed: Reviewed[]): Reviewed[] {
  return reviewed.toSorted((a, b) => SEVERITIES.indexOf(b.finding.severity) - SEVERITIES.indexOf(a.finding.severity));
}

/** Takes one spec after another. Nothing that it returns holds on to the spec. */
export function reviewer(checks: readonly Check[], settings: Settings): (spec: Spec) => Reviewed[] {
  const idsOf = distinctIds();
  const thresholds = checks.map((check) => thresholdsOf(check, settings));
  return (spec) =>
    checks.flatMap((check, index) =>
      check.find(spec, thresholds[index] ?? {}).map(({ part = [], at, fix, evidence = [], ...wording }) => {
        const { subject, labels, written, template } = spec;
        const where = template === undefined ? [] : [template];
        const identity = [check.id, subject.kind, subject.namespace, subject.name, ...where, ...part];
        const { id, ids } = idsOf(identity, written?.file);
        const change = written?.changeOf(fix.field, fix.value);
        const finding = {
          id,
          rule: check.id,
          subject: { ...subject, file: written?.file, ...written?.placeOf(at) },
          labels,
          ...wording,
          evidence: [...where.map((path) => `it is in the pod template at ${path}`), ...evidence],
          held: {},
          remedy: remedyOf(fix, change),
        };
        return structuredClone({ finding, ids, isIgnored: spec.ignored.includes(check.id), risk: fix.risk, change });
      }),
    );
}

function thresholdsOf({ id, thresholds }: Check, { rules }: Settings): Record<string, number> {
  const defaults = Object.entries(thresholds).map(([name, threshold]) => [name, threshold.default] as const);
  return { ...Object.fromEntries(defaults), ...rules[id]?.thresholds };
}

/** An id outlasts edits and renames. Only an object that is written twice, as in two overlays, needs its file too. */
function distinctIds(): (identity: unknown[], file?: string) => Pick<Reviewed, 'ids'> & { id: string } {
  const seen = new Map<string, number>();
  const countOf = (key: string): number => {
    const earlier = seen.get(key) ?? 0;
    seen.set(key, earlier + 1);
    return earlier;
  };
  const digest = (key: string): string => createHash('sha256').update(key).digest('hex').slice(0, 10);
  return (identity, file) => {
    const [plain, inFile] = [JSON.stringify(identity), JSON.stringify([identity, file])];
    const isFirst = countOf(plain) === 0;
    const [first, later] = [digest(plain), digest(inFile + String(isFirst ? 0 : countOf(inFile)))];
    return { id: isFirst ? first : later, ids: [first, later] };
  };
}

function remedyOf({ field, value, caveat }: Fix, change: Change | undefined): Remedy {
  const advice = change?.advice;
  const holder = describePath(field.slice(0, -1));
  const where = advice ? `${advice.action} line ${advice.line}, in ${holder}` : `set this in ${holder}`;
  return {
    summary: caveat === undefined ? where : `${where}; ${caveat}`,
    steps: [],
    lines: [`${advice?.indent ?? ''}${String(field.at(-1))}: ${spelt(value)}`],
  };
}
