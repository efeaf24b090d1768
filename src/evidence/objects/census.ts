// Every kind but pods and Events is listed once, by metadata alone. A leak that wants them hands that census a collector.
import type { ApiMetadata } from '../../platform/kube/metadata.ts';
import type { Collector } from '../pods/census.ts';

/** A kind that the API server stores, in the version that it prefers. */
export interface Kind {
  apiVersion: string;
  kind: string;
  /** As kubectl and the API server's metrics name it: `secrets`, `jobs.batch`. */
  resource: string;
  namespaced: boolean;
}

export interface UnlistedKind extends Kind {
  /** `too-many`: it was not asked for. `conversion`: its conversion webhook fails. */
  code: 'forbidden' | 'too-many' | 'conversion' | 'unavailable' | 'error';
  /** The server's own words. */
  message?: string;
}

/** The collectors' results lie beside these fields. */
export interface ObjectCensus {
  /** When it began. */
  listedAt: number;
  unlisted: UnlistedKind[];
  /** Those whose conversion webhook fails, even if they could be listed in another version. */
  unconverted: UnlistedKind[];
  /** The APIs whose kinds are not known, by the names of their APIServices. */
  undiscovered: string[];
}

/** One pass over one kind. A list that breaks off gets a new one. */
export interface KindTally {
  /** Keep no annotation's value unless it is known: kubectl's last-applied-configuration may hold a Secret's data. */
  add(metadata: ApiMetadata): void;
  /** The kind was listed whole. Kinds end in no fixed order. */
  end(): void;
}

/** A collector's state during one census. */
export interface ObjectTally<Found = object> {
  begin(kind: Kind): KindTally;
  result(): Found;
}

export type ObjectCollector<Found = object> = Omit<Collector, 'load'> & {
  /** It has no use for a kind of which the API server counts fewer. A kind that no collector wants is not listed. */
  fewest?: number;
  load: () => Promise<(listedAt: number) => ObjectTally<Found>>;
};

export function pluralOf({ resource }: Pick<Kind, 'resource'>): string {
  return resource.replace(/\..*/, '');
}

/** '' for the core group. */
export function groupOf({ apiVersion }: Pick<Kind, 'apiVersion'>): string {
  return apiVersion.replace(/\/?[^/]*$/, '');
}
