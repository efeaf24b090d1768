import { resourcePath } from '../../platform/kube/paths.ts';
import type { ReadContext } from '../source.ts';

export const PROBE_KINDS = ['livenessProbe', 'readinessProbe', 'startupProbe'] as const;

interface Probe {
  exec?: { command?: string[] };
  periodSeconds?: number;
}

type ContainerSpec = Partial<Record<(typeof PROBE_KINDS)[number], Probe>> & {
  name: string;
  ports?: { hostPort?: number; protocol?: string }[];
};

interface PodBody {
  metadata: { uid: string; annotations?: Record<string, string> };
  spec: { hostNetwork?: boolean; containers?: ContainerSpec[]; initContainers?: ContainerSpec[] };
}

export interface PodSpec {
  hostNetwork?: boolean;
  containers: readonly ContainerSpec[];
}

/** What `node-pods` leaves out, for a closer look at a suspect, by the UID that a pod has on the node. It is never saved. */
export async function readPodSpecs(
  { api, namespace, signal }: Pick<ReadContext, 'api' | 'namespace' | 'signal'>,
  node: string,
): Promise<Map<string, PodSpec>> {
  const options = { fieldSelector: `spec.nodeName=${node}`, consistent: false, signal };
  const pods = await api().list(resourcePath('v1', 'pods', namespace), options, ({ metadata, spec }: PodBody) => {
    const { hostNetwork, containers = [], initContainers = [] } = spec;
    const uid = metadata.annotations?.['kubernetes.io/config.mirror'] ?? metadata.uid;
    return [uid, { hostNetwork, containers: [...initContainers, ...containers] }] as const;
  });
  return new Map(pods);
}
