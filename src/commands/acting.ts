import { setMaxListeners } from 'node:events';
import { lazily } from '../core/collections.ts';
import { messageOf } from '../core/errors.ts';
import type { Actor } from '../core/past.ts';
import { DEFAULT_ACTIONS_PER_SECOND, DEFAULT_MAX_ACTIONS, type Settings } from '../core/settings.ts';
import type { Assessment } from '../engine/assess.ts';
import { execute, type Execution } from '../engine/execute.ts';
import { openJournal } from '../engine/journal.ts';
import { NodeLock, type LockOptions } from '../engine/lock.ts';
import type { Plan } from '../engine/plan.ts';
import type { Permissions, RunEnvironment } from '../engine/run.ts';
import { follow } from '../platform/abort.ts';
import { nodeOf } from '../report/build.ts';
import { plainText } from '../report/plain-text.ts';
import { clusterOf, ifConnected, userOf } from './history/actor.ts';
import { recordEvents } from './history/write-events.ts';
import type { ActingFlags } from './options.ts';
import type { Session } from './session.ts';

export interface Acted extends Execution {
  journal?: string;
  /** Why it ended before its plan did. */
  stoppedBy?: string;
  stopped: boolean;
}

/** Longer than one eviction and its second reading take. */
const LOCK_WAIT_MS = 120_000;

export function permissionsOf({ yes = false, allow = [], maxActions }: ActingFlags, settings: Settings): Permissions {
  return {
    yes,
    allow,
    maxActions: maxActions ?? settings.maxActions ?? DEFAULT_MAX_ACTIONS,
    actionsPerSecond: settings.actionsPerSecond ?? DEFAULT_ACTIONS_PER_SECOND,
  };
}

/**
 * Runs a plan through the executor, with a journal and the node's lock, and records Events of what it changed. A
 * `daemon` acts under that name, and records its own.
 */
export async function act(
  plan: Plan,
  first: Assessment,
  permissions: Permissions,
  { journalFolder }: Settings,
  environment: Session & Omit<RunEnvironment, 'journal' | 'lock' | 'actor'> & { daemon?: string },
  locking?: Pick<LockOptions, 'waitMs' | 'readAt'>,
): Promise<Acted> {
  const onNode = first.snapshot.origin.scopes.includes('node');
  const journal = openJournal({
    folder: journalFolder,
    onNode,
    env: process.env,
    stderr: process.stderr,
    now: environment.now,
  });
  const waitMs = locking?.waitMs ?? LOCK_WAIT_MS;
  const lock = new NodeLock({
    name: `bilge ${process.argv.slice(2).find((word) => !word.startsWith('-')) ?? ''}`,
    waitMs,
    readAt: 0,
    onWait(holder) {
      const text = `waiting for ${plainText(holder)}, which is acting on this node`;
      environment.progress(text, { until: performance.now() + waitMs });
      if (!process.stderr.isTTY) process.stderr.write(`bilge: ${text}\n`);
    },
    ...locking,
  });
  const stopping = new AbortController();
  const stop = stopping.signal;
  setMaxListeners(0, stop);
  const links = [environment.stop, lock.denied].map((leader) => follow(leader, stopping));
  const { daemon, signal } = environment;
  const actor = lazily(async (): Promise<Actor> => {
    const api = ifConnected(environment.api);
    const [by, cluster] = await Promise.all([daemon ?? userOf(api, stop), clusterOf(api, stop)]);
    return { by, cluster, node: nodeOf(first.snapshot) };
  });
  try {
    const execution = await execute(plan, first, permissions, { ...environment, stop, journal, lock, actor });
    const api = daemon === undefined ? ifConnected(environment.api) : undefined;
    const unrecorded = api ? await recordEvents(api, execution.outcomes, signal) : [];
    const denial = lock.denied.aborted ? [`Stopped early: ${messageOf(lock.denied.reason)}.`] : [];
    return {
      ...execution,
      notes: [...environment.notes(), ...lock.notes, ...denial, ...execution.notes, ...unrecorded],
      journal: journal.location,
      stoppedBy: stop.aborted ? messageOf(stop.reason) : undefined,
      stopped: stop.aborted,
    };
  } finally {
    lock.release();
    for (const unlink of links) unlink();
    await journal.close();
  }
}
