import { groupBy } from '../../core/collections.ts';
import type { Kind } from '../../evidence/objects/census.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { timeOf, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Deletions, Holder, TerminatingObject } from './deletions.ts';
import { orNote } from './or-note.ts';

interface ApiVolume extends ApiObject {
  spec: { claimRef?: { namespace?: string; name?: string; uid?: string } };
  status?: { phase?: string; message?: string };
}

interface ApiAttachment extends ApiObject {
  spec: { nodeName: string; source?: { persistentVolumeName?: string } };
  status?: { detachError?: { message?: string } };
}

/** Each is unset when it was not needed, or could not be read. */
export interface Storage extends Pick<Deletions, 'attachedClaims'> {
  /** By a volume's name. */
  claimOf?: (name: string) => Holder[];
  /** By a volume's UID. */
  attachmentsOf?: (uid: string) => Holder[] | undefined;
  messages?: { uid: string; message: string }[];
}

const CLAIMS: Kind = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  resource: 'persistentvolumeclaims',
  namespaced: true,
};
const ATTACHMENTS: Kind = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
  resource: 'volumeattachments.storage.k8s.io',
  namespaced: false,
};

export async function readStorage(context: ReadContext, suspects: TerminatingObject[]): Promise<Storage> {
  const { api, signal } = context;
  if (!suspects.some(({ resource }) => resource === 'persistentvolumes' || resource === ATTACHMENTS.resource))
    return {};
  const [volumes, attachments] = await Promise.all([
    orNote(context, 'volumes', () =>
      api().list(resourcePath('v1', 'persistentvolumes'), { signal }, ({ metadata, spec, status }: ApiVolume) => {
        const { namespace, name = '', uid = '' } = spec.claimRef ?? {};
        const claims = status?.phase === 'Bound' ? [{ ...CLAIMS, namespace, name, uid }] : [];
        return { name: metadata.name, uid: metadata.uid, claims, message: status?.message };
      }),
    ),
    orNote(context, 'attachments', () =>
      api().list(resourcePath(ATTACHMENTS.apiVersion, 'volumeattachments'), { signal }, (each: ApiAttachment) => {
        const { name, uid, deletionTimestamp } = each.metadata;
        const holder = { ...ATTACHMENTS, name, uid, deletedAt: timeOf(deletionTimestamp), node: each.spec.nodeName };
        return {
          uid,
          holder,
          volume: each.spec.source?.persistentVolumeName,
          message: each.status?.detachError?.message,
        };
      }),
    ),
  ]);
  const byName = new Map(volumes?.map((volume) => [volume.name, volume]));
  const byVolume = groupBy(attachments ?? [], ({ volume = '' }) => byName.get(volume)?.uid);
  const uids = new Set(suspects.map(({ uid }) => uid));
  const isVolume = new Set(volumes?.map(({ uid }) => uid));
  return {
    claimOf: volumes && ((name) => byName.get(name)?.claims ?? []),
    attachmentsOf:
      attachments && ((uid) => (isVolume.has(uid) ? (byVolume.get(uid) ?? []).map(({ holder }) => holder) : undefined)),
    messages: [...(volumes ?? []), ...(attachments ?? [])].flatMap(({ uid, message }) =>
      message && uids.has(uid) ? { uid, message } : [],
    ),
    attachedClaims: attachments?.flatMap(({ uid, volume = '' }) =>
      uids.has(uid)
        ? (byName.get(volume)?.claims ?? []).map(({ namespace = '', name }) => ({ uid, claim: `${namespace}/${name}` }))
        : [],
    ),
  };
}
