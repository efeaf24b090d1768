import type { Kind } from '../../evidence/objects/census.ts';
import { isEvents } from '../../evidence/objects/database.ts';
import { countOf, type Maker } from '../../evidence/objects/maker.ts';

/** A kind that has enough objects for a flood. */
export interface Stock extends Kind {
  count: number;
  /** Those that may be part of a flood, and the largest few whatever they are. The largest first. */
  makers: Maker[];
  /** Only its first objects were listed. */
  isSample?: boolean;
  /** How many stand for something that exists, and are left out of `makers`. */
  records?: number;
}

/** What a Deployment says of its own history. */
export interface History {
  uid: string;
  limit?: number;
  collisions?: number;
}

export interface MakerDetails {
  /** The kinds that the census leaves out for their numbers. */
  sampled: Stock[];
  /** These take the place of the census's stocks of their kinds. */
  withoutRecords?: Stock[];
  /** Of those in `LIVE_THINGS` that could be counted, in the whole cluster. */
  counts: Record<string, number>;
  podsIn: { namespace: string; count: number }[];
  histories: History[];
  /** Where pods are Pending, and since when. Read only beside many generated namespaces. */
  pendingIn?: { namespace: string; since: number }[];
}

export interface OwnerParts {
  /** `made` is unset in a snapshot that did not look for makers. */
  objects: { made?: Stock[] };
  'maker-details': MakerDetails;
}

/** No kind with fewer is looked into. */
export const FEWEST_OBJECTS = 100;
/** What other objects commonly stand for. */
export const LIVE_THINGS = ['pods', 'nodes', 'persistentvolumes', 'namespaces', 'services'];
export const LARGEST_NAMED = 3;

/** Many owners with a few objects each are a healthy cluster. */
const FEWEST_OF_AN_OWNER = 50;
const FEWEST_WITHOUT_OWNER = 10;

/** Whether this maker's objects, if there are enough, are a flood that no other rule reports. */
export function mayFlood({ resource }: Kind, { naming, owner, merged, count }: Maker): boolean {
  if (naming === 'chosen' || isEvents(resource) || ['nodes', 'persistentvolumes'].includes(resource)) return false;
  if (resource === 'jobs.batch' && (!owner || owner.kind === 'CronJob')) return false;
  if (owner || naming === 'revision') return !merged && count >= FEWEST_OF_AN_OWNER;
  return count >= FEWEST_WITHOUT_OWNER;
}

export function stockOf(kind: Kind, makers: Maker[]): Stock {
  return {
    ...kind,
    count: countOf(makers),
    makers: makers.filter((maker, rank) => rank < LARGEST_NAMED || mayFlood(kind, maker)),
  };
}
