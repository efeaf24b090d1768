import type { KubeApi } from '../../platform/kube/api.ts';
import type { Client } from '../../platform/kube/client.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Log } from '../log.ts';
import { Mirror } from '../mirror.ts';
import { mirroredApi } from '../mirrored-api.ts';

export interface NodeCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastHeartbeatTime?: string;
  lastTransitionTime?: string;
}

export interface WatchedNode extends ApiObject {
  status?: { conditions?: NodeCondition[] };
}

/** The API as one node sees it. A routine reading through it makes no request. */
export interface NodeView {
  api: KubeApi;
  /** As last seen. */
  node: () => WatchedNode | undefined;
  run: (signal: AbortSignal) => Promise<unknown>;
  synced: (signal: AbortSignal) => Promise<unknown>;
}

export function viewOfNode(client: Client, name: string, log: Log): NodeView {
  const mirror = <Item extends ApiObject>(apiVersion: string, plural: string, field: string): Mirror<Item> =>
    new Mirror<Item>(
      client,
      {
        path: resourcePath(apiVersion, plural),
        fieldSelector: `${field}=${name}`,
        keep: (item) => ({ ...item, metadata: { ...item.metadata, managedFields: undefined } }),
        packed: true,
      },
      log,
    );
  const node = mirror<WatchedNode>('v1', 'nodes', 'metadata.name');
  const mirrors = [node, mirror('v1', 'pods', 'spec.nodeName')];
  return {
    api: {
      ...mirroredApi(client, mirrors),
      lines: () => Promise.reject(new Error('an agent does not ask for nodes/proxy')),
    },
    node: () => [...node.items()][0],
    run: (signal) => Promise.all(mirrors.map((each) => each.run(signal))),
    synced: (signal) => Promise.all(mirrors.map((each) => each.synced(signal))),
  };
}
