import { setFlagsFromString } from 'node:v8';
import { InputError } from '../core/errors.ts';
import { isInNamespaces } from '../core/namespaces.ts';
import { counted } from '../core/prose.ts';
import { DEFAULT_MAX_ACTIONS, type Settings } from '../core/settings.ts';
import { isoTime } from '../core/time.ts';
import type { Execution } from '../engine/execute.ts';
import { intentOf, outline, reclaimPlan } from '../engine/plan.ts';
import type { Snapshot } from '../evidence/snapshot.ts';
import { forReport, nodeOf } from '../report/build.ts';
import { act, permissionsOf } from './acting.ts';
import { choose } from './choices.ts';
import type { SavedPlan } from './config/plan-file.ts';
import { inspecting } from './inspection.ts';
import type { ReclaimFlags } from './options.ts';
import { publish } from './publish.ts';
import type { Caller } from './remote/serve.ts';
import { minAgeFor, minAgeNotes, reviewedPlan } from './reviewed-plan.ts';

/** Only for an operator who is there to watch: the daemons keep the usual pace whatever their cap. */
const BULK_PER_SECOND = 500;

export async function reclaim(given: ReclaimFlags): Promise<number> {
  const saved = await reviewedPlan(given);
  if (given.from) return reclaimSaved(given.from, given);
  const flags = { ...given, minAge: minAgeFor(given, saved) };
  const choices = await choose(flags);
  const { settings } = choices;

  const within = saved?.intents.filter(({ namespace }) => isInNamespaces(flags.namespace, namespace));
  const outside = (saved?.intents.length ?? 0) - (within?.length ?? 0);
  const reviewed = within?.filter(
    ({ finding, rule }) => (flags.finding?.includes(finding) ?? true) && (flags.rule?.includes(rule) ?? true),
  );

  const bulkPerSecond = settings.actionsPerSecond ?? BULK_PER_SECOND;
  const permissions = { ...permissionsOf(flags, settings), bulkPerSecond };
  const isLarge = permissions.maxActions > DEFAULT_MAX_ACTIONS;
  if (isLarge) keepHeapSmall();
  const acted = await inspecting(flags, choices, async (inspection) => {
    // Each batch is read again before it acts, so the evidence of this reading need not be held until the end.
    const first = await inspection.observe().then((whole) => (isLarge ? forReport(whole) : whole));
    const done = await act(reclaimPlan(reviewed), first, permissions, settings, inspection);
    done.notes.push(...elsewhere(saved, first.snapshot), ...minAgeNotes(saved, settings, done.outcomes));
    if (outside > 0)
      done.notes.push(`Left out, as outside the chosen namespaces: ${counted(outside, 'action')} of the plan.`);
    return isLarge ? { ...done, assessment: forReport(done.assessment) } : done;
  });

  if (flags.savePlan !== undefined) acted.notes.push(await save(flags.savePlan, acted, settings, flags.caller));
  return publish(acted.assessment, { command: 'reclaim', ...acted }, flags, settings);
}

/** Left alone, V8 lets a long run's heap grow to four times what is in use, and its young generation to 32 MiB or more. */
function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=25');
  setFlagsFromString('--semi-space-growth-factor=1');
}

async function reclaimSaved(paths: string[], given: ReclaimFlags): Promise<number> {
  if (given.yes || given.plan !== undefined) {
    throw new InputError(
      `${given.yes ? '--yes' : '--plan'} does not go with --from: bilge acts only on what it has just read; leave out --from to act`,
    );
  }
  const { assessSaved } = await import('./saved/assess.ts');
  const { assessment, flags, settings, recording, notes } = await assessSaved(paths, given);
  const { outcomes, cut } = outline(assessment, permissionsOf(flags, settings));
  if (cut > 0) notes.push(`The plan was cut short at --max-actions: ${counted(cut, 'more action')} would follow.`);
  if (outcomes.length > 0) notes.push('This plan rests on saved evidence alone. A live run checks each step again.');
  if (flags.savePlan !== undefined) notes.push(await save(flags.savePlan, { assessment, outcomes }, settings));
  return publish(assessment, { command: 'reclaim', recording, outcomes, notes }, flags, settings);
}

/** A plan names UIDs, so in the wrong place it does nothing. This says why. */
function elsewhere(saved: SavedPlan | undefined, snapshot: Snapshot): string[] {
  const { server, node } = saved?.origin ?? {};
  return [
    ...(server !== undefined && server !== snapshot.origin.server
      ? [`The plan was made for the cluster at ${server}.`]
      : []),
    ...(node !== undefined && node !== nodeOf(snapshot) ? [`The plan was made on node ${node}.`] : []),
  ];
}

async function save(
  path: string,
  { assessment: { snapshot }, outcomes }: Pick<Execution, 'assessment' | 'outcomes'>,
  settings: Settings,
  caller?: Caller,
): Promise<string> {
  const intents = outcomes
    .filter(({ outcome }) => outcome === 'planned')
    .map(({ finding, rule, namespace, ...step }) => intentOf(step, { finding, rule, namespace }));
  // The shortest in force, so that no step that was reviewed is too young when the plan is carried out.
  const minAgeMs = Math.min(settings.minAgeMs, ...Object.values(settings.rules).flatMap((own) => own.minAgeMs ?? []));
  const { context, server } = snapshot.origin;
  const plan: SavedPlan = {
    version: 1,
    kind: 'plan',
    createdAt: isoTime(snapshot.takenAt),
    origin: { context, server, node: nodeOf(snapshot) },
    minAgeMs,
    intents,
  };
  if (caller) caller.plan = plan;
  else await (await import('./config/plan-file.ts')).savePlan(path, plan);
  return `Saved ${counted(intents.length, 'action')} to ${path}. Carry them out with --plan and --yes.`;
}
