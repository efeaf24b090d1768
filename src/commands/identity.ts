// A command that is pasted without the --as of the run that printed it would act with other rights than were meant.
import type { Report } from '../core/report.ts';
import { shellCommand } from '../core/shell.ts';
import type { ClusterFlags } from './options.ts';

/** How those that reach a cluster begin. Nothing further in is touched, since it may be inside a quoted name. */
const PROGRAM = /^(?:kubectl|bilge (?:scan|reclaim|relieve|why|history|undo|snapshot|ui))(?= |$)/;
const COMMAND_FIELDS = ['command', 'commands', 'undo'];

export function identityFlags({ as, asUid, asGroup = [] }: ClusterFlags): string[] {
  return [
    ...(as === undefined ? [] : ['--as', as]),
    ...(asUid === undefined ? [] : ['--as-uid', asUid]),
    ...asGroup.flatMap((group) => ['--as-group', group]),
  ];
}

/** The report, with the run's impersonation in every command of it: those in fields of their own, and those in prose. */
export function withIdentity(report: Report, flags: ClusterFlags): Report {
  const words = identityFlags(flags);
  if (words.length === 0) return report;
  const aim = (command: string): string =>
    command.replace(PROGRAM, (program) => `${program} ${shellCommand(...words)}`);
  // A fleet's limits and accounts are large, and hold no command.
  const untouched = ['subject', 'limits', ...(report.command === 'why' ? [] : ['accounts'])];
  function visit(value: unknown, field = ''): unknown {
    if (typeof value === 'string') {
      if (COMMAND_FIELDS.includes(field)) return aim(value);
      return value.replace(/`([^`]*)`/g, (_, command: string) => `\`${aim(command)}\``);
    }
    if (Array.isArray(value)) return value.map((each) => visit(each, field));
    if (typeof value !== 'object' || value === null || untouched.includes(field)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, visit(each, key)]));
  }
  const { as, asGroup } = flags;
  const aimed = visit(report) as Report;
  return { ...aimed, coverage: { ...aimed.coverage, as, asGroups: asGroup } };
}
