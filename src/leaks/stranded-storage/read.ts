import { messageOf } from '../../core/errors.ts';
import { parseQuantity } from '../../core/quantity.ts';
import { shortMessage } from '../../evidence/pods/pod.ts';
import { Absent, type ReadContext } from '../../evidence/source.ts';
import { timeOf, trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';

interface ApiVolume extends ApiObject {
  spec: {
    capacity?: { storage?: string };
    storageClassName?: string;
    persistentVolumeReclaimPolicy?: string;
    claimRef?: { namespace?: string; name?: string };
  };
  status?: { phase?: string; message?: string; lastPhaseTransitionTime?: string };
}

interface ApiAttachment extends ApiObject {
  spec: { attacher: string; nodeName: string; source?: { persistentVolumeName?: string } };
  status?: { detachError?: { message?: string } };
}

/** A PersistentVolume whose claim has gone. */
export interface ReleasedVolume {
  name: string;
  bytes: number;
  storageClass?: string;
  /** Whether its policy is to keep it, and not to delete or recycle it. */
  isRetained: boolean;
  /** "default/data" */
  claim?: string;
  /** When it was released. Before Kubernetes 1.29, when it was made. */
  since: number;
  /** Why its deletion failed. */
  message?: string;
}

/** A VolumeAttachment whose Node no longer exists, or has no use for it. */
export interface StrandedAttachment {
  name: string;
  node: string;
  attacher: string;
  volume?: string;
  /** That volume's: "default/data" */
  claim?: string;
  bytes?: number;
  /** When its deletion was asked for, or else when it was made. */
  since: number;
  /** Nobody has asked for its deletion, so its attacher has nothing to do yet. */
  isWanted?: boolean;
  message?: string;
}

export interface StorageParts {
  storage: { volumes: ReleasedVolume[]; attachments: StrandedAttachment[]; hasAttachments?: boolean };
}

export async function readStorage(context: ReadContext): Promise<StorageParts['storage']> {
  const { namespace, signal, note } = context;
  if (namespace !== undefined) throw new Absent('volumes belong to no namespace');
  const all = await listVolumes(context);
  const byName = new Map(all.map((volume) => [volume.name, volume]));
  const { attachments, hasAttachments } = await readStranded(context).catch((error: unknown) => {
    signal.throwIfAborted();
    note(`attachments were not looked at: ${messageOf(error)}`, error);
    return { attachments: [], hasAttachments: undefined };
  });
  return {
    hasAttachments,
    volumes: all.flatMap(({ isReleased, ...volume }) => (isReleased ? volume : [])),
    attachments: attachments.map((attachment) => {
      const { bytes, claim } = byName.get(attachment.volume ?? '') ?? {};
      return { ...attachment, bytes, claim };
    }),
  };
}

export function listVolumes({ api, signal }: ReadContext): Promise<(ReleasedVolume & { isReleased: boolean })[]> {
  return api().list(resourcePath('v1', 'persistentvolumes'), { signal }, (volume: ApiVolume) => ({
    ...trimVolume(volume),
    isReleased: ['Released', 'Failed'].includes(volume.status?.phase ?? ''),
  }));
}

function trimVolume({ metadata, spec, status }: ApiVolume): ReleasedVolume {
  const { name, createdAt } = trimMetadata(metadata);
  return {
    name,
    bytes: parseQuantity(spec.capacity?.storage ?? '') ?? 0,
    storageClass: spec.storageClassName,
    isRetained: spec.persistentVolumeReclaimPolicy === 'Retain',
    claim: spec.claimRef && `${spec.claimRef.namespace ?? ''}/${spec.claimRef.name ?? ''}`,
    since: timeOf(status?.lastPhaseTransitionTime) ?? createdAt,
    message: status?.message && shortMessage(status.message),
  };
}

export function listAttachments({ api, signal }: ReadContext): Promise<StrandedAttachment[]> {
  return api().list(
    resourcePath('storage.k8s.io/v1', 'volumeattachments'),
    { signal },
    ({ metadata, spec, status }: ApiAttachment) => {
      const { name, createdAt, deletedAt } = trimMetadata(metadata);
      const message = status?.detachError?.message;
      return {
        name,
        node: spec.nodeName,
        attacher: spec.attacher,
        volume: spec.source?.persistentVolumeName,
        since: deletedAt ?? createdAt,
        isWanted: deletedAt === undefined,
        message: message && shortMessage(message),
      };
    },
  );
}

/** Attachments first, Nodes second, and in the end not from the cache: a node that has just joined is not one that has gone. */
async function readStranded(context: ReadContext): Promise<Omit<StorageParts['storage'], 'volumes'>> {
  const { api, signal } = context;
  const all = await listAttachments(context);
  const withoutNode = async (suspects: StrandedAttachment[], consistent: boolean): Promise<StrandedAttachment[]> => {
    if (suspects.length === 0) return [];
    const options = { consistent, metadataOnly: true, signal };
    const nodes = new Set(
      await api().list(resourcePath('v1', 'nodes'), options, ({ metadata }: ApiObject) => metadata.name),
    );
    return suspects.filter(({ node }) => !nodes.has(node));
  };
  return { attachments: await withoutNode(await withoutNode(all, false), true), hasAttachments: all.length > 0 };
}
