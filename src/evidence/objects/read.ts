import pMap from 'p-map';
import { groupBy } from '../../core/collections.ts';
import { messageOf } from '../../core/errors.ts';
import { formatCount, listed } from '../../core/prose.ts';
import { ApiError, CONVERSION_FAILED, isUnserved } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { failureCodeOf } from '../read.ts';
import { Unavailable, type ReadContext } from '../source.ts';
import { groupOf, pluralOf, type Kind, type ObjectCensus, type ObjectCollector, type UnlistedKind } from './census.ts';
import type { ObjectCounts } from './counts.ts';
import { discoverKinds } from './discover.ts';

/** Pods have a census of their own. Events are many by nature, and expire by themselves. */
const LEFT_OUT = new Set(['pods', 'events', 'events.events.k8s.io']);
const LISTS_AT_ONCE = 6;
/** Listing a kind that has flooded is what tips an API server over. */
const MOST_OBJECTS = 100_000;
/** The counts are a minute or two old. They spare empty kinds their lists where that hides nothing, or saves much. */
const COUNTS_LAG_MS = 5 * 60_000;
const MOST_KINDS_UNCOUNTED = 100;
/** An aggregated API's server is down, which discovery may not show yet, or it does not serve such a list. */
const AGGREGATED_REFUSALS = [400, 405, 406, 501, 503];

export async function readObjects(
  context: ReadContext,
  { 'object-counts': { counts } = { counts: {} } }: { 'object-counts'?: ObjectCounts },
): Promise<ObjectCensus> {
  const { api, namespace, consistent, youngestMs = 0, signal } = context;
  const listedAt = context.now();
  const collectors = (context.collectors ?? []) as readonly ObjectCollector[];
  const tallies = await Promise.all(collectors.map(async ({ load }) => (await load())(listedAt)));
  const { kinds, alternates, undiscovered } = await discoverKinds(api(), signal);
  const trustsCounts = youngestMs >= COUNTS_LAG_MS || kinds.length > MOST_KINDS_UNCOUNTED;
  const wanted = kinds.filter(
    ({ resource, namespaced }) =>
      !LEFT_OUT.has(resource) &&
      (namespaced || namespace === undefined) &&
      collectors.some(({ fewest = 0 }) => (counts[resource] ?? fewest) >= fewest) &&
      (!trustsCounts || counts[resource] !== 0),
  );

  async function list(kind: Kind): Promise<UnlistedKind[]> {
    if ((counts[kind.resource] ?? 0) > MOST_OBJECTS) return [{ ...kind, code: 'too-many' }];
    try {
      const passes = await api().fold(
        resourcePath(kind.apiVersion, pluralOf(kind), namespace),
        { metadataOnly: true, brief: true, consistent, signal },
        () => tallies.map((tally) => tally.begin(kind)),
        (all, { metadata }: ApiObject) => all.forEach((pass) => pass.add(metadata)),
      );
      for (const pass of passes) pass.end();
      return [];
    } catch (error) {
      signal.throwIfAborted();
      // Its definition has been deleted since discovery.
      if (isUnserved(error)) return [];
      const isConversion = error instanceof ApiError && error.causes.includes(CONVERSION_FAILED);
      const code = isAddOnUnavailable(kind, error) ? 'unavailable' : failureCodeOf(error);
      return [{ ...kind, code: isConversion ? 'conversion' : code, message: messageOf(error) }];
    }
  }

  const failed = (await pMap(wanted, list, { concurrency: LISTS_AT_ONCE })).flat();
  const unconverted = failed.filter(({ code }) => code === 'conversion');
  // In the version that it is stored in, a kind needs no conversion.
  const rescued = new Set<string>();
  for (const kind of alternates) {
    const isWanted = !rescued.has(kind.resource) && unconverted.some(({ resource }) => resource === kind.resource);
    if (isWanted && (await list(kind)).length === 0) rescued.add(kind.resource);
  }
  const unlisted = failed.filter(({ resource }) => !rescued.has(resource));
  const census = { listedAt, unlisted, unconverted, undiscovered };
  noteGaps(census, context);
  return tallies.reduce((all, tally) => ({ ...all, ...tally.result() }), census);
}

function isAddOnUnavailable(kind: Kind, error: unknown): boolean {
  const group = groupOf(kind);
  const isAddOn = group.includes('.') && !group.endsWith('.k8s.io');
  return isAddOn && error instanceof ApiError && AGGREGATED_REFUSALS.includes(error.status);
}

function noteGaps({ unlisted, undiscovered }: ObjectCensus, { note }: ReadContext): void {
  const gap = new Unavailable();
  if (undiscovered.length > 0) note(`the kinds of ${listed(undiscovered)} were not checked: no answer`, gap);
  for (const [code, kinds] of groupBy(unlisted, (kind) => kind.code)) {
    const [why, cause] = {
      forbidden: ['listing them is forbidden', new ApiError('', 403)] as const,
      'too-many': [`more than ${formatCount(MOST_OBJECTS)} of a kind are not listed`, gap] as const,
      conversion: ['their conversion webhook fails', gap] as const,
      unavailable: [kinds[0]?.message, gap] as const,
      error: [kinds[0]?.message, new Error()] as const,
    }[code];
    note(`${listed(kinds.map(({ resource }) => resource))} were not checked: ${why ?? ''}`, cause);
  }
}
