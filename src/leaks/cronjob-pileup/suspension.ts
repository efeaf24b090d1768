import { createHash } from 'node:crypto';
import { parseJson } from '../../platform/kube/json.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';

/** Set in the same patch as `suspend`. It outlasts the Event, and is what an undo goes by where there is no journal. */
export const SUSPENDED_ANNOTATION = 'kubebilge.dev/suspended';

type Versioned = ApiMetadata & { generation?: number };

/** The annotation's value, as JSON. */
export interface SuspensionMark {
  id: string;
  by: string;
  at: string;
  /** As the suspension left it: see `stateOf`. */
  state: string;
}

/** Changes with a CronJob's spec, labels and annotations, and not with its status. */
export function stateOf({ generation = 0, labels = {}, annotations = {} }: Versioned): string {
  const sorted = (map: object): unknown[] =>
    Object.entries(map)
      .filter(([key]) => key !== SUSPENDED_ANNOTATION)
      .sort(([a], [b]) => (a < b ? -1 : 1));
  const digest = createHash('sha256').update(JSON.stringify([sorted(labels), sorted(annotations)]));
  return `${generation}/${digest.digest('hex').slice(0, 12)}`;
}

export function stateOnceSuspended(before: Versioned): string {
  return stateOf({ ...before, generation: (before.generation ?? 0) + 1 });
}

export function markOf({ annotations }: ApiMetadata): Partial<SuspensionMark> {
  return parseJson(annotations?.[SUSPENDED_ANNOTATION] ?? '') ?? {};
}
