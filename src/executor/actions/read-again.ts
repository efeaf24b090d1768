import type { Parts, SourceName } from '../../model/snapshot.ts';
import { sources } from '../../sources/index.ts';
import { readSnapshot } from '../../sources/read.ts';
import type { ActionContext } from '../action.ts';

/** A consistent reading of some sources, for a step that no rule has confirmed. Throws unless all of them answer. */
export async function readPartsAgain<Name extends SourceName>(
  names: Name[],
  context: ActionContext,
): Promise<Pick<Parts, Name>> {
  const { parts, sources: statuses } = await readSnapshot(
    sources,
    names,
    { ...context, consistent: true },
    context.snapshot.origin,
  );
  const missing = statuses.find(({ name, status }) => status !== 'ok' && (names as string[]).includes(name));
  if (missing) throw new Error(`${missing.name} could not be read again: ${missing.detail ?? ''}`);
  return parts as Pick<Parts, Name>;
}
