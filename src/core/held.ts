import { counted, listed } from './prose.ts';
import { formatBytes } from './quantity.ts';

export const UNITS = ['bytes', 'cores', 'objects'] as const;
export type Unit = (typeof UNITS)[number];

interface Measure {
  unit: Unit;
  /** "3 pods" */
  words: (amount: number) => string;
  /** Its label in the metrics, where that is not its name here. */
  label?: string;
  /** How many of the amount make one of the unit. */
  perUnit?: number;
}

function objects(one: string, many?: string): Measure {
  return { unit: 'objects', words: (count) => counted(count, one, many) };
}

function bytes(label: string, what = label): Measure {
  return { unit: 'bytes', label, words: (amount) => `${formatBytes(amount)} of ${what}` };
}

const MEASURES = {
  pods: objects('pod'),
  jobs: objects('Job'),
  nodes: objects('node'),
  cpuMillicores: {
    unit: 'cores',
    label: 'requested_cpu',
    perUnit: 1000,
    words: (millicores) => `${Math.round(millicores) / 1000} CPU requested`,
  },
  requestedMemoryBytes: bytes('requested_memory', 'memory requested'),
  memoryBytes: bytes('memory'),
  diskBytes: bytes('disk'),
  inodes: objects('inode'),
  mounts: objects('mount'),
  containers: objects('container'),
  sandboxes: objects('sandbox', 'sandboxes'),
  units: objects('systemd unit'),
  images: objects('image'),
  pids: objects('PID'),
  addresses: objects('address', 'addresses'),
  hostPorts: objects('host port'),
  loopDevices: objects('loop device'),
  cgroups: objects('cgroup'),
  inotifyInstances: { ...objects('inotify instance'), label: 'inotify_instances' },
  inotifyWatches: { ...objects('inotify watch', 'inotify watches'), label: 'inotify_watches' },
  volumes: objects('volume'),
  attachments: objects('attachment'),
  storageBytes: bytes('storage'),
  objects: objects('object'),
} satisfies Record<string, Measure>;

export type Resource = keyof typeof MEASURES;
export const RESOURCES = Object.keys(MEASURES) as readonly Resource[];

export function measureOf(resource: Resource): Measure {
  return MEASURES[resource];
}

/** Amounts that a leak holds, or that an action freed. `memoryBytes` is in use; `requestedMemoryBytes` is only reserved. */
export type Held = Partial<Record<Resource, number>>;

export function sumHeld(amounts: Iterable<Held | undefined>): Held {
  const total: Held = {};
  for (const amount of amounts) {
    for (const resource of RESOURCES) {
      const value = amount?.[resource];
      if (value !== undefined) total[resource] = (total[resource] ?? 0) + value;
    }
  }
  return total;
}

/** "32 MiB of memory and 1 mount", or "nothing" */
export function describeHeld(held: Held): string {
  const amounts = RESOURCES.flatMap((resource) => (held[resource] ? MEASURES[resource].words(held[resource]) : []));
  return amounts.length === 0 ? 'nothing' : listed(amounts, Infinity);
}
