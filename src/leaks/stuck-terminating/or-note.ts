import { messageOf } from '../../core/errors.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { isUnserved } from '../../platform/kube/api.ts';

/** The closer look goes on without what it cannot read, and the report says what that was. */
export async function orNote<Result>(
  { note, signal }: ReadContext,
  what: string,
  read: () => Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await read();
  } catch (error) {
    signal.throwIfAborted();
    note(`${what} were not checked: ${messageOf(error)}`, error);
    return undefined;
  }
}

/** There are none of a kind that the API server does not serve. */
export function unlessUnserved(error: unknown): never[] {
  if (isUnserved(error)) return [];
  throw error;
}
