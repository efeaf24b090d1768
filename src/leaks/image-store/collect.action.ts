import type { ActionContext, Prepare, Prepared } from '../../actions/action.ts';
import { readPartsAgain } from '../../actions/read-again.ts';
import { kubeletsContainerd } from '../../evidence/containerd/connect.ts';
import { nameOfStored } from '../../evidence/containerd/owners.ts';
import { kubelet } from '../../evidence/index.ts';
import type { Kubelet } from '../../evidence/node/node.ts';
import type { Containerd } from '../../platform/containerd/methods.ts';
import { readLayout, readStore } from '../../platform/containerd/read-store.ts';
import { collectGarbage, deleteLease } from '../../platform/containerd/write-leases.ts';
import { imageLeftovers } from './index.ts';
import {
  heldByAll,
  identityOfLease,
  isOnlyPull,
  whyCollectingMayHarm,
  whyMayBePulling,
  type CollectGarbageStep,
  type DeleteLeaseStep,
  type Leftover,
} from './leftovers.ts';
import { kindOfStored } from './survey.ts';

export const prepareCollectGarbage: Prepare<CollectGarbageStep> = async ({ risk }, context) => {
  const parts = await readPartsAgain([kubelet, imageLeftovers], context, [kubelet]);
  const garbage = parts['image-leftovers'].leftovers.filter(({ holds }) => holds.length === 0);
  if (garbage.length === 0) return { refused: 'containerd has collected it' };
  const hazard = whyCollectingMayHarm(parts['image-leftovers']);
  if (hazard !== undefined && risk === 'safe') return { refused: `it was safe when planned, but ${hazard}` };
  return collecting(garbage, garbage, collectGarbage, parts.kubelet, context);
};

export const prepareDeleteLease: Prepare<DeleteLeaseStep> = async ({ identity, keep }, context) => {
  const parts = await readPartsAgain([kubelet, imageLeftovers], context, [kubelet]);
  const store = parts['image-leftovers'];
  const index = store.holds.findIndex((each) => isOnlyPull(each) && identityOfLease(each) === identity);
  const lease = store.holds[index];
  if (!lease) return { refused: 'it has gone, or keeps nothing of its own any more' };
  if (lease.activeAt > keep.since) return { refused: 'something has been written under it since' };
  const refused = whyMayBePulling(lease, store, context.now());
  if (refused !== undefined) return { refused };
  const going = store.leftovers.filter(({ holds }) => holds.every((each) => each === index));
  return collecting(
    { lease, going },
    going,
    (containerd) => deleteLease(containerd, lease.name),
    parts.kubelet,
    context,
  );
};

async function collecting(
  record: unknown,
  going: Leftover[],
  change: (containerd: Containerd) => Promise<void>,
  own: Kubelet,
  context: ActionContext,
): Promise<Prepared> {
  const containerd = await kubeletsContainerd(context, own, 'leases and layers');
  return {
    record,
    async perform() {
      await change(containerd);
      return {
        async measure() {
          const { snapshots, blobs, ingests } = await readStore(
            containerd,
            await readLayout(containerd.channel, context.signal),
          );
          const there = new Set(
            [...snapshots, ...blobs, ...ingests].map((each) => `${kindOfStored(each)} ${nameOfStored(each)}`),
          );
          const left = going.filter(({ kind, name }) => there.has(`${kind} ${name}`));
          const freed = heldByAll(going.filter(({ kind, name }) => !there.has(`${kind} ${name}`)));
          return left.length === 0
            ? { freed }
            : { freed, remains: 'containerd keeps some of it', left: heldByAll(left) };
        },
      };
    },
  };
}
