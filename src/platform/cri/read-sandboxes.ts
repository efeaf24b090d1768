import type { Sandbox } from '../../model/runtime.ts';
import type { Channel, Method } from './channel.ts';
import { listRequest, millisecondsOf, stringMap, type PodFilter } from './fields.ts';

const LIST_SANDBOXES: Method = {
  service: 'RuntimeService',
  name: 'ListPodSandbox',
  messages: {
    ListPodSandboxRequest: { fields: { filter: { id: 1, type: 'PodSandboxFilter' } } },
    PodSandboxFilter: { fields: { labelSelector: stringMap(3) } },
    ListPodSandboxResponse: { fields: { items: { id: 1, type: 'PodSandbox', rule: 'repeated' } } },
    PodSandbox: {
      fields: {
        id: { id: 1, type: 'string' },
        metadata: { id: 2, type: 'PodSandboxMetadata' },
        state: { id: 3, type: 'int32' },
        createdAt: { id: 4, type: 'int64' },
      },
    },
    PodSandboxMetadata: {
      fields: { name: { id: 1, type: 'string' }, uid: { id: 2, type: 'string' }, namespace: { id: 3, type: 'string' } },
    },
  },
};

interface PodSandbox {
  id: string;
  metadata: { name: string; uid: string; namespace: string } | null;
  state: number;
  createdAt: string;
}

/** READY is 0, so a ready sandbox has no state on the wire. A state that CRI adds later may be running too. */
const NOT_READY = 1;

export async function listSandboxes(channel: Channel, filter: PodFilter, signal?: AbortSignal): Promise<Sandbox[]> {
  const { items } = (await channel.call(LIST_SANDBOXES, listRequest(filter), signal)) as { items: PodSandbox[] };
  return items.map(({ id, metadata, state, createdAt }) => ({
    id,
    podUid: metadata?.uid ?? '',
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    ready: state !== NOT_READY,
    createdAt: millisecondsOf(createdAt),
  }));
}
