// What the garbage collector would take with an object that is deleted or evicted.
// No selector finds objects by their owner, so the only way to know what a delete takes is to list every kind.
import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import { whyKept } from '../../core/keep.ts';
import { describeObject } from '../../core/object.ts';
import { failureCodeOf } from '../../evidence/read.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { groupPath, resourcePath } from '../../platform/kube/paths.ts';
import type { ActionContext } from '../action.ts';
import { awaitsOrphaning } from '../objects/api-object.ts';

/** With `unseen`, there may be more than were found. */
export type Dependents = { found: Dependent[] } & Pick<Listing, 'unseen'>;

type Context = Pick<ActionContext, 'api' | 'signal' | 'snapshot'>;

export interface Dependent extends Kind {
  name: string;
  uid: string;
  /** "PersistentVolumeClaim default/data" */
  what: string;
  keep: string | undefined;
}

/** A namespace may hold tens of thousands, so this is as small as can be. */
type Listed = Pick<Dependent, 'name' | 'uid' | 'keep'> & { of: Kind & { namespace?: string } };

/** Some of the kinds in one namespace. */
export interface Listing {
  byOwner: Map<string, Listed[]>;
  /** Those that were deleted without their dependents, and that the garbage collector has not let go. */
  orphaning: { what: string; deletedAt: number }[];
  /** Why it is not whole. */
  unseen?: { reason: string; isForbidden: boolean };
}

interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
}

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[] }[];
}

export interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
}

/** The steps of a batch share one snapshot, and so their listings. */
const LISTERS = new WeakMap<object, Map<string | undefined, () => Promise<Listing[]>>>();

