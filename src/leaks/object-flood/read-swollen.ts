// A flood inside one object: a list that is added to and never trimmed. Metadata does not show it, so whole objects are
// read, but only of a kind for which the API server has been sent a very large one.
import { messageOf } from '../../core/errors.ts';
import { pluralOf, type Kind } from '../../evidence/objects/census.ts';
import type { ObjectCounts } from '../../evidence/objects/counts.ts';
import { isEvents, LARGE_OBJECT_BYTES } from '../../evidence/objects/database.ts';
import { discoverKinds } from '../../evidence/objects/discover.ts';
import type { MakerMetadata } from '../../evidence/objects/maker-tally.ts';
import { Unavailable, type ReadContext } from '../../evidence/source.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Swollen } from './judge-swollen.ts';

/** The first two hold data that is not bilge's to read. A definition is large by nature. */
const NEVER_READ = ['secrets', 'configmaps', 'customresourcedefinitions.apiextensions.k8s.io'];
const MOST_OBJECTS = 5000;
const MOST_BYTES = 64 * 2 ** 20;
const FEWEST_ENTRIES = 1000;

export async function readSwollenObjects(
  context: ReadContext,
  { 'object-counts': { counts, largeWrites = {} } }: { 'object-counts': ObjectCounts },
): Promise<Swollen[]> {
  const { api, signal, note } = context;
  const suspects = Object.keys(largeWrites).filter((resource) => !NEVER_READ.includes(resource) && !isEvents(resource));
  if (suspects.length === 0) return [];
  const found = new Map<string, Swollen>();
  for (const kind of (await discoverKinds(api(), signal)).kinds.filter(({ resource }) => suspects.includes(resource))) {
    try {
      if ((counts[kind.resource] ?? 0) > MOST_OBJECTS) throw new Unavailable('there are too many to read whole');
      await readKind(kind, found, context);
    } catch (error) {
      signal.throwIfAborted();
      note(
        `a very large one of the ${kind.resource} was written, and not all were checked: ${messageOf(error)}`,
        error,
      );
    }
  }
  return [...found.values()];
}

async function readKind(kind: Kind, found: Map<string, Swollen>, { api, signal }: ReadContext): Promise<void> {
  await api().fold(
    resourcePath(kind.apiVersion, pluralOf(kind)),
    { signal },
    () => ({ bytes: 0 }),
    (read, body: { metadata: MakerMetadata }) => {
      const bytes = JSON.stringify(body).length;
      const [longest] = bytes < LARGE_OBJECT_BYTES ? [] : longListsIn(body, []).sort((a, b) => b.entries - a.entries);
      const { namespace, name, uid, managedFields = [] } = body.metadata;
      const manager = managedFields.toSorted((a, b) => ((a.time ?? '') < (b.time ?? '') ? -1 : 1)).at(-1)?.manager;
      if (longest)
        found.set(uid, { kind: kind.kind, resource: kind.resource, namespace, name, uid, manager, bytes, ...longest });
      read.bytes += bytes;
      if (read.bytes > MOST_BYTES) throw new Unavailable('they are too large to read whole');
    },
  );
}

/** A map counts as a list. */
function longListsIn(value: unknown, path: string[]): Pick<Swollen, 'field' | 'entries' | 'distinct'>[] {
  if (typeof value !== 'object' || value === null) return [];
  const entries = Object.entries(value);
  if (entries.length < FEWEST_ENTRIES) return entries.flatMap(([key, inner]) => longListsIn(inner, [...path, key]));
  const distinct = Array.isArray(value) ? new Set(value.map((item) => JSON.stringify(item))).size : entries.length;
  return [{ field: path.join('.'), entries: entries.length, distinct }];
}
