import pMap from 'p-map';
import { namespacesIn } from '../../core/namespaces.ts';
import { nodeTypeOf } from '../../core/node-type.ts';
import type { Meta } from '../../core/object.ts';
import { parseQuantity } from '../../core/quantity.ts';
import { timeOf, trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ReadContext } from '../source.ts';
import type { ClusterNode } from './cluster.ts';
import { isCordonUnknown, ownCordonOf } from './own-cordon.ts';

export interface ApiNode extends ApiObject {
  spec?: { unschedulable?: boolean; taints?: { key: string; effect: string }[] };
  status?: {
    allocatable?: { pods?: string };
    conditions?: { type: string; status: string; lastHeartbeatTime?: string; lastTransitionTime?: string | null }[];
    nodeInfo?: { bootID?: string; machineID?: string };
    volumesInUse?: string[] | null;
  };
}

export function readNodes({ api, namespace, consistent, signal, note }: ReadContext): Promise<ClusterNode[]> {
  // Before each batch names are enough: a delete reads its own pods' nodes, and no forecast is made for a namespace.
  const metadataOnly = consistent && namespace !== undefined;
  return api().list(resourcePath('v1', 'nodes'), { metadataOnly, signal }, (node: ApiNode) => {
    if (isCordonUnknown(node))
      note(`whose cordon ${node.metadata.name} has cannot be told: dump Nodes with --show-managed-fields`);
    return trimNode(node);
  });
}

export function trimNode({ metadata, spec = {}, status }: ApiNode): ClusterNode {
  const known = { name: metadata.name, type: nodeTypeOf({ metadata, spec }), cordon: ownCordonOf({ metadata }) };
  if (!status) return known;
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  return {
    ...known,
    ready: ready?.status === 'True',
    readySince: timeOf(ready?.lastTransitionTime),
    podSlots: parseQuantity(status.allocatable?.pods ?? ''),
    reserved: spec.unschedulable === true || (spec.taints ?? []).some(({ effect }) => effect !== 'PreferNoSchedule'),
  };
}

export async function readNamespaces({ api, namespace, consistent, signal }: ReadContext): Promise<Meta[]> {
  if (namespace === undefined)
    return api().list(resourcePath('v1', 'namespaces'), { consistent, metadataOnly: true, signal }, trimNamespace);
  const read = async (name: string): Promise<Meta> => {
    const path = resourcePath('v1', 'namespaces', undefined, name);
    const found = await api().get<ApiObject>(path, { metadataOnly: true, signal });
    if (!found) throw new Error(`there is no namespace ${name}`);
    return trimNamespace(found);
  };
  return pMap(namespacesIn(namespace), read, { concurrency: 8 });
}

function trimNamespace({ metadata }: ApiObject): Meta {
  return { ...trimMetadata(metadata), labels: undefined };
}
