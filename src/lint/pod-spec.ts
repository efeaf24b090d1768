import { posix } from 'node:path';
import { parseQuantity } from '../core/quantity.ts';
import { choiceAt, flagAt, listAt, textAt, type FieldPath } from './fields.ts';
import type { Workload } from './workload.ts';

export const PROPAGATIONS = ['None', 'HostToContainer', 'Bidirectional'];

const MEBIBYTE = 2 ** 20;
/** What a container has at /dev/shm without a volume. A volume there is for a program that needs more. */
export const RUNTIME_SHM_BYTES = 64 * MEBIBYTE;
const MEMORY_LIMIT = ['resources', 'limits', 'memory'];
const MEMORY_REQUEST = ['resources', 'requests', 'memory'];

export interface VolumeMount {
  path: FieldPath;
  volume: string;
  mountPath: string;
  /** The host's folder that it shows, where that is known. */
  hostPath?: string;
  propagation: string;
  isReadOnly: boolean;
}

export interface Container {
  path: FieldPath;
  name: string;
  /** An init container that is no sidecar: it ends before the others start. */
  isInit: boolean;
  memoryLimit?: number;
  memoryRequest?: number;
  mounts: VolumeMount[];
}

export interface MemoryVolume {
  name: string;
  /** Of its `emptyDir`. */
  path: FieldPath;
  writers: string[];
  /** The most memory that its writers may have between them. */
  memoryLimit?: number;
  /** The field that does most to set that limit, and its bytes. */
  limitedBy?: { field: FieldPath; bytes: number };
  /** The most that one of its writers, or the pod, requests. */
  memoryRequest: number;
  isSharedMemory: boolean;
}

export function containersOf({ object, podSpec }: Workload): Container[] {
  const hostPaths = new Map(
    listAt(object, ...podSpec, 'volumes').map((volume) => [textAt(volume, 'name'), textAt(volume, 'hostPath', 'path')]),
  );
  return ['initContainers', 'containers'].flatMap((list) =>
    listAt(object, ...podSpec, list).map((container, index) => ({
      path: [...podSpec, list, index],
      name: textAt(container, 'name') ?? String(index),
      isInit: list === 'initContainers' && textAt(container, 'restartPolicy') !== 'Always',
      memoryLimit: bytesAt(container, ...MEMORY_LIMIT),
      memoryRequest: bytesAt(container, ...MEMORY_REQUEST),
      mounts: listAt(container, 'volumeMounts').flatMap((mount, position) => {
        const [volume, mountPath] = [textAt(mount, 'name'), textAt(mount, 'mountPath')];
        if (volume === undefined || mountPath === undefined) return [];
        const source = hostPaths.get(volume);
        const subPath = textAt(mount, 'subPath') ?? textAt(mount, 'subPathExpr') ?? '';
        return {
          path: [...podSpec, list, index, 'volumeMounts', position],
          volume,
          mountPath: posix.resolve('/', mountPath),
          hostPath: source?.startsWith('/') ? posix.resolve(posix.join(source, subPath)) : undefined,
          propagation: choiceAt(PROPAGATIONS, mount, 'mountPropagation') ?? textAt(mount, 'mountPropagation') ?? 'None',
          isReadOnly: flagAt(mount, 'readOnly') === true,
        };
      }),
    })),
  );
}

/** To Kubernetes, a limit of 0 is no limit. */
export function bytesAt(root: unknown, ...path: FieldPath): number | undefined {
  const bytes = parseQuantity(textAt(root, ...path)?.trim() ?? '');
  return bytes !== undefined && bytes > 0 ? bytes : undefined;
}

/** Those that some container can write to. */
export function memoryVolumesOf(workload: Workload): MemoryVolume[] {
  const { object, podSpec } = workload;
  const containers = containersOf(workload);
  const podLimit = bytesAt(object, ...podSpec, ...MEMORY_LIMIT) ?? Infinity;
  return listAt(object, ...podSpec, 'volumes').flatMap((volume, index) => {
    const name = textAt(volume, 'name');
    if (name === undefined || !choiceAt(['Memory'], volume, 'emptyDir', 'medium')) return [];
    const writers = containers.filter(({ mounts }) => mounts.some((each) => each.volume === name && !each.isReadOnly));
    if (writers.length === 0) return [];
    const limit = Math.min(podLimit, limitOf(writers));
    const [largest] = writers.toSorted((a, b) => (b.memoryLimit ?? 0) - (a.memoryLimit ?? 0));
    const holder = podLimit === limit ? podSpec : (largest?.path ?? []);
    const bytes = bytesAt(object, ...holder, ...MEMORY_LIMIT);
    const requests = [bytesAt(object, ...podSpec, ...MEMORY_REQUEST), ...writers.map((each) => each.memoryRequest)];
    return {
      name,
      path: [...podSpec, 'volumes', index, 'emptyDir'],
      writers: writers.map((writer) => writer.name),
      memoryLimit: Number.isFinite(limit) ? limit : undefined,
      limitedBy: bytes === undefined ? undefined : { field: [...holder, ...MEMORY_LIMIT], bytes },
      memoryRequest: Math.max(...requests.map((request) => request ?? 0)),
      isSharedMemory: writers.some(({ mounts }) =>
        mounts.some((each) => each.volume === name && each.mountPath === '/dev/shm'),
      ),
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
export function sizeLimitUnder(memoryLimit: number): string {
  return quantityOf(memoryLimit / 2);
}

export function quantityOf(bytes: number): string {
  const mebibytes = Math.floor(bytes / MEBIBYTE);
  if (mebibytes === 0) return String(Math.ceil(bytes));
  return mebibytes % 1024 === 0 ? `${mebibytes / 1024}Gi` : `${mebibytes}Mi`;
}
