// The wiring that `bilge agent` and `bilge controller` have in common.
import { permissionsOf } from '../commands/acting.ts';
import { choose, type Choices } from '../commands/choices.ts';
import { noCredentials } from '../commands/scopes.ts';
import { inSession, type Session } from '../commands/session.ts';
import { InputError } from '../core/errors.ts';
import type { Scope } from '../core/report.ts';
import { DEFAULT_SETTINGS } from '../core/settings.ts';
import { isPermitted, type Permissions } from '../engine/run.ts';
import type { HostOptions } from '../platform/host.ts';
import type { Client } from '../platform/kube/client.ts';
import { connect } from '../platform/kube/connect.ts';
import { DAEMON_TIMING } from '../platform/kube/timing.ts';
import { createLog, type Log } from './log.ts';
import type { DaemonFlags } from './options.ts';
import { StepQueue } from './step-queue.ts';

export interface Daemon {
  client: Client;
  log: Log;
  /** With the rules of its scope alone. */
  choices: Choices;
  permissions: Permissions;
  /** The permitted steps of the rules that `--reclaim` names. */
  queue: StepQueue;
  /** With these, a command that a finding prints sees what the daemon saw. */
  carriedFlags: string[];
}

export async function prepareDaemon(scope: Scope, flags: DaemonFlags): Promise<Daemon> {
  const chosen = await choose({ ...flags, output: 'json' });
  const rules = chosen.rules.filter((rule) => rule.scope === scope);
  if (rules.length === 0) throw new InputError(`none of the chosen rules looks at the ${scope}`);
  const { reclaim = [] } = flags;
  const ids = rules.map(({ id }) => id);
  const stray = reclaim.find((id) => id !== 'all' && !ids.includes(id));
  if (stray !== undefined)
    throw new InputError(`--reclaim ${stray}: no such rule runs here; choose all, or from ${ids.join(', ')}`);

  const client = await connect({ ...flags, env: process.env, timing: DAEMON_TIMING });
  if (!client) throw noCredentials();
  const permissions = permissionsOf({ ...flags, yes: true }, chosen.settings);
  const queue = new StepQueue(
    (intent) => (reclaim.includes('all') || reclaim.includes(intent.rule)) && isPermitted(intent, permissions),
    flags.interval,
  );
  const { minAgeMs } = chosen.settings;
  const carriedFlags = minAgeMs === DEFAULT_SETTINGS.minAgeMs ? [] : ['--min-age', `${minAgeMs / 1000}s`];
  return { client, log: createLog(flags.logLevel), choices: { ...chosen, rules }, permissions, queue, carriedFlags };
}

/** Runs a daemon until it is stopped. Its progress goes to the log. */
export async function runDaemon(
  { client, log }: Daemon,
  options: HostOptions,
  run: (session: Session) => Promise<void>,
): Promise<void> {
  const progress = (text: string): void => log.debug(text);
  await inSession({ ...options, api: client }, (session) => run({ ...session, progress })).finally(() =>
    client.close(),
  );
  log.info('stopped');
}
