import type { Command } from 'commander';
import { onTimeout } from '../commands/interrupt.ts';
import type { LintFlags, ScanFlags } from '../commands/options.ts';
import { InputError } from '../core/errors.ts';
import { stopWaitingForFiles } from '../platform/own-files/deadline.ts';
import { handOverStreams } from '../platform/own-files/standard-streams.ts';
import { startSpareWorker } from '../platform/workers/spare.ts';

/** Their logs go straight to a descriptor, and must go on after an outage. */
const DAEMONS = ['agent', 'controller'];
const LOOK_FOR_A_KUBELET = ['scan', 'why', 'reclaim', 'relieve', 'snapshot'];

/** Comes before a command opens any file. */
export function startRun(command: string, flags: Partial<ScanFlags>): void {
  onTimeout(flags.timeout, (reason) => stopWaitingForFiles(new Error(reason)));
  if (!DAEMONS.includes(command)) handOverStreams();
  const isHere = flags.scope !== 'cluster' && (flags.node ?? flags.from ?? flags.demo) === undefined;
  if (LOOK_FOR_A_KUBELET.includes(command) && isHere) startSpareWorker();
}

/** Turns --namespace-selector into the names that -n would give, so that no command has to know of it. */
export async function settleNamespaces(command: Command): Promise<void> {
  const flags = command.opts<ScanFlags & LintFlags>();
  if (flags.namespaceSelector === undefined) return;
  const readsFiles = flags.from !== undefined || flags.demo === true || (command.name() === 'lint' && !flags.live);
  if (readsFiles)
    throw new InputError("--namespace-selector reads a live cluster's labels; for files, name them with -n");
  const { selectNamespaces } = await import('../commands/namespaces.ts');
  command.setOptionValue('namespace', await selectNamespaces(flags.namespaceSelector, flags));
}
