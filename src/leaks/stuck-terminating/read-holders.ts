// What the control plane's own finalizers wait for: dependents, the pods that use a claim, a volume's claim, a CRD's objects.
import pMap from 'p-map';
import { groupBy } from '../../core/collections.ts';
import { pluralOf, type Kind } from '../../evidence/objects/census.ts';
import { claimsOf } from '../../evidence/pods/claims.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { timeOf, type ApiMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { FINALIZERS, PODS, type Hold, type Holder, type TerminatingObject } from './deletions.ts';
import { orNote, unlessUnserved } from './or-note.ts';
import type { Storage } from './read-storage.ts';

type Suspect = Pick<TerminatingObject, 'namespace' | 'name' | 'uid' | 'finalizers' | 'relatedKinds'>;

interface Listed extends Holder {
  owners: { uid: string; blockOwnerDeletion?: boolean }[];
}

const READS_AT_ONCE = { concurrency: 4 };
/** It selects all. The controller's informers, which answer a list with no selector, drop the fields that are read here. */
const PAST_INFORMERS = { fieldSelector: 'metadata.name!=' };
/** Of those that are being deleted, and of those that are not. */
const MOST_HOLDERS = 20;

function holderOf({ apiVersion, kind, resource, namespaced }: Kind, metadata: ApiMetadata): Holder {
  const { namespace, name, uid, labels, creationTimestamp, deletionTimestamp } = metadata;
  const times = { createdAt: timeOf(creationTimestamp), deletedAt: timeOf(deletionTimestamp) };
  return { apiVersion, kind, resource, namespaced, namespace, name, uid, labels, ...times };
}

/** A finalizer has no entry where what it waits for could not be read. */
export async function readHolds(context: ReadContext, suspects: Suspect[], storage: Storage): Promise<Hold[]> {
  const { api, signal } = context;
  const listKind = once((kind: Kind, namespace: string | undefined) =>
    orNote(context, kind.resource, async () => {
      const path = resourcePath(kind.apiVersion, pluralOf(kind), namespace);
      const all = await api().list(
        path,
        { ...PAST_INFORMERS, metadataOnly: true, signal },
        ({ metadata }: ApiObject): Listed => ({
          ...holderOf(kind, metadata),
          owners: metadata.ownerReferences ?? [],
        }),
      );
      const links = all.flatMap(({ owners, ...holder }) => owners.map((owner) => ({ ...owner, holder })));
      return { all: all.map((each) => ({ ...each, owners: undefined })), byOwner: groupBy(links, ({ uid }) => uid) };
    }),
  );
  const listUsers = once((_: Kind, namespace: string | undefined) =>
    orNote(context, "claims' pods", () =>
      api().list(resourcePath('v1', 'pods', namespace), { ...PAST_INFORMERS, signal }, trimUser),
    ),
  );

  async function holdersOf(suspect: Suspect, finalizer: string): Promise<Holder[] | undefined> {
    const { namespace, name, uid, relatedKinds } = suspect;
    if (finalizer === FINALIZERS.claim)
      return (await listUsers(PODS, namespace))?.flatMap(({ claims, holder }) => (claims.includes(name) ? holder : []));
    if (finalizer === FINALIZERS.volume) return storage.claimOf?.(name);
    if (finalizer.startsWith(FINALIZERS.attacher)) return storage.attachmentsOf?.(uid);
    if (finalizer === FINALIZERS.definition) {
      const kind = relatedKinds.find(({ resource }) => resource === name);
      return kind && (await listKind(kind, undefined))?.all;
    }
    if (finalizer !== FINALIZERS.foreground && finalizer !== FINALIZERS.orphan) return undefined;
    // An object with no namespace seldom owns pods, and all of them would have to be listed.
    const kinds = namespace === undefined ? relatedKinds : [...relatedKinds, PODS];
    const lists = await Promise.all(kinds.map((kind) => listKind(kind, namespace)));
    const holders = lists
      .flatMap((list) => list?.byOwner.get(uid) ?? [])
      .flatMap(({ blockOwnerDeletion, holder }) =>
        blockOwnerDeletion === true || finalizer === FINALIZERS.orphan ? holder : [],
      );
    return holders.length === 0 && lists.includes(undefined) ? undefined : holders;
  }

  const wanted = suspects.flatMap((suspect) => suspect.finalizers.map(({ name }) => ({ suspect, name })));
  const holds = await pMap(
    wanted,
    async ({ suspect, name }): Promise<Hold[]> => {
      const all = await holdersOf(suspect, name);
      if (!all) return [];
      const byAge = all.toSorted((a, b) => (a.deletedAt ?? 0) - (b.deletedAt ?? 0));
      const holders = [...groupBy(byAge, ({ deletedAt }) => deletedAt === undefined).values()];
      return [{ uid: suspect.uid, finalizer: name, holders: holders.flatMap((alike) => alike.slice(0, MOST_HOLDERS)) }];
    },
    READS_AT_ONCE,
  );
  return holds.flat();
}

/** As the protection controller counts: a pod that has ended still holds its claims, and one with no node holds none. */
function trimUser(pod: ApiPod): { claims: string[]; holder: Holder } | undefined {
  const claims = claimsOf(pod);
  if (!pod.spec.nodeName || claims.length === 0) return undefined;
  const { kind, name } = pod.metadata.ownerReferences?.find(({ controller }) => controller) ?? {};
  const owner = kind === undefined || name === undefined ? undefined : { kind, name };
  return {
    claims,
    holder: { ...holderOf(PODS, pod.metadata), node: pod.spec.nodeName, phase: pod.status?.phase, owner },
  };
}

function once<Result>(read: (kind: Kind, namespace: string | undefined) => Result): typeof read {
  const known = new Map<string, Result>();
  return (kind, namespace) => {
    const key = `${kind.resource} ${namespace ?? ''}`;
    const result = known.get(key) ?? read(kind, namespace);
    known.set(key, result);
    return result;
  };
}

/** The controller reuses a census for some minutes. These are the UIDs of its suspects that have gone since. */
export async function readGone(context: ReadContext, suspects: TerminatingObject[]): Promise<string[]> {
  const { api, namespace, signal } = context;
  const ofKind = async (alike: TerminatingObject[]): Promise<string[]> => {
    const [kind = PODS] = alike;
    const path = resourcePath(kind.apiVersion, pluralOf(kind), namespace);
    const left = await orNote(context, kind.resource, () =>
      api()
        .list(
          path,
          { metadataOnly: true, signal },
          ({ metadata }: ApiObject) => metadata.deletionTimestamp && metadata.uid,
        )
        .catch(unlessUnserved),
    );
    const uids = new Set(left);
    return left ? alike.map(({ uid }) => uid).filter((uid) => !uids.has(uid)) : [];
  };
  return (await pMap(groupBy(suspects, ({ resource }) => resource).values(), ofKind, READS_AT_ONCE)).flat();
}
