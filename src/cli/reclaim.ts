import type { SavedPlan } from '../config/plan-file.ts';
import { execute, type Execution, type Mandate } from '../executor/execute.ts';
import { openJournal } from '../executor/journal.ts';
import { InputError } from '../model/errors.ts';
import type { Intent } from '../model/outcome.ts';
import { counted } from '../model/prose.ts';
import type { Settings } from '../model/settings.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { reclaimPlan } from '../plans/reclaim.ts';
import { nodeOf } from '../report/build.ts';
import { EXIT } from '../report/exit-status.ts';
import { choose } from './choices.ts';
import type { ReclaimFlags } from './flags.ts';
import { inspecting } from './inspection.ts';
import { publish } from './publish.ts';

const DEFAULT_MAX_ACTIONS = 500;

export async function reclaim(given: ReclaimFlags): Promise<number> {
  if (given.savePlan !== undefined && (given.yes || given.plan !== undefined)) {
    throw new InputError('--save-plan only writes a plan for review, and goes with neither --yes nor --plan');
  }
  const saved =
    given.plan === undefined ? undefined : await (await import('../config/plan-file.ts')).loadPlan(given.plan);
  const flags = { ...given, minAge: given.minAge ?? saved?.minAgeMs };
  const choices = await choose(flags);
  const { settings } = choices;
  const mandate: Mandate = {
    yes: flags.yes === true,
    allow: flags.allow ?? [],
    maxActions: flags.maxActions ?? settings.maxActions ?? DEFAULT_MAX_ACTIONS,
    actionsPerSecond: settings.actionsPerSecond,
  };

  const { stopped, ...execution } = await inspecting(flags, choices, async (inspection) => {
    const first = await inspection.observe();
    const onNode = first.snapshot.origin.scopes.includes('node');
    const journal = openJournal({
      folder: settings.journalFolder,
      onNode,
      env: process.env,
      stderr: process.stderr,
      now: inspection.now,
    });
    try {
      const reviewed = saved?.intents.filter(
        ({ finding, rule }) => (flags.finding?.includes(finding) ?? true) && (flags.rule?.includes(rule) ?? true),
      );
      const done = await execute(reclaimPlan(reviewed), first, mandate, { ...inspection, journal });
      const unseen = (flags.finding ?? []).filter((id) => !first.findings.some((finding) => finding.id === id));
      const notes = [
        ...inspection.notes(),
        ...unseen.map((id) => `There is no finding ${id} here now.`),
        ...elsewhere(saved, first.snapshot),
        ...done.notes,
      ];
      return { ...done, notes, journal: journal.location, stopped: inspection.stop.aborted };
    } finally {
      await journal.close();
    }
  });

  if (flags.savePlan !== undefined) execution.notes.push(await save(flags.savePlan, execution, settings));
  const status = await publish(execution.assessment, { command: 'reclaim', ...execution }, flags, settings);
  return stopped && status === EXIT.clean ? EXIT.unknown : status;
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
  { assessment: { snapshot }, outcomes }: Execution,
  settings: Settings,
): Promise<string> {
  const intents = outcomes
    .filter(({ outcome }) => outcome === 'planned')
    .map(({ finding, rule, namespace, action, risk, target, identity, detail }): Intent => ({
      finding,
      rule,
      namespace,
      action,
      risk,
      target,
      identity,
      detail,
    }));
  // The shortest in force, so that no step that was reviewed is too young when the plan is carried out.
  const minAgeMs = Math.min(settings.minAgeMs, ...Object.values(settings.rules).flatMap((own) => own.minAgeMs ?? []));
  const { context, server } = snapshot.origin;
  const { savePlan } = await import('../config/plan-file.ts');
  await savePlan(path, {
    version: 1,
    kind: 'plan',
    createdAt: new Date(snapshot.takenAt).toISOString(),
    origin: { context, server, node: nodeOf(snapshot) },
    minAgeMs,
    intents,
  });
  return `Saved ${counted(intents.length, 'action')} to ${path}. Carry them out with --plan and --yes.`;
}
