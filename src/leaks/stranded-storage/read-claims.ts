import type { WaitingPods } from '../../evidence/pods/claims.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { StorageParts } from './read.ts';

interface ApiClaim extends ApiObject {
  spec?: { volumeName?: string; storageClassName?: string };
  status?: { phase?: string };
}

/** A claim that is not bound, and the released volume that it asks for or used to have. */
export interface UnboundClaim {
  /** "default/data" */
  claim: string;
  volume: string;
}

export async function readUnboundClaims(
  { api, signal }: ReadContext,
  { storage: { volumes }, pods }: StorageParts & { pods: WaitingPods },
): Promise<UnboundClaim[]> {
  if (volumes.length === 0 || !pods.waiting?.some(({ node }) => node === undefined)) return [];
  const byName = new Map(volumes.map((volume) => [volume.name, volume]));
  const byClaim = new Map(volumes.map((volume) => [volume.claim, volume]));
  return api().list(
    resourcePath('v1', 'persistentvolumeclaims'),
    { signal },
    ({ metadata, spec = {}, status }: ApiClaim) => {
      const claim = `${metadata.namespace ?? ''}/${metadata.name}`;
      const volume = spec.volumeName ? byName.get(spec.volumeName) : byClaim.get(claim);
      const fits = volume && (volume.storageClass ?? '') === (spec.storageClassName ?? '');
      return fits && status?.phase !== 'Bound' ? { claim, volume: volume.name } : undefined;
    },
  );
}
