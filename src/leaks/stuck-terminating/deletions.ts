import type { Meta } from '../../core/object.ts';
import type { PartialDump } from '../../evidence/cluster/partial-dump.ts';
import type { Kind, ObjectCensus } from '../../evidence/objects/census.ts';
import type { Given } from '../../evidence/snapshot.ts';

export interface Finalizer {
  name: string;
  /** The field manager that added it, where the API server recorded one. */
  addedBy?: string;
}

/** A pod that has been deleted. Its `deletedAt` is the end of its grace period, and may lie ahead. */
export interface TerminatingPod extends Meta {
  deletedAt: number;
  /** When the listing began. The pod may have gone at any time since. */
  listedAt: number;
  node?: string;
  finalizers: Finalizer[];
  claims?: string[];
  /** Its grace period is zero: the kubelet has sent its last delete, or the pod needed none, or it was forced. */
  released: boolean;
  /** The containers that were running at the kubelet's last report. */
  running: string[];
  /** When the last of its containers ended. */
  stoppedAt?: number;
}

interface Identity extends Kind, Pick<Meta, 'namespace' | 'name' | 'uid' | 'labels'> {}

/** An object that has been deleted, of any kind but Pod and Namespace. */
export interface TerminatingObject extends Identity {
  deletedAt: number;
  finalizers: Finalizer[];
  /** Their UIDs. */
  owners: string[];
  /** Those of its dependents, but for pods, and for a definition its own objects' kind. */
  relatedKinds: Kind[];
}

export interface TerminatingObjects {
  /** Unset in a snapshot that did not look for them. */
  terminating?: TerminatingObject[];
}

export interface Holder extends Identity {
  createdAt?: number;
  deletedAt?: number;
  /** These are of a pod that uses a claim, and `node` also of an attachment. */
  node?: string;
  phase?: string;
  owner?: { kind: string; name: string };
}

/** What one of an object's finalizers waits for. It may be nothing. */
export interface Hold {
  uid: string;
  finalizer: string;
  holders: Holder[];
}

/** Who an error says has stopped a request. Earlier releases kept only the webhooks. */
export interface Culprits {
  failedWebhooks: string[];
  failedPolicies?: string[];
  /** The kinds whose conversion failed, as `Kind.group`. */
  unconverted?: string[];
}

/** What a controller has said of an object since its deletion, in a condition or an Event. */
export interface Complaint extends Culprits {
  uid: string;
  message: string;
}

export interface TerminatingNamespace extends Culprits {
  name: string;
  /** Those on the Namespace itself, once the namespace controller has removed its own. */
  finalizers: Finalizer[];
  /** The namespace controller's conditions that are true. */
  conditions: { type: string; message: string }[];
  /** The controller has found nothing left in it. */
  isEmptied?: boolean;
  /** The rest is taken from those conditions. Resources are named as kubectl takes them. */
  remaining: string[];
  contentFinalizers: string[];
  /** By the names of their APIServices. */
  undiscovered: string[];
}

export interface ServiceName {
  namespace: string;
  name: string;
}

export interface UnavailableApi {
  name: string;
  service?: ServiceName;
  message: string;
}

export type Outage = 'does not exist' | 'has no ready endpoint';

/** An admission webhook or policy that an error names, or that is asked about a deletion's next step. */
export interface Gate {
  kind: string;
  /** For a policy, its name again. */
  configuration: string;
  name: string;
  service?: ServiceName;
  outage?: Outage;
  /** It has `matchConditions`, which are not evaluated. */
  conditional: boolean;
  failsOpen?: boolean;
  /** The UIDs of the objects, pods or not, whose next step it covers. */
  pods: string[];
  /** Its rules name those objects' kinds, with no wildcard. */
  isNarrow?: boolean;
  readsFinalizers?: boolean;
  /** As one API server has counted since it started. Unset when that could not be read. */
  refusals?: number;
}

/** A conversion webhook that fails. */
export interface Conversion {
  /** Of the CustomResourceDefinition. */
  name: string;
  /** As an error names it. */
  kind?: string;
  service?: ServiceName;
  outage?: Outage;
  /** Set when the kind could not be listed. */
  message?: string;
}

/** A workload that is named like a finalizer, or like the manager that added it. */
export interface Namesake {
  finalizer: string;
  kind: string;
  namespace?: string;
  name: string;
  ready: number;
}

/** Each list is unset when it was not needed, or could not be read. */
export interface Deletions {
  readAt: number;
  namespaces?: TerminatingNamespace[];
  unavailableApis?: UnavailableApi[];
  webhooks?: Gate[];
  policies?: Gate[];
  conversions?: Conversion[];
  namesakes?: Namesake[];
  holds?: Hold[];
  /** An object's newest first. */
  complaints?: Complaint[];
  /** By an attachment's UID, the claim of its volume: "default/data". */
  attachedClaims?: { uid: string; claim: string }[];
  /** The UIDs of the objects that have gone since the census. */
  gone?: string[];
}

export interface DeletionParts {
  /** `terminating` is unset in a snapshot that did not look for them. */
  pods: { terminating?: TerminatingPod[] };
  objects: ObjectCensus & TerminatingObjects;
  deletions: Deletions;
}

export const PODS: Kind = { apiVersion: 'v1', kind: 'Pod', resource: 'pods', namespaced: true };

export const FINALIZERS = {
  job: 'batch.kubernetes.io/job-tracking',
  foreground: 'foregroundDeletion',
  orphan: 'orphan',
  claim: 'kubernetes.io/pvc-protection',
  volume: 'kubernetes.io/pv-protection',
  definition: 'customresourcecleanup.apiextensions.k8s.io',
  /** The driver's name follows. */
  attacher: 'external-attacher/',
};

/** The finalizers that the control plane removes, and what it waits for first. */
export const BUILT_IN_FINALIZERS: ReadonlyMap<string, string> = new Map([
  [FINALIZERS.job, 'the Job controller has counted the pod'],
  [FINALIZERS.foreground, "the object's dependents are gone"],
  [FINALIZERS.orphan, "the object's dependents have been detached"],
  [FINALIZERS.claim, 'no pod uses the claim'],
  [FINALIZERS.volume, 'no claim is bound to the volume'],
  [FINALIZERS.definition, 'every object of that kind is gone'],
  ['kubernetes.io/pv-controller', "the volume's disk is deleted"],
  ['service.kubernetes.io/load-balancer-cleanup', "the cloud's load balancer is deleted"],
]);

/** Finalizers come last: many controllers rightly keep theirs until the kubelet is done. */
export function waitsForKubelet({ node, released, running, finalizers }: TerminatingPod): boolean {
  return node !== undefined && (!released || running.length > 0 || finalizers.length === 0);
}

/** A Node that was merely left out of a dump would have its pods called stranded, and forced off it. */
export function withholdLostNodes(
  { nodes, pods }: Given<never, 'nodes'> & Partial<DeletionParts>,
  dump: PartialDump,
): void {
  if (!nodes || dump.whyNodesMayLack === undefined) return;
  const known = new Set(nodes.map(({ name }) => name));
  if (!pods?.terminating?.some(({ node }) => node !== undefined && !known.has(node))) return;
  dump.note('nodes', dump.whyNodesMayLack, 'unavailable');
  dump.fail('nodes');
}
