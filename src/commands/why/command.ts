import { InputError } from '../../core/errors.ts';
import type { Report } from '../../core/report.ts';
import { choose } from '../choices.ts';
import { inspecting } from '../inspection.ts';
import type { WhyFlags } from '../options.ts';
import { print } from '../publish.ts';
import { readBooks, type Reach } from './live.ts';
import { reportOfBooks } from './report.ts';

export async function why(flags: WhyFlags): Promise<number> {
  const { demo, from, watch, resource, scope } = flags;
  if (demo && from) throw new InputError('--demo does not go with --from');
  if (watch !== undefined && (demo ?? from))
    throw new InputError('--watch reads a live node twice; for growth in a recording, give --from two snapshots');
  if (resource === 'database' && scope === 'node')
    throw new InputError("the database is the cluster's, and no node's; leave out --scope node");
  const choices = await choose(flags);
  if (demo ?? from) return print(await (await import('./saved.ts')).reportOfSaved(flags), flags, choices.settings);
  const books = await inspecting(
    { ...flags, scope: resource === 'database' ? 'cluster' : scope },
    { ...choices, rules: [] },
    async (inspection) =>
      readBooks(flags, (await inspection.observe()).snapshot.origin, { ...inspection, settings: choices.settings }),
    { sources: [], standIns: [] },
  );
  return print(reportOfBooks(books, flags), flags, choices.settings);
}

/** For a node that the operator's rights do not reach into. `obstacle` says why not. */
export async function whyFromAfar(flags: WhyFlags, reach: Reach, obstacle: string): Promise<Report> {
  const { context, server } = reach.api();
  const books = await readBooks(flags, { scopes: ['cluster'], context, server }, reach).catch((error: unknown) => {
    throw error instanceof InputError ? new InputError(obstacle, { cause: error }) : error;
  });
  return reportOfBooks({ ...books, notes: [`Nothing was run on the node: ${obstacle}`, ...books.notes] }, flags);
}
