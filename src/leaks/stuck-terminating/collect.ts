import { byName, type Listing, type Tally } from '../../evidence/pods/census.ts';
import { claimsOf } from '../../evidence/pods/claims.ts';
import { isUnfinished } from '../../evidence/pods/pod.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import { timeOf, trimMetadata, type ApiMetadata } from '../../platform/kube/metadata.ts';
import type { DeletionParts, Finalizer, TerminatingPod } from './deletions.ts';

interface DeletionMetadata extends ApiMetadata {
  deletionGracePeriodSeconds?: number;
  finalizers?: string[];
  managedFields?: { manager?: string; fieldsV1?: { 'f:metadata'?: { 'f:finalizers'?: object } } }[];
}

export function tallyTerminating({ listedAt }: Listing): Tally<DeletionParts['pods']> {
  const terminating: TerminatingPod[] = [];
  return {
    add(pod) {
      const trimmed = trimTerminating(pod, listedAt);
      if (trimmed) terminating.push(trimmed);
    },
    result: () => ({ terminating }),
    sort: (found) => found.terminating?.sort(byName),
  };
}

/** Pods within their grace period are kept too: they are why a namespace may rightly take long. */
function trimTerminating(pod: ApiPod, listedAt: number): TerminatingPod | undefined {
  const metadata: DeletionMetadata = pod.metadata;
  const deletedAt = timeOf(metadata.deletionTimestamp);
  if (deletedAt === undefined) return undefined;
  const { status = {} } = pod;
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  return {
    ...trimMetadata(metadata),
    deletedAt,
    listedAt,
    node: pod.spec.nodeName,
    finalizers: finalizersOf(metadata),
    claims: claimsOf(pod),
    released: metadata.deletionGracePeriodSeconds === 0,
    // The pod collector fails the pods of a deleted node, and leaves their containers' states as they were.
    running: isUnfinished(status) ? containers.filter(({ state }) => state?.running).map(({ name }) => name) : [],
    stoppedAt: Math.max(0, ...containers.map(({ state }) => timeOf(state?.terminated?.finishedAt) ?? 0)) || undefined,
  };
}

export function finalizersOf({ finalizers = [], managedFields = [] }: DeletionMetadata): Finalizer[] {
  return finalizers.map((name) => ({
    name,
    addedBy: managedFields.find(
      ({ fieldsV1 }) => `v:${JSON.stringify(name)}` in (fieldsV1?.['f:metadata']?.['f:finalizers'] ?? {}),
    )?.manager,
  }));
}
