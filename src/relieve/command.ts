import { act, permissionsOf, type Acted } from '../commands/acting.ts';
import { choose } from '../commands/choices.ts';
import { inspecting, type Inspection } from '../commands/inspection.ts';
import type { RelieveFlags } from '../commands/options.ts';
import { publish } from '../commands/publish.ts';
import { InputError } from '../core/errors.ts';
import { listed } from '../core/prose.ts';
import { assess } from '../engine/assess.ts';
import { readCounts } from '../evidence/pressure/counts.ts';
import { amountOf, missesTarget, type Target } from '../evidence/pressure/pressure.ts';
import { formatTarget, parseTarget } from '../evidence/pressure/threshold.ts';
import type { Snapshot } from '../evidence/snapshot.ts';
import { nodeOf } from '../report/build.ts';
import { pressureRule, relievePlan, whyNoEviction } from './plan.ts';
import { cordonLeft, reliefOf } from './relief.ts';

export async function relieve(given: RelieveFlags): Promise<number> {
  const flags = { ...given, scope: 'node' as const };
  const asked = flags.target?.map(parseTarget);
  const choices = await choose(flags);
  const { settings } = choices;
  const { targetsIn, rules, extra } = reliefOf(asked, choices.rules);

  const acted = await inspecting(
    flags,
    { ...choices, rules },
    async (inspection) => {
      const first = await inspection.observe();
      requireReadings(asked ?? [], first.snapshot);
      const plan = relievePlan(targetsIn, settings);
      const done = await act(plan, first, permissionsOf(flags, settings), settings, inspection);
      const [cordon, snapshot] = await Promise.all([
        cordonLeft(inspection.api, nodeOf(first.snapshot) ?? '', done.outcomes),
        withHolders(done.assessment.snapshot, targetsIn(done.assessment.snapshot), inspection),
      ]);
      return { ...done, cordon, snapshot };
    },
    extra,
  );

  const { snapshot } = acted;
  const targets = targetsIn(snapshot);
  const hasActed = acted.outcomes.some(({ outcome }) => outcome === 'done');
  const rule = pressureRule.forTargets(targets, { areTheKubelets: asked === undefined, hasActed });
  // The config can put things out of reach, but cannot make a missed target a met one.
  const shortfall = assess(snapshot, [rule], { ...settings, exclude: [], rules: {} });
  const notes = [
    ...acted.notes,
    ...(snapshot.parts.signals?.some((reading) => missesTarget(reading, targets))
      ? notesOnShortfall(acted, targets)
      : []),
    ...(shortfall.findings.length === 0 ? stillReported(snapshot) : []),
    ...(acted.cordon === undefined ? [] : [acted.cordon]),
  ];
  return publish(shortfall, { command: 'relieve', ...acted, notes }, flags, { ...settings, failOn: 'warning' });
}

/** Counts who holds what is still short. The steps go by what pods would give back, so this is needed only at the end. */
async function withHolders(snapshot: Snapshot, targets: Target[], inspection: Inspection): Promise<Snapshot> {
  const { parts } = snapshot;
  const short = (parts.signals ?? []).filter((reading) => missesTarget(reading, targets));
  if (!parts.usage || inspection.stop.aborted) return snapshot;
  const counts = await readCounts({ ...inspection, signal: inspection.stop, consistent: false }, parts, short);
  return { ...snapshot, parts: { ...parts, usage: { ...parts.usage, counts } } };
}

function requireReadings(targets: Target[], { parts: { signals } }: Snapshot): void {
  // A filesystem may have no limit on inodes, which meets any target. Every one has a size.
  const unread = targets.find(
    ({ signal }) => signals && !signals.some((reading) => reading.signal === signal.replace('inodesFree', 'available')),
  );
  if (unread?.signal === 'allocatableMemory.available')
    throw new InputError("this kubelet reserves no memory, so pods have all of the node's; use memory.available");
  if (unread) throw new InputError(`${unread.signal} cannot be read here; check that the container runtime answers`);
  const impossible = targets.find(({ signal, amount }) =>
    signals?.some((reading) => reading.signal === signal && amountOf(amount, reading) > reading.capacity),
  );
  if (impossible) throw new InputError(`--target ${formatTarget(impossible)} asks for more than this node has in all`);
}

function notesOnShortfall({ outcomes, assessment, isCut, stopped }: Acted, targets: Target[]): string[] {
  if (isCut || stopped) return [];
  if (outcomes.some(({ outcome }) => outcome === 'planned'))
    return ['The plan goes by estimates. With --yes each step is measured, and the run stops at the target.'];
  const wanted = new Set(
    outcomes.filter(({ code }) => code === 'needs-allow').map(({ action }) => `--allow ${action}`),
  );
  if (wanted.size > 0) return [`What is left to try is disruptive, and needs ${listed([...wanted])}.`];
  if (targets.some(({ isGuess }) => isGuess))
    return ["The kubelet's thresholds are not known, so nothing disruptive was tried. To go further, give --target."];
  const held = whyNoEviction(assessment, outcomes);
  if (held !== undefined) return [`No further pod was evicted: ${held}.`];
  const pods = assessment.snapshot.parts['node-pods']?.pods ?? [];
  const leaving = pods.filter(({ deletedAt }) => deletedAt !== undefined).map(({ name }) => name);
  const hope = leaving.length > 0 ? ` What ${listed(leaving)} will give back on terminating is counted on.` : '';
  return [
    `The target is out of reach for now: nothing more that bilge may remove or evict is needed and enough.${hope}`,
  ];
}

function stillReported({ parts }: Snapshot): string[] {
  return (parts['node-pods']?.pressures ?? []).map(
    (condition) =>
      `The kubelet still reports ${condition}. It does so for 5 minutes after the pressure ends; if it lasts, run \`bilge scan\`.`,
  );
}