const WORKLOADS: Kind[] = [
  { apiVersion: 'v1', kind: 'Pod', plural: 'pods' },
  { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs' },
];

const CLAIMS: Kind = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims' };

const SHORTEST_USE_MS = 1000;
/** How long a listing is used, in lengths of the time that it took. */
const USE_RATIO = 10;

const PARALLEL_LISTS = 4;

/** What an add-on records about each pod or Job. It holds nobody's data, and means nothing once its owner has gone. */
const BOOKKEEPING = new Set([
  'CiliumEndpoint.cilium.io',
  'PolicyReport.wgpolicyk8s.io',
  'Report.openreports.io',
  'EphemeralReport.reports.kyverno.io',
  'AdmissionReport.kyverno.io',
  'BackgroundScanReport.kyverno.io',
  'SecretProviderClassPodStatus.secrets-store.csi.x-k8s.io',
  'ResourceClaim.resource.k8s.io',
]);

/** This may take seconds, so it comes before a step's own last reads. */
export function listNamespace(namespace: string | undefined, context: Context): Promise<Listing[]> {
  const listers = LISTERS.get(context.snapshot) ?? new Map<string | undefined, () => Promise<Listing[]>>();
  const list = listers.get(namespace) ?? listerOf(namespace, context);
  LISTERS.set(context.snapshot, listers.set(namespace, list));
  return list();
}

/** Of any kind and at any remove, less the owners themselves. One that has another owner counts: that may go too. */
export function dependentsIn(listings: Listing[], owners: string[]): Dependents {
  const gaps = listings.flatMap((listing) => listing.unseen ?? []);
  const found: Dependent[] = [];
  // A Set visits what is added while it is walked.
  const uids = new Set(owners);
  for (const uid of uids) {
    for (const { of, ...dependent } of listings.flatMap(({ byOwner }) => byOwner.get(uid) ?? [])) {
      const what = describeObject({ ...of, name: dependent.name });
      if (!uids.has(dependent.uid)) found.push({ ...of, ...dependent, what });
      uids.add(dependent.uid);
    }
  }
  return { found, unseen: gaps.find(({ isForbidden }) => !isForbidden) ?? gaps[0] };
}

/** The pods that had this owner when they were listed. */
export function podsIn(listings: Listing[], owner: string): Pick<Dependent, 'name' | 'uid'>[] {
  return listings.flatMap(({ byOwner }) => byOwner.get(owner) ?? []).filter(({ of }) => qualifiedName(of) === 'Pod');
}

export function whyDependentsKept(found: Dependent[], since: number, now: number): string | undefined {
  const bearers = found.map(({ what, keep }) => ({ what: `its dependent ${what}`, keep }));
  return whyKept(bearers, since, now);
}

/** Those that someone may miss. */
export function valuable(found: Dependent[]): Dependent[] {
  return found.filter((dependent) => !BOOKKEEPING.has(qualifiedName(dependent)));
}

/** What one batch knows of one namespace. Pods and Jobs are apart, or a pile of them would make the rest stale too. */
function listerOf(namespace: string | undefined, context: Context): () => Promise<Listing[]> {
  const { api, signal } = context;
  const workloads = reused((listing) => addKinds(listing, WORKLOADS, namespace, context), signal);
  const others = reused(async (listing) => {
    const add = async (apiVersions: string[]): Promise<void> => {
      const kinds = await readKinds(apiVersions, api(), signal);
      const isOther = (kind: Kind): boolean => ![...WORKLOADS, CLAIMS].map(qualifiedName).includes(qualifiedName(kind));
      await addKinds(listing, kinds.filter(isOther), namespace, context);
    };
    // Narrow rights show in the first few requests. Claims matter most, and many a role that lacks Secrets has them.
    await addKinds(listing, [CLAIMS], namespace, context);
    await add(['v1']);
    await add(await readGroupVersions(api(), signal));
  }, signal);
  return () => Promise.all([workloads(), others()]);
}

/** One that is not whole is not tried again. */
function reused(fill: (listing: Listing) => Promise<void>, signal: AbortSignal): () => Promise<Listing> {
  let latest: Promise<Listing> | undefined;
  let staleAt = Infinity;

  async function take(): Promise<Listing> {
    staleAt = Infinity;
    const startedAt = performance.now();
    const listing: Listing = { byOwner: new Map(), orphaning: [] };
    try {
      await fill(listing);
    } catch (error) {
      signal.throwIfAborted();
      return { ...listing, unseen: { reason: messageOf(error), isForbidden: failureCodeOf(error) === 'forbidden' } };
    }
    const endedAt = performance.now();
    staleAt = endedAt + Math.max(SHORTEST_USE_MS, USE_RATIO * (endedAt - startedAt));
    return listing;
  }

  return () => (latest = latest && performance.now() < staleAt ? latest : take());
}

async function addKinds(
  { byOwner, orphaning }: Listing,
  kinds: Kind[],
  namespace: string | undefined,
  { api, signal }: Context,
): Promise<void> {
  const addKind = async (kind: Kind): Promise<void> => {
    const path = resourcePath(kind.apiVersion, kind.plural, namespace);
    const options = { consistent: true, metadataOnly: true, brief: true, signal };
    const of = { ...kind, namespace };
    const objects = await api().list(path, options, ({ metadata }: ApiObject) => {
      const { name, uid, keep, deletedAt } = trimMetadata(metadata);
      const dependent = { of, name, uid, keep };
      const owners = (metadata.ownerReferences ?? []).map((owner) => owner.uid);
      return { dependent, owners, deletedAt: awaitsOrphaning(metadata) ? deletedAt : undefined };
    });
    for (const { dependent, owners, deletedAt } of objects) {
      if (deletedAt !== undefined) orphaning.push({ what: describeObject({ ...of, name: dependent.name }), deletedAt });
      for (const owner of owners) {
        // An array that is pushed to takes room for 17, and most owners have one.
        const siblings = byOwner.get(owner);
        if (siblings) siblings.push(dependent);
        else byOwner.set(owner, [dependent]);
      }
    }
  };
  await pMap(kinds, addKind, { concurrency: PARALLEL_LISTS });
}

/** "Pod", "Job.batch" */
function qualifiedName({ apiVersion, kind }: Kind): string {
  return [kind, ...apiVersion.split('/').slice(0, -1)].join('.');
}

/** Every version of every group but the core one. A kind need not be served in its group's preferred version. */
async function readGroupVersions(api: KubeApi, signal: AbortSignal): Promise<string[]> {
  const served = await api.get<GroupList>('/apis', { signal });
  if (!served) throw new Error('the API server does not list its groups');
  // The metrics APIs store nothing, and are the ones most often down.
  const groups = served.groups.filter(({ name }) => !/(^|\.)metrics\.k8s\.io$/.test(name));
  return groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
}

/** The kinds that the garbage collector may delete with an owner in a namespace, each once. */
async function readKinds(apiVersions: string[], api: KubeApi, signal: AbortSignal): Promise<Kind[]> {
  const inVersion = async (apiVersion: string): Promise<Kind[]> => {
    const served = await api.get<ResourceList>(groupPath(apiVersion), { signal });
    if (!served) throw new Error(`the API server does not list the kinds of ${apiVersion}`);
    return served.resources
      .filter(({ namespaced, verbs }) => namespaced && ['list', 'delete'].every((verb) => verbs?.includes(verb)))
      .map(({ name, kind }) => ({ apiVersion, kind, plural: name }));
  };
  const kinds = (await pMap(apiVersions, inVersion, { concurrency: PARALLEL_LISTS })).flat();
  const byName = new Map(kinds.map((kind) => [qualifiedName(kind), kind]));
  // The collector passes over Events.
  for (const name of ['Event', 'Event.events.k8s.io']) byName.delete(name);
  return [...byName.values()];
}
