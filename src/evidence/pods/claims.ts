import type { Victim } from '../../core/finding.ts';
import { byName, type Tally } from './census.ts';
import type { ApiPod } from './trim-pod.ts';

/** A pod that has claims, and whose volumes are not mounted yet. */
export interface WaitingPod {
  namespace?: string;
  name: string;
  uid: string;
  createdAt: number;
  node?: string;
  claims: string[];
}

/** Unset when there are none. */
export interface WaitingPods {
  waiting?: WaitingPod[];
}

export function claimsOf({ metadata, spec: { volumes = [] } }: ApiPod): string[] {
  return volumes.flatMap((volume) =>
    'ephemeral' in volume ? `${metadata.name}-${volume.name}` : (volume.persistentVolumeClaim?.claimName ?? []),
  );
}

export function tallyWaiting(): Tally<WaitingPods> {
  const waiting: WaitingPod[] = [];
  return {
    add(pod) {
      const { metadata, spec, status: { phase, conditions = [] } = {} } = pod;
      if (phase !== 'Pending' || metadata.deletionTimestamp !== undefined) return;
      if (conditions.some(({ type, status }) => type === 'PodReadyToStartContainers' && status === 'True')) return;
      const { namespace, name, uid } = metadata;
      const claims = claimsOf(pod);
      if (claims.length > 0)
        waiting.push({
          namespace,
          name,
          uid,
          createdAt: Date.parse(metadata.creationTimestamp),
          node: spec.nodeName,
          claims,
        });
    },
    result: () => ({ waiting: waiting.length > 0 ? waiting : undefined }),
    sort: (found) => found.waiting?.sort(byName),
  };
}

/** The pods that wait for one of these claims, each given as "namespace/name". */
export function waitingFor(claims: string[], { waiting = [] }: WaitingPods = {}): Victim[] {
  const wanted = new Set(claims);
  return waiting.flatMap(({ namespace, name, uid, claims: own }) => {
    const claim = own.find((each) => wanted.has(`${namespace ?? ''}/${each}`));
    if (claim === undefined) return [];
    return { subject: { kind: 'Pod', namespace, name, uid }, what: `waiting for the volume of claim ${claim}` };
  });
}
