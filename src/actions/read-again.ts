import { readSnapshot } from '../evidence/read.ts';
import { alreadyRead, type PartsOf, type Source } from '../evidence/source.ts';
import type { ActionContext } from './action.ts';

/**
 * A consistent reading of some sources, for a step that no rule has confirmed. Throws unless all of them answer. Those in
 * `fromBatch` are not read again.
 */
export async function readPartsAgain<Wanted extends Source>(
  wanted: Wanted[],
  context: ActionContext,
  fromBatch: Source[] = [],
): Promise<PartsOf<Wanted>> {
  const known: Record<string, unknown> = context.snapshot.parts;
  const standIns = fromBatch
    .filter(({ name }) => known[name] !== undefined)
    .map((source) => alreadyRead(source, known[source.name]));
  const environment = { ...context, consistent: true };
  const { parts, sources } = await readSnapshot(wanted, environment, context.snapshot.origin, standIns);
  const missing = sources.find(({ name, status }) => status !== 'ok' && wanted.some((each) => each.name === name));
  if (missing) throw new Error(`${missing.name} could not be read again: ${missing.detail ?? ''}`);
  return parts as PartsOf<Wanted>;
}
