import { execute, type Execution } from '../executor/execute.ts';
import { openJournal } from '../executor/journal.ts';
import type { Mandate, Workplace } from '../executor/run.ts';
import type { Settings } from '../model/settings.ts';
import type { Plan } from '../plans/plan.ts';
import { EXIT } from '../report/exit-status.ts';
import type { Assessment } from '../rules/assess.ts';
import type { ActingFlags } from './flags.ts';
import type { Session } from './session.ts';

export interface Acted extends Execution {
  journal?: string;
  stopped: boolean;
}

const DEFAULT_MAX_ACTIONS = 500;

export function mandateOf({ yes = false, allow = [], maxActions }: ActingFlags, settings: Settings): Mandate {
  return {
    yes,
    allow,
    maxActions: maxActions ?? settings.maxActions ?? DEFAULT_MAX_ACTIONS,
    actionsPerSecond: settings.actionsPerSecond,
  };
}

/** Runs a plan through the executor, with a journal. */
export async function act(
  plan: Plan,
  first: Assessment,
  mandate: Mandate,
  { journalFolder }: Settings,
  workplace: Session & Omit<Workplace, 'journal'>,
): Promise<Acted> {
  const onNode = first.snapshot.origin.scopes.includes('node');
  const journal = openJournal({
    folder: journalFolder,
    onNode,
    env: process.env,
    stderr: process.stderr,
    now: workplace.now,
  });
  try {
    const execution = await execute(plan, first, mandate, { ...workplace, journal });
    return {
      ...execution,
      notes: [...workplace.notes(), ...execution.notes],
      journal: journal.location,
      stopped: workplace.stop.aborted,
    };
  } finally {
    await journal.close();
  }
}

/** A run that was stopped early cannot say that all is well. */
export function unlessStopped(status: number, { stopped }: Acted): number {
  return stopped && status === EXIT.clean ? EXIT.unknown : status;
}
