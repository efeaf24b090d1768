import { Argument, type Command } from 'commander';
import type {
  HistoryFlags,
  LintFlags,
  LookingFlags,
  ReclaimFlags,
  RelieveFlags,
  ScanFlags,
  TeardownFlags,
  UiFlags,
  UndoFlags,
  WhyFlags,
} from '../commands/options.ts';
import { InputError } from '../core/errors.ts';
import type { AgentFlags, ControllerFlags } from '../daemon/options.ts';
import {
  addActingFlags,
  addAgentFlags,
  addClusterFlags,
  addControllerFlags,
  addHistoryFlags,
  addLintFlags,
  addLookingFlags,
  addRelieveFlags,
  addRemoteFlags,
  addSnapshotFlags,
  addTeardownFlags,
  addUiFlags,
  addUndoFlags,
  addWhyFlags,
} from './flags.ts';

/** Each command is loaded when it runs, so that --help and --version cost little. */
export function addCommands(program: Command, actions: readonly string[]): void {
  addRemoteFlags(addLookingFlags(program.command('scan')))
    .description('report leaks and how near each limit is; changes nothing')
    .option('--demo', 'run the rules over a recording of a leaking cluster')
    .action(async (flags: ScanFlags) => {
      process.exitCode =
        (await onNamedNode('scan', flags)) ?? (await (await import('../commands/scan.ts')).scan(flags));
    });

  addWhyFlags(program.command('why'))
    .description('put all that is used of a resource down to its holders; changes nothing')
    .action(async (resource: WhyFlags['resource'], given: WhyFlags) => {
      const flags = { ...given, resource };
      process.exitCode =
        (await onNamedNode('why', flags)) ?? (await (await import('../commands/why/command.ts')).why(flags));
    });

  addRemoteFlags(addActingFlags(addLookingFlags(program.command('reclaim')), actions))
    .description('plan the remedies, or with --yes carry them out')
    .option('--save-plan <file>', 'write the plan to a file, for review')
    .option('--plan <file>', 'act only on what a saved plan names, where its finding still holds')
    .action(async (flags: ReclaimFlags) => {
      process.exitCode =
        (await onNamedNode('reclaim', flags)) ?? (await (await import('../commands/reclaim.ts')).reclaim(flags));
    });

  addRemoteFlags(addRelieveFlags(program.command('relieve'), actions))
    .description('bring this node out of disk, inode, memory or PID pressure with the least harm')
    .action(async (flags: RelieveFlags) => {
      process.exitCode =
        (await onNamedNode('relieve', flags)) ?? (await (await import('../relieve/command.ts')).relieve(flags));
    });

  addTeardownFlags(program.command('teardown'))
    .description('leave this node clean when Kubernetes is removed from it')
    .action(async (flags: TeardownFlags) => {
      process.exitCode = await (await import('../teardown/command.ts')).teardown(flags);
    });

  addHistoryFlags(program.command('history'))
    .description('list what bilge has done, by whom and why; changes nothing')
    .action(async (flags: HistoryFlags) => {
      process.exitCode = await (await import('../commands/history/command.ts')).history(flags);
    });

  addUndoFlags(program.command('undo'))
    .description('plan the reverse of a past action, or with --yes carry it out')
    .action(async (id: string, given: UndoFlags) => {
      const flags = { ...given, id };
      process.exitCode =
        (await onNamedNode('undo', flags)) ?? (await (await import('../commands/history/undo.ts')).undo(flags));
    });

  addLintFlags(program.command('lint'))
    .description('find specs that will leak')
    .argument('[path...]', 'files, folders, or - for standard input')
    .action(async (paths: string[], flags: LintFlags) => {
      process.exitCode = await (await import('../lint/command.ts')).lint(paths, flags);
    });

  addSnapshotFlags(program.command('snapshot'))
    .description('save the redacted evidence, for scan --from elsewhere')
    .argument('<file>', 'gzipped if its name ends in .gz; - for standard output')
    .action(async (file: string, flags: LookingFlags) => {
      process.exitCode = await (await import('../commands/snapshot.ts')).snapshot(file, flags);
    });

  addAgentFlags(program.command('agent'), actions)
    .description('run continuously on this node: publish its report, and where told to, fix leaks')
    .action(async (flags: AgentFlags) => (await import('../daemon/agent/command.ts')).agent(flags));

  addControllerFlags(program.command('controller'), actions)
    .description('run continuously for the cluster: serve the admission webhook, and where told to, fix leaks')
    .action(async (flags: ControllerFlags) => (await import('../daemon/controller/command.ts')).controller(flags));

  addUiFlags(program.command('ui'))
    .description('serve a read-only dashboard of the fleet on loopback')
    .action(async (flags: UiFlags) => (await import('../commands/ui/command.ts')).ui(flags));

  program
    .command('explain')
    .description("print a rule's page, or list the rules")
    .argument('[rule]')
    .action(async (rule: string | undefined) => (await import('../commands/explain.ts')).explain(rule));

  program
    .command('completion')
    .description('print the script that completes bilge in a shell')
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .action(async (shell: 'bash' | 'zsh' | 'fish') => {
      process.stdout.write((await import('./completion/scripts.ts')).scriptFor(shell));
    });

  addClusterFlags(program.command('after-uninstall', { hidden: true }))
    .description("remove the agents' Node condition and bilge's Events, as the chart does when it is uninstalled")
    .requiredOption('-y, --yes', 'make the changes')
    .action(async (flags: LookingFlags) => (await import('../daemon/write-uninstall.ts')).afterUninstall(flags));

  program
    .command('on-node', { hidden: true })
    .description('serve one run of --node over standard input and output')
    .option('--hold', 'only keep a short-lived pod alive until that run ends')
    .action(async (flags: { hold?: boolean }) => (await import('../commands/remote/on-node.ts')).onNode(flags));
}

/** The exit status, or undefined without --node. */
async function onNamedNode(
  command: 'scan' | 'why' | 'reclaim' | 'relieve' | 'undo',
  flags: LookingFlags,
): Promise<number | undefined> {
  const { node, image, agentNamespace } = flags;
  if (node !== undefined) return (await import('../commands/remote/command.ts')).remotely(command, { ...flags, node });
  if (image !== undefined) throw new InputError('--image goes only with --node');
  if (agentNamespace !== undefined) throw new InputError('--agent-namespace goes only with --node');
  return undefined;
}
