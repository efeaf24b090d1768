// The operator's end of the node's API requests. The node is trusted with itself, and with nothing else in the cluster.
import { literal, strictObject, string, tuple } from 'zod';
import type { KubeApi } from '../platform/kube/api.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import type { ApiCall, Order } from './protocol.ts';
import { Reach } from './reach.ts';

export type Relay = (call: ApiCall, signal: AbortSignal) => Promise<unknown>;

const cordonSchema = strictObject({ spec: strictObject({ unschedulable: literal([true, null]) }) });

const evictionSchema = strictObject({
  apiVersion: literal('policy/v1'),
  kind: literal('Eviction'),
  metadata: strictObject({ namespace: string(), name: string() }),
  deleteOptions: strictObject({
    preconditions: strictObject({ uid: string(), resourceVersion: string().optional() }),
    dryRun: tuple([literal('All')]).optional(),
  }),
});

function mayEvict({ flags: { yes = false, allow = [] } }: Pick<Order, 'flags'>): boolean {
  return yes && (allow.includes('evict-pod') || allow.includes('disruptive'));
}

/** Makes those requests that the order can need, with the operator's credentials, and refuses the rest. */
export function relayFor(api: KubeApi, order: Pick<Order, 'command' | 'flags'>): Relay {
  const { nodeName } = order.flags;
  const reach = new Reach(order);
  // No remedy of a node's rule writes to the API. Only relieve does: it cordons the node, and evicts.
  const mayWrite = order.command === 'relieve' && mayEvict(order);
  let hasCordoned = false;

  async function write(verb: string, path: string, body: unknown, signal: AbortSignal): Promise<unknown> {
    const eviction = evictionSchema.safeParse(body).data;
    if (verb === 'POST' && eviction) {
      const { namespace, name } = eviction.metadata;
      const isOwn = reach.hasPod(namespace, name, eviction.deleteOptions.preconditions.uid);
      if (isOwn && path === `${resourcePath('v1', 'pods', namespace, name)}/eviction`)
        return api.send('POST', path, eviction, { signal });
    }

    const patch = cordonSchema.safeParse(body).data;
    if (verb === 'PATCH' && patch && path === resourcePath('v1', 'nodes', undefined, nodeName)) {
      // A cordon that someone else has set is not this run's to lift.
      if (patch.spec.unschedulable) {
        const node = await api.get<{ spec?: { unschedulable?: boolean } }>(path, { signal });
        hasCordoned ||= !node?.spec?.unschedulable;
      }
      if (patch.spec.unschedulable ?? hasCordoned) return api.send('PATCH', path, patch, { signal });
    }
    throw refusal(verb, path);
  }

  function refusal(verb: string, path: string): Error {
    return new Error(`bilge ${order.command} --node ${nodeName} does not pass on the request ${verb} ${path}`);
  }

  return async (call, signal) => {
    if (call.verb !== 'get' && call.verb !== 'list') {
      if (!mayWrite) throw refusal(call.verb, call.path);
      return write(call.verb, call.path, call.body, signal);
    }
    if (!reach.includes(call)) throw refusal(call.verb, call.path);
    if (call.verb === 'list') return api.list(call.path, { ...call, signal }, (item) => reach.follow(call, item));
    return reach.follow(call, await api.get(call.path, { metadataOnly: call.metadataOnly, signal }));
  };
}
