import type { Victim } from '../../core/finding.ts';
import { waitingFor, type WaitingPods } from '../../evidence/pods/claims.ts';
import type { Blockage, Surroundings } from './blockage.ts';

/** First what waits for the stuck objects to go, and then they themselves. */
export function victimsOf(blockage: Blockage, { attachedClaims = [] }: Surroundings, census: WaitingPods): Victim[] {
  const { pods, objects, namespaces, type } = blockage;
  const uids = new Set(objects.map(({ uid }) => uid));
  // A pod that its kubelet has let go has no volume mounted.
  const mounting = type === 'finalizer' ? [] : pods.filter(({ released }) => !released);
  const claims = [
    ...mounting.flatMap(({ namespace = '', claims: own = [] }) => own.map((claim) => `${namespace}/${claim}`)),
    ...objects.flatMap(({ resource, namespace = '', name }) =>
      resource === 'persistentvolumeclaims' ? `${namespace}/${name}` : [],
    ),
    ...attachedClaims.flatMap(({ uid, claim }) => (uids.has(uid) ? claim : [])),
  ];
  const stuck = [
    ...pods.map((pod) => ({ ...pod, kind: 'Pod' })),
    ...objects,
    ...namespaces.map((each) => ({ ...each, kind: 'Namespace', namespace: undefined })),
  ];
  return [
    ...waitingFor(claims, census),
    // Its pods have fixed names, so it can make no other until this one has gone.
    ...pods.flatMap(({ controller, namespace, name }) =>
      controller?.kind === 'StatefulSet' &&
      !uids.has(controller.uid) &&
      namespaces.every((each) => each.name !== namespace)
        ? {
            subject: { kind: controller.kind, namespace, name: controller.name, uid: controller.uid },
            what: `cannot replace pod ${name}`,
          }
        : [],
    ),
    ...stuck.map(({ kind, namespace, name, uid }) => ({
      subject: { kind, namespace, name, uid },
      what: 'stuck Terminating',
    })),
  ];
}
