import { Command, CommanderError } from 'commander';
import { codeOf, InputError, messageOf } from '../core/errors.ts';
import { EXIT } from '../core/exit.ts';
import { plainText } from '../report/plain-text.ts';
import { addCommands } from './commands.ts';
import { commandFirst } from './words.ts';
import manifest from '../../package.json' with { type: 'json' };

const program = new Command('bilge')
  .description('Finds what Kubernetes leaks, names the cause, and reclaims it safely.')
  .version(manifest.version)
  .option('--verbose', 'show the stack trace of an error')
  .configureHelp({ showGlobalOptions: true })
  .addHelpText('afterAll', '\nExit status: 0 clean, 1 leaks were found or remain, 2 could not tell.')
  .exitOverride();

program.hook('preAction', async (_, command) => {
  const { startRun, settleNamespaces } = await import('./start.ts');
  startRun(command.name(), command.opts());
  watchStreams();
  await settleNamespaces(command);
});

function complain(error: unknown): void {
  process.exitCode = EXIT.unknown;
  const verbose = program.opts<{ verbose?: boolean }>().verbose === true;
  const hint = error instanceof InputError || verbose ? '' : ' (--verbose shows where)';
  const text = verbose && error instanceof Error ? String(error.stack) : messageOf(error) + hint;
  process.stderr.write(`bilge: ${text.split('\n').map(plainText).join('\n')}\n`);
}

// A reader that has seen enough, such as `head`, is no failure. Node's own status for a crash would read as "leaks found".
function onStdoutError(error: unknown): void {
  if (codeOf(error) === 'EPIPE') return;
  complain(new InputError(`cannot write the report: ${messageOf(error)}`));
  // The command may not yet have returned its own status.
  process.once('exit', () => (process.exitCode = EXIT.unknown));
}

/** A run may have put other streams in their place. */
function watchStreams(): void {
  process.stdout.off('error', onStdoutError).on('error', onStdoutError);
  process.stderr.on('error', () => undefined);
}

async function run(words: string[]): Promise<void> {
  // Naming the actions loads every kind of leak. Only these commands' --allow, and their help, need the names.
  const mayAct = ['reclaim', 'relieve', 'agent', 'controller'].some((name) => words.includes(name));
  addCommands(program, mayAct ? (await import('../engine/actions.ts')).ACTION_NAMES : []);
  if (words[0] === '__complete') {
    process.stdout.write(await (await import('./completion/complete.ts')).complete(program, words.slice(1)));
  } else {
    process.argv.splice(2, words.length, ...commandFirst(program, words));
    await program.parseAsync();
  }
}

watchStreams();
process.on('uncaughtException', (error) => {
  complain(error);
  process.exit();
});

// Node would exit 0 if the command were left waiting for something that can no longer happen.
const onStranded = (): void => complain(new Error('the command ended unfinished'));
process.once('beforeExit', onStranded);
run(process.argv.slice(2))
  .catch((error: unknown) => {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.clean : EXIT.unknown;
    else complain(error);
  })
  .finally(() => process.off('beforeExit', onStranded));
