import type { KubeApi, RequestOptions } from '../../platform/kube/api.ts';
import type { Client } from '../../platform/kube/client.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { cachedApi } from '../cached-api.ts';
import { Informer } from '../informer.ts';
import type { Log } from '../log.ts';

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

/** The API as one node sees it. A routine reading through it seldom makes a request. */
interface NodeView {
  api: KubeApi;
  /** As last seen. */
  node: () => WatchedNode | undefined;
  run: (signal: AbortSignal) => Promise<unknown>;
  synced: (signal: AbortSignal) => Promise<unknown>;
}

/** It hardly changes, so a watch would cost more than reading it now and then. */
const CSI_NODE_MS = 30 * 60_000;

export function viewOfNode(client: Client, name: string, log: Log): NodeView {
  const informer = <Item extends ApiObject>(apiVersion: string, plural: string, field: string): Informer<Item> =>
    new Informer<Item>(
      client,
      {
        path: resourcePath(apiVersion, plural),
        fieldSelector: `${field}=${name}`,
        keep: (item) => ({ ...item, metadata: { ...item.metadata, managedFields: undefined } }),
        packed: true,
        ping: true,
      },
      log,
    );
  const node = informer<WatchedNode>('v1', 'nodes', 'metadata.name');
  const informers = [node, informer('v1', 'pods', 'spec.nodeName')];
  const watched = cachedApi(client, informers);
  const csiNodePath = resourcePath('storage.k8s.io/v1', 'csinodes', undefined, name);
  let csiNode: { body: unknown; readAt: number } | undefined;
  return {
    api: {
      ...watched,
      async get<Body>(path: string, options?: RequestOptions) {
        if (path !== csiNodePath) return watched.get<Body>(path, options);
        if (!csiNode || performance.now() - csiNode.readAt >= CSI_NODE_MS)
          csiNode = { body: await client.get(path, options), readAt: performance.now() };
        return csiNode.body as Body | undefined;
      },
      lines: () => Promise.reject(new Error('an agent does not ask for nodes/proxy')),
    },
    node: () => [...node.items()][0],
    run: (signal) => Promise.all(informers.map((each) => each.run(signal))),
    synced: (signal) => Promise.all(informers.map((each) => each.synced(signal))),
  };
}
