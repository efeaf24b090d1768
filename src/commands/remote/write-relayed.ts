// The operator's end of the node's API requests. The node is trusted with itself, and with nothing else in the cluster.
import { enum as enumOf, literal, object, strictObject, string, tuple } from 'zod';
import { evictPod } from '../../actions/index.ts';
import { eventOf } from '../../core/notice.ts';
import { CORDON_ANNOTATION } from '../../evidence/cluster/cordon.ts';
import { ownCordonOf, type CordonedNode } from '../../evidence/cluster/own-cordon.ts';
import { rules } from '../../leaks/index.ts';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { MOST_EVENTS } from '../history/write-events.ts';
import { REVIEW_APIS, type SelfReview } from '../history/write-review.ts';
import type { ApiCall, Order } from './protocol.ts';
import { Reach } from './reach.ts';

export type Relay = (call: ApiCall, signal: AbortSignal) => Promise<unknown>;

const cordonSchema = strictObject({
  metadata: strictObject({
    resourceVersion: string().min(1),
    annotations: strictObject({ [CORDON_ANNOTATION]: string().max(1000).nullable() }),
  }),
  spec: strictObject({ unschedulable: literal([true, null]) }),
});

const evictionSchema = strictObject({
  apiVersion: literal('policy/v1'),
  kind: literal('Eviction'),
  metadata: strictObject({ namespace: string(), name: string() }),
  deleteOptions: strictObject({
    preconditions: strictObject({ uid: string(), resourceVersion: string().optional() }),
    dryRun: tuple([literal('All')]).optional(),
  }),
});

const eventSchema = object({
  metadata: object({ name: string().regex(/^bilge\.[0-9a-f]{20}$/) }),
  involvedObject: object({
    apiVersion: string(),
    kind: string(),
    namespace: string().optional(),
    name: string(),
    uid: string().optional(),
  }),
  type: enumOf(['Normal', 'Warning']),
  reason: enumOf(['Reclaimed', 'ReclaimFailed', 'Undone', 'UndoFailed']),
  message: string(),
});

function mayEvict({ flags: { yes = false, allow = [] } }: Pick<Order, 'flags'>): boolean {
  return yes && (allow.includes('evict-pod') || allow.includes('disruptive'));
}

/** The rules that evict are the cluster's, and run on a node only when they are named. */
function namesEvictingRule({ command, flags: { rule: named = [] } }: Pick<Order, 'command' | 'flags'>): boolean {
  return (
    command === 'reclaim' &&
    rules.some(({ id, forOneNode, actions }) => named.includes(id) && forOneNode && actions.includes(evictPod))
  );
}

/** Makes those requests that the order can need, with the operator's credentials, and refuses the rest. */
export function relayFor(api: KubeApi, order: Pick<Order, 'command' | 'flags'>): Relay {
  const { nodeName } = order.flags;
  const reach = new Reach(order);
  const mayCordon = order.command === 'relieve';
  const mayWrite = (mayCordon || namesEvictingRule(order)) && mayEvict(order);
  let hasCordoned = false;
  let eventsLeft = MOST_EVENTS;

  /** What any run that acts may send: it asks for the operator's name, and tells of its changes. Undefined for all else. */
  function tell(path: string, body: unknown, signal: AbortSignal): Promise<unknown> | undefined {
    const apiVersion = REVIEW_APIS.find((each) => path === resourcePath(each, 'selfsubjectreviews'));
    if (apiVersion !== undefined) {
      return api
        .send<SelfReview>('POST', path, { apiVersion, kind: 'SelfSubjectReview' }, { signal })
        .then(({ status }): SelfReview => ({ status: { userInfo: { username: status?.userInfo?.username } } }));
    }
    const { data } = eventSchema.safeParse(body);
    if (!data || !reach.concerns(data.involvedObject)) return undefined;
    const { metadata, involvedObject: about, ...said } = data;
    if (path !== resourcePath('v1', 'events', about.namespace ?? 'default') || eventsLeft-- <= 0) return undefined;
    const event = eventOf(metadata.name, { about, ...said }, { component: 'bilge', host: nodeName });
    return api.send('POST', path, event, { signal }).then(() => ({}));
  }

  async function write(verb: string, path: string, body: unknown, signal: AbortSignal): Promise<unknown> {
    const eviction = evictionSchema.safeParse(body).data;
    if (verb === 'POST' && eviction) {
      const { namespace, name } = eviction.metadata;
      const isOwn = reach.hasPod(namespace, name, eviction.deleteOptions.preconditions.uid);
      if (isOwn && path === `${resourcePath('v1', 'pods', namespace, name)}/eviction`)
        return api.send('POST', path, eviction, { signal, dryRun: eviction.deleteOptions.dryRun !== undefined });
    }

    const patch = cordonSchema.safeParse(body).data;
    if (mayCordon && verb === 'PATCH' && patch && path === resourcePath('v1', 'nodes', undefined, nodeName)) {
      const node = await api.get<CordonedNode>(path, { signal });
      const isOpen = !node?.spec?.unschedulable;
      const isOwn = node !== undefined && ownCordonOf(node) !== undefined;
      const closes = patch.spec.unschedulable === true;
      hasCordoned ||= closes && isOpen;
      // Someone else's cordon is not this run's to mark, nor an earlier run's to lift.
      if (closes ? isOpen || isOwn : isOwn && hasCordoned) return api.send('PATCH', path, patch, { signal });
    }
    throw refusal(verb, path);
  }

  /** To the node it is a right that it lacks, and no fault of the server's. */
  function refusal(verb: string, path: string): Error {
    return new ApiError(`bilge ${order.command} --node ${nodeName} does not pass on the request ${verb} ${path}`, 403);
  }

  return async (call, signal) => {
    if (call.verb !== 'get' && call.verb !== 'list') {
      const told = order.flags.yes && call.verb === 'POST' ? tell(call.path, call.body, signal) : undefined;
      if (told) return told;
      if (!mayWrite) throw refusal(call.verb, call.path);
      return write(call.verb, call.path, call.body, signal);
    }
    if (!reach.includes(call)) throw refusal(call.verb, call.path);
    if (call.verb === 'list') return api.list(call.path, { ...call, signal }, (item) => reach.follow(call, item));
    return reach.follow(call, await api.get(call.path, { metadataOnly: call.metadataOnly, signal }));
  };
}
