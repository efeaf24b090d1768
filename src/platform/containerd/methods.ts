// containerd's own services, which it serves on CRI's socket. These are the same in 1.6 and in 2.
import { stringMap, type Channel, type Method } from '../cri/channel.ts';
import type { Fields } from '../protobuf.ts';

/** One namespace of one containerd. */
export interface Containerd {
  channel: Channel;
  namespace: string;
  signal: AbortSignal;
}

export function callContainerd<Answer>(
  { channel, namespace, signal }: Containerd,
  method: Method,
  request: object = {},
  deadlineMs?: number,
): Promise<Answer> {
  return channel.call({ ...method, headers: { 'containerd-namespace': namespace } }, request, signal, deadlineMs);
}

export type Timestamp = { seconds: string; nanos: number } | null;

export function millisecondsOf(time: Timestamp): number {
  return time ? Number(time.seconds) * 1000 + Math.floor(time.nanos / 1e6) : 0;
}

const field =
  (type: string, rule?: 'repeated') =>
  (id: number): Fields[string] => ({ id, type, rule });
const [text, texts, int64, time] = [field('string'), field('string', 'repeated'), field('int64'), field('Timestamp')];

const MESSAGES = {
  Timestamp: { seconds: int64(1), nanos: field('int32')(2) },
  Descriptor: { digest: text(2) },
  Status: { code: field('int32')(1) },
};

/** Each list has its items in its first field. */
function list(service: string, name: string, request: Fields, item: Fields, isStream = false): Method {
  const response = { items: field('Item', 'repeated')(1) };
  const messages = { ...MESSAGES, Item: item };
  return { service: `containerd.services.${service}`, name, request, response, messages, isStream };
}

const FILTERS = { filters: texts(1) };
const SNAPSHOT = { snapshotter: text(1), key: text(2) };

export const LIST_NAMESPACES = list('namespaces.v1.Namespaces', 'List', {}, { name: text(1) });

export const LIST_PLUGINS = list('introspection.v1.Introspection', 'Plugins', FILTERS, {
  type: text(1),
  id: text(2),
  exports: stringMap(5),
  initError: field('Status')(7),
});

/** The plain list has every container's spec in one message, which passes containerd's limit on a crowded node. */
export const LIST_CONTAINERS = list(
  'containers.v1.Containers',
  'ListStream',
  FILTERS,
  { id: text(1), labels: stringMap(2), image: text(3), snapshotter: text(6), snapshotKey: text(7) },
  true,
);

export const LIST_IMAGES = list('images.v1.Images', 'List', FILTERS, {
  name: text(1),
  labels: stringMap(2),
  target: field('Descriptor')(3),
});

export const LIST_SNAPSHOTS = list(
  'snapshots.v1.Snapshots',
  'List',
  { snapshotter: text(1), filters: texts(2) },
  { key: text(1), parent: text(2), kind: field('int32')(3), createdAt: time(4), labels: stringMap(6) },
  true,
);

export const LIST_MOUNTS = list('snapshots.v1.Snapshots', 'Mounts', SNAPSHOT, {
  type: text(1),
  source: text(2),
  options: texts(4),
});

export const SNAPSHOT_USAGE: Method = {
  service: 'containerd.services.snapshots.v1.Snapshots',
  name: 'Usage',
  request: SNAPSHOT,
  response: { size: int64(1), inodes: int64(2) },
};

export const LIST_BLOBS = list(
  'content.v1.Content',
  'List',
  FILTERS,
  { digest: text(1), size: int64(2), createdAt: time(3), labels: stringMap(5) },
  true,
);

export const LIST_INGESTS = list('content.v1.Content', 'ListStatuses', FILTERS, {
  updatedAt: time(2),
  ref: text(3),
  offset: int64(4),
});

export const LIST_LEASES = list('leases.v1.Leases', 'List', FILTERS, {
  id: text(1),
  createdAt: time(2),
  labels: stringMap(3),
});

export const LIST_LEASED = list('leases.v1.Leases', 'ListResources', { id: text(1) }, { id: text(1), type: text(2) });
