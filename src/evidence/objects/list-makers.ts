import type { KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { pluralOf, type Kind } from './census.ts';
import { isEvents } from './database.ts';
import { MakerTally, type MakerMetadata } from './maker-tally.ts';
import type { Maker } from './maker.ts';

export interface MakerListing {
  makers: Maker[];
  listed: number;
  /** Only the first objects, by namespace and name, were listed. */
  isSample: boolean;
}

interface Wish {
  signal: AbortSignal;
  namespace?: string;
  /** The API server's own count. */
  count: number;
  /** Gets the metadata whole. */
  onEach?: (metadata: MakerMetadata) => void;
}

/** The cache answers in one piece, which the API server must hold in memory. */
const MOST_FROM_CACHE = 100_000;
const SAMPLE = 10_000;

class Enough extends Error {}

export async function listMakers(api: KubeApi, kind: Kind, wish: Wish): Promise<MakerListing> {
  const { namespace, count, onEach, signal } = wish;
  // Only a consistent list has pages. Events have no cache, so one list of them all would be read from etcd.
  const consistent = isEvents(kind.resource) || count > MOST_FROM_CACHE;
  let tally = new MakerTally(kind.kind);
  let isSample = false;
  try {
    await api.fold(
      resourcePath(kind.apiVersion, pluralOf(kind), namespace),
      { signal, consistent, metadataOnly: true, brief: !onEach },
      () => (tally = new MakerTally(kind.kind)),
      (_, { metadata }: { metadata: MakerMetadata }) => {
        if (consistent && tally.count === SAMPLE) throw new Enough();
        tally.add(metadata);
        onEach?.(metadata);
      },
    );
  } catch (error) {
    if (!(error instanceof Enough)) throw error;
    isSample = true;
  }
  return { makers: tally.makers(), listed: tally.count, isSample };
}
