import pMap from 'p-map';
import { kubeletsContainerd } from '../../evidence/containerd/connect.ts';
import { nameOfStored, PIN_LABEL, type StoredThing } from '../../evidence/containerd/owners.ts';
import { waitUntilApart } from '../../evidence/node/second-sighting.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { Containerd } from '../../platform/containerd/methods.ts';
import {
  listBlobs,
  listLeases,
  listNamespaces,
  listSnapshots,
  readLayout,
  readSnapshotUsage,
  readStore,
} from '../../platform/containerd/read-store.ts';
import { whyMayBePulling, type Hold, type ImageLeftovers, type Leftover } from './leftovers.ts';
import { findUnowned, holdOf, isAnOwner, isMountable, kindOfStored, timeOfStored } from './survey.ts';

type Unowned = [StoredThing, Hold[]][];

const PARALLEL_CALLS = 4;

export async function readImageLeftovers(
  context: ReadContext,
  { kubelet, runtime }: Given<'kubelet' | 'runtime'>,
): Promise<ImageLeftovers> {
  const containerd = await kubeletsContainerd(context, kubelet, 'leases and layers');
  const sandboxIds = new Set(runtime.sandboxes.map(({ id }) => id));
  const layout = await readLayout(containerd.channel, context.signal);
  const socket = kubelet.runtimeEndpoint?.replace(/^unix:(\/\/)?/, '') ?? '';
  const startedAt = (await context.host.reader(context)('fileStatus', socket, 'follow'))?.changedAt;
  const isPulling = (hold: Hold): boolean =>
    hold.kind === 'pull' && whyMayBePulling(hold, { startedAt }, context.now()) !== undefined;

  // Without a lease or a pin, the collector takes what nothing owns. A whole store has every container's spec in it.
  const pinned = [`labels."${PIN_LABEL}"`];
  const [leases, ...pins] = await Promise.all([
    listLeases(containerd),
    listSnapshots(containerd, layout, pinned),
    listBlobs(containerd, pinned),
  ]);
  const isHeld =
    pins.flat().length > 0 || leases.some((lease) => !isAnOwner(lease, sandboxIds) && !isPulling(holdOf(lease)));
  const look = async (): Promise<Unowned> => [
    ...findUnowned(await readStore(containerd, layout), sandboxIds, context.now()),
  ];
  const unowned = isHeld ? await lasting(context, look) : [];
  if (unowned.length === 0) return { holds: [], leftovers: [] };

  const holds = [...new Set(unowned.flatMap(([, own]) => own))];
  const indexes = new Map(holds.map((hold, index) => [hold, index]));
  const shared = await blobsOfOtherNamespaces(containerd);
  const leftovers = await pMap(
    unowned,
    async ([thing, own]): Promise<Leftover> => ({
      kind: kindOfStored(thing),
      name: nameOfStored(thing),
      createdAt: timeOfStored(thing),
      isMountable: isMountable(thing) || undefined,
      holds: own.flatMap((hold) => indexes.get(hold) ?? []),
      // To measure a layer that is being unpacked, containerd would walk it.
      ...((own.some(isPulling) ? undefined : await measure(containerd, thing, shared)) ?? { diskBytes: 0, inodes: 0 }),
    }),
    { concurrency: PARALLEL_CALLS },
  );
  return { startedAt, holds, leftovers };
}

/** A reading is no transaction, and the collector comes a moment after a removal. So garbage must be seen to stay. */
async function lasting(context: ReadContext, look: () => Promise<Unowned>): Promise<Unowned> {
  const keyOf = (thing: StoredThing): string => `garbage ${nameOfStored(thing)}`;
  const garbageIn = (all: Unowned): Set<string> =>
    new Set(all.flatMap(([thing, holds]) => (holds.length === 0 ? keyOf(thing) : [])));
  const first = await look();
  const garbage = garbageIn(first);
  if (!(await waitUntilApart(context, garbage))) return first;
  return (await look()).filter(([thing, holds]) => holds.length > 0 || garbage.has(keyOf(thing)));
}

async function blobsOfOtherNamespaces(containerd: Containerd): Promise<Set<string>> {
  const others = (await listNamespaces(containerd.channel, containerd.signal)).filter(
    (namespace) => namespace !== containerd.namespace,
  );
  const blobs = await Promise.all(others.map((namespace) => listBlobs({ ...containerd, namespace })));
  return new Set(blobs.flat().map(({ digest }) => digest));
}

/** Undefined where removing it would free nothing. */
async function measure(
  containerd: Containerd,
  thing: StoredThing,
  shared: Set<string>,
): Promise<Pick<Leftover, 'diskBytes' | 'inodes'> | undefined> {
  if ('key' in thing) return readSnapshotUsage(containerd, thing);
  return 'digest' in thing && shared.has(thing.digest) ? undefined : { diskBytes: thing.diskBytes, inodes: 1 };
}
