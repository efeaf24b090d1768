import type { Finding } from '../model/finding.ts';
import type { Outcome } from '../model/outcome.ts';
import { amountOf, resourceOf, type Signal, type Target } from '../model/pressure.ts';
import type { Settings } from '../model/settings.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { isExcluded, type Assessment } from '../rules/assess.ts';
import { intentOf, type Plan, type Round } from './plan.ts';
import { deadContainers, sharesFilesystem, unusedImages, type Starved } from './relieve/clean-ups.ts';
import { evictions } from './relieve/evictions.ts';

const PURPOSE = 'relieve';

/** The rules whose remedies give something back, and to which signals. */
export const RELIEVING_RULES: Record<string, Signal[]> = {
  'terminated-pod-volume': ['memory.available'],
  'orphaned-pod-dir': ['nodefs.available', 'nodefs.inodesFree'],
};

/** One step a round, so that each is measured before the next is chosen. Every target's clean-ups come before any eviction. */
export function relievePlan(targetsIn: (snapshot: Snapshot) => Target[], settings: Settings): Plan {
  return (assessment, outcomes) => {
    const starved = targetsIn(assessment.snapshot).flatMap(
      (target) => starvedFor(target, assessment, outcomes, settings) ?? [],
    );
    const tried = new Set(outcomes.flatMap(({ identity, finding }) => [identity, finding]));
    const isOpen = (identity: string): boolean => !tried.has(identity);

    for (const each of starved) {
      const finding = assessment.findings.find((candidate) => isOpen(candidate.id) && canHelp(candidate, each));
      if (finding) return remedyRound(finding, each.reading.signal);
    }
    const stages = [
      deadContainers,
      unusedImages,
      ...(whyNoEviction(outcomes) ? [] : [(each: Starved) => evictions(each, isOpen)]),
    ];
    for (const stage of stages) {
      for (const each of starved) {
        const next = stage(each).find(({ step }) => isOpen(step.identity));
        if (next) return { steps: [next.step], purpose: PURPOSE, watch: each.reading.signal };
      }
    }
    return undefined;
  };
}

/** An eviction that a failed clean-up would have spared is needless, and so is one while another's effect is unknown. */
export function whyNoEviction(outcomes: readonly Outcome[]): string | undefined {
  const failed = outcomes.find(({ outcome }) => outcome === 'failed');
  if (failed) return `${failed.action} ${failed.target} failed, and might have been enough`;
  const unclear = outcomes.find(
    ({ action, outcome, reading, remains }) =>
      action === 'evict-pod' &&
      outcome === 'done' &&
      (remains !== undefined || !reading || reading.after <= reading.before),
  );
  return unclear && `evicting ${unclear.target} has not been seen to help`;
}

function starvedFor(
  { signal, amount }: Target,
  { snapshot, findings }: Assessment,
  outcomes: readonly Outcome[],
  settings: Settings,
): Starved | undefined {
  const { parts, takenAt: now } = snapshot;
  const reading = parts.signals?.find((each) => each.signal === signal);
  if (!reading) return undefined;
  const own = settings.rules['node-pressure'];
  const starved: Starved = {
    reading,
    deficit: amountOf(amount, reading) - reading.available,
    parts,
    now,
    minAgeMs: own?.minAgeMs ?? settings.minAgeMs,
    isExcluded: (subject) => isExcluded(settings, { rule: 'node-pressure', subject, node: parts['node-pods']?.node }),
  };
  const deficit =
    starved.deficit -
    expectedOf(
      outcomes.filter(({ outcome }) => outcome === 'planned'),
      starved,
      findings,
    );
  return deficit > 0 ? { ...starved, deficit } : undefined;
}

/** A rehearsal has no second reading, so there the estimates stand in for one. */
function expectedOf(planned: Outcome[], starved: Starved, findings: Finding[]): number {
  const { reading, parts } = starved;
  const resource = resourceOf(reading.signal);
  const chosen = new Set(planned.flatMap(({ identity, finding }) => [identity, finding]));
  return [
    ...findings
      .filter((finding) => chosen.has(finding.id) && canHelp(finding, starved))
      .map(({ held }) => held[resource] ?? 0),
    ...unusedImages(starved)
      .filter(({ step }) => chosen.has(step.identity))
      .map(({ estimate }) => estimate),
    ...(parts.usage?.pods ?? [])
      .filter(
        (usage) => chosen.has(usage.podUid) && usage.resource === resource && usage.filesystem === reading.filesystem,
      )
      .map(({ amount }) => amount),
  ].reduce((sum, amount) => sum + amount, 0);
}

function canHelp({ rule, remedy, held }: Finding, starved: Starved): boolean {
  const { signal } = starved.reading;
  const frees = (each: Signal): boolean =>
    resourceOf(each) === resourceOf(signal) && (each === signal || sharesFilesystem(starved, each));
  const holdsSome = signal !== 'memory.available' || Boolean(held.memoryBytes);
  return holdsSome && remedy.steps.some(({ risk }) => risk === 'safe') && (RELIEVING_RULES[rule] ?? []).some(frees);
}

function remedyRound({ id, rule, subject, remedy }: Finding, watch: Signal): Round {
  const safe = remedy.steps.filter(({ risk }) => risk === 'safe');
  return { intents: safe.map((step) => intentOf(step, { finding: id, rule, namespace: subject.namespace })), watch };
}
