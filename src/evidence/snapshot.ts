import type { Scope, SourceStatus } from '../core/report.ts';
import type { ClusterParts } from './cluster/cluster.ts';
import type { DeletedFile } from './deleted-files/deleted-file.ts';
import type { Image } from './images/image.ts';
import type { NodeParts } from './node/node.ts';
import type { PressureParts } from './pressure/pressure.ts';

/** What the shared sources read, by source name. A leak's own parts have a type of their own, in its folder. */
export type Parts = ClusterParts & NodeParts & PressureParts & { images: Image[]; 'deleted-files': DeletedFile[] };

/** The shared parts that a reader or a rule is sure to be given, and those that it may be. */
export type Given<Sure extends keyof Parts, Maybe extends keyof Parts = never> = Pick<Parts, Sure> &
  Partial<Pick<Parts, Maybe>>;

/** Where a snapshot was taken. */
export interface Origin {
  scopes: Scope[];
  context?: string;
  server?: string;
  /** Set when only some namespaces were read: see core/namespaces.ts. */
  namespace?: string;
  /** Nobody chose those: they are what a dump happens to hold. */
  isIncidental?: boolean;
}

/** All that the rules see: plain data, with a part for each source that answered. */
export interface Snapshot<OwnParts = unknown> {
  /** The rules' only clock. */
  takenAt: number;
  origin: Origin;
  sources: SourceStatus[];
  parts: Partial<Parts & OwnParts>;
}

export function hasPart({ parts }: Pick<Snapshot, 'parts'>, name: string): boolean {
  return (parts as Record<string, unknown>)[name] !== undefined;
}
