// What may block a deletion, outside the object itself: a webhook that cannot be reached, or a finalizer's controller.
import type { KubeApi } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Finalizer, Namesake, Outage, ServiceName } from './deletions.ts';

interface ApiWorkload extends ApiObject {
  status?: { readyReplicas?: number; numberReady?: number };
}

/** Names that say nothing of whose a finalizer is. */
const GENERIC =
  /^(.{0,2}|com|org|net|dev|apps?|(x-)?k8s|kubernetes|kubectl.*|helm|main|manager|operator|controller(-manager)?|finalizers?|resources?|service|storage|volume)$/;

export async function readOutage(
  api: KubeApi,
  { namespace, name }: ServiceName,
  signal: AbortSignal,
): Promise<Outage | undefined> {
  const path = resourcePath('v1', 'services', namespace, name);
  const service = await api.get<{ spec?: { type?: string } }>(path, { signal });
  if (!service) return 'does not exist';
  if (service.spec?.type === 'ExternalName') return undefined;
  const slices = await api.list(
    resourcePath('discovery.k8s.io/v1', 'endpointslices', namespace),
    { labelSelector: `kubernetes.io/service-name=${name}`, signal },
    ({ endpoints }: { endpoints?: { conditions?: { ready?: boolean } }[] | null }) =>
      (endpoints ?? []).some(({ conditions }) => conditions?.ready !== false),
  );
  return slices.includes(true) ? undefined : 'has no ready endpoint';
}

/** The API does not record which controller serves a finalizer, so names are all there is to go by. */
export async function readNamesakes(api: KubeApi, finalizers: Finalizer[], signal: AbortSignal): Promise<Namesake[]> {
  const hints = new Map<string, Set<string>>();
  for (const { name, addedBy = '' } of finalizers) {
    const words = [...name.replace(/\/.*/, '').split('.'), addedBy].filter((word) => !GENERIC.test(word));
    hints.set(name, new Set([...(hints.get(name) ?? []), ...words]));
  }
  const lists = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) =>
    api.list(
      resourcePath('apps/v1', `${kind.toLowerCase()}s`),
      { signal },
      ({ metadata: { namespace, name }, status }: ApiWorkload) =>
        [...hints]
          .filter(([, words]) => [...words].some((word) => `-${name}-`.includes(`-${word}-`)))
          .map(([finalizer]) => ({
            finalizer,
            kind,
            namespace,
            name,
            ready: status?.readyReplicas ?? status?.numberReady ?? 0,
          })),
    ),
  );
  return (await Promise.all(lists)).flat(2);
}
