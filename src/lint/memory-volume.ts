import { listAt, textAt, type FieldPath } from './fields.ts';
import { bytesAt, containersOf, type Container } from './pod-spec.ts';
import type { Workload } from './workload.ts';

const MEBIBYTE = 2 ** 20;

interface MemoryVolume {
  name: string;
  /** Of its `emptyDir`. */
  path: FieldPath;
  writers: string[];
  /** The most memory that its writers may have between them. */
  memoryLimit?: number;
}

/** Those that some container can write to. */
export function memoryVolumesOf(workload: Workload): MemoryVolume[] {
  const { object, podSpec } = workload;
  const containers = containersOf(workload);
  const podLimit = bytesAt(object, ...podSpec, 'resources', 'limits', 'memory') ?? Infinity;
  return listAt(object, ...podSpec, 'volumes').flatMap((volume, index) => {
    const name = textAt(volume, 'name');
    if (name === undefined || textAt(volume, 'emptyDir', 'medium') !== 'Memory') return [];
    const writers = containers.filter(({ mounts }) => mounts.some((each) => each.volume === name && !each.isReadOnly));
    if (writers.length === 0) return [];
    const limit = Math.min(podLimit, limitOf(writers));
    return {
      name,
      path: [...podSpec, 'volumes', index, 'emptyDir'],
      writers: writers.map((writer) => writer.name),
      memoryLimit: Number.isFinite(limit) ? limit : undefined,
    };
  });
}

/** As Kubernetes adds up a pod's: init containers run one at a time, and the rest together. */
function limitOf(containers: Container[]): number {
  let [together, alone] = [0, 0];
  for (const { isInit, memoryLimit = Infinity } of containers) {
    if (isInit) alone = Math.max(alone, memoryLimit);
    else together += memoryLimit;
  }
  return Math.max(together, alone);
}

/** Half of the limit, which leaves the other half to the programs. */
export function sizeLimitUnder(memoryLimit = 128 * MEBIBYTE): string {
  const half = memoryLimit / 2;
  return half >= MEBIBYTE ? `${String(Math.floor(half / MEBIBYTE))}Mi` : String(Math.ceil(half));
}
