// What the source gives, and what the rule and its actions both make of it.
import type { Held } from '../../core/held.ts';
import type { Step } from '../../core/step.ts';

/** What keeps a leftover from the collector. */
export interface Hold {
  /** A `pull` is the lease that containerd's client takes for a pull, an import or an unpack, and drops at its end. */
  kind: 'pull' | 'lease' | 'pin';
  name: string;
  /** Set for a pinned snapshot. */
  snapshotter?: string;
  createdAt: number;
  /** When anything under it was last made or written. */
  activeAt: number;
  expiresAt?: number;
  /** No pull makes such a snapshot. A container that is being made has one for a moment, and some programs for long. */
  keepsMountable?: boolean;
}

/** A snapshot, blob or ingest that no image or container owns. */
export interface Leftover {
  kind: 'snapshot' | 'blob' | 'ingest';
  name: string;
  createdAt: number;
  /** None for a blob that another namespace has too. */
  diskBytes: number;
  inodes: number;
  /** A snapshot that someone may have mounted, and written to. */
  isMountable?: boolean;
  /** Indexes of `holds`. */
  holds: number[];
}

export interface ImageLeftovers {
  /** When containerd last made its socket. */
  startedAt?: number;
  /** Only those that have not expired. */
  holds: Hold[];
  leftovers: Leftover[];
}

export interface CollectGarbageStep extends Step {
  action: 'collect-image-data';
}

export interface DeleteLeaseStep extends Step {
  action: 'delete-pull-lease';
}

/** The API shows nothing while one layer is unpacked, and a large one takes many minutes. */
const SILENT_MS = 3_600_000;

/** Why a pull may still be under way; undefined if it was cut short. CRI's own pulls end with containerd. */
export function whyMayBePulling(
  { activeAt }: Hold,
  { startedAt = 0 }: Pick<ImageLeftovers, 'startedAt'>,
  now: number,
): string | undefined {
  return activeAt >= startedAt && now - activeAt < SILENT_MS ? 'its pull may still be under way' : undefined;
}

/** What makes it disruptive to run the collector, as deleting a lease does too. */
export function whyCollectingMayHarm({ leftovers }: ImageLeftovers): string | undefined {
  const mountable = leftovers.find(({ holds, isMountable }) => holds.length === 0 && isMountable);
  return mountable && `snapshot ${mountable.name} would go, and someone may still have it mounted`;
}

/** Only such a lease is ever deleted. */
export function isOnlyPull({ kind, keepsMountable }: Hold): boolean {
  return kind === 'pull' && !keepsMountable;
}

export function identityOfLease({ name, createdAt }: Hold): string {
  return `lease ${name}@${createdAt}`;
}

export function heldByAll(leftovers: Leftover[]): Required<Pick<Held, 'diskBytes' | 'inodes'>> {
  const sumOf = (field: 'diskBytes' | 'inodes'): number => leftovers.reduce((sum, each) => sum + each[field], 0);
  return { diskBytes: sumOf('diskBytes'), inodes: sumOf('inodes') };
}
