import pMap from 'p-map';
import { groupBy } from '../../core/collections.ts';
import { claimsOf, type WaitingPods } from '../../evidence/pods/claims.ts';
import { isUnfinished } from '../../evidence/pods/pod.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { listAttachments, listVolumes, type StorageParts, type StrandedAttachment } from './read.ts';

/**
 * The attachments that keep a volume from a pod on another node, while no pod on their own node uses it. `since` is when that
 * pod was made: nothing records when the last user went.
 */
export async function readIdleAttachments(
  context: ReadContext,
  { storage, pods }: StorageParts & { pods: WaitingPods },
): Promise<StrandedAttachment[]> {
  const { api, signal } = context;
  const placed = pods.waiting?.filter(({ node }) => node !== undefined) ?? [];
  if (placed.length === 0 || !storage.hasAttachments) return [];
  const [volumes, attachments] = await Promise.all([listVolumes(context), listAttachments(context)]);
  const byClaim = new Map(volumes.flatMap((volume) => (volume.isReleased ? [] : [[volume.claim, volume] as const])));
  const byVolume = groupBy(attachments, ({ volume }) => volume);
  const known = new Set(storage.attachments.map(({ name }) => name));

  const suspects = placed
    .toSorted((a, b) => a.createdAt - b.createdAt)
    .flatMap((pod) => pod.claims.map((name) => ({ pod, name, volume: byClaim.get(`${pod.namespace ?? ''}/${name}`) })))
    .flatMap(({ pod, name, volume }) => {
      const all = (volume && byVolume.get(volume.name)) ?? [];
      // For a volume that several nodes may share, the controller would have made one for this pod's node at once.
      if (all.some(({ node }) => node === pod.node)) return [];
      const others = all.filter((each) => each.isWanted && !known.has(each.name));
      for (const each of others) known.add(each.name);
      return others.map((each) => ({
        pod,
        name,
        attachment: { ...each, claim: volume?.claim, bytes: volume?.bytes, since: pod.createdAt },
      }));
    });
  const idle = await pMap(
    suspects,
    async ({ pod, name, attachment }) => {
      const options = { fieldSelector: `spec.nodeName=${attachment.node}`, signal };
      const isUser = (each: ApiPod): boolean =>
        each.spec.nodeName === attachment.node && isUnfinished(each.status ?? {}) && claimsOf(each).includes(name);
      return (await api().list(resourcePath('v1', 'pods', pod.namespace), options, isUser)).includes(true)
        ? []
        : [attachment];
    },
    { concurrency: 4 },
  );
  return idle.flat();
}
