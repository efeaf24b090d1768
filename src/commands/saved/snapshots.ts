import { InputError } from '../../core/errors.ts';
import { whyNotComparable } from '../../engine/forecast/growth.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';
import { openSnapshot } from '../config/snapshot-file.ts';
import type { SnapshotFile } from './files.ts';

export interface OpenedSnapshot {
  name: string;
  snapshot: Snapshot;
}

/** One snapshot, or two that can be compared. */
export function openSnapshots(files: SnapshotFile[]): { later: OpenedSnapshot; earlier?: OpenedSnapshot } {
  const [later, earlier, third] = files
    .map(({ name, content }) => ({ name, snapshot: openSnapshot(name, content) }))
    .sort((a, b) => b.snapshot.takenAt - a.snapshot.takenAt);
  if (!later || third) throw new InputError('--from takes one snapshot, or two to show growth');
  const obstacle = earlier && whyNotComparable(earlier.snapshot, later.snapshot);
  if (obstacle) throw new InputError(`cannot compare ${earlier.name} with ${later.name}: ${obstacle}`);
  return { later, earlier };
}
