// Reads that the deletes of a large batch share. Made one by one, each would cost as much as the whole pile.
import type { Mount } from '../../core/node/mount.ts';
import type { ApiNode } from '../../evidence/cluster/read.ts';
import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { coalesced } from '../../platform/coalesce.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { Bodies } from './bodies.ts';
import { Remnants } from './remnants.ts';

export interface Bulk {
  bodies: Bodies;
  remnants: Remnants;
  podLists: PodLists;
  /** From a request that is sent after this call, and that the steps on one node share. */
  node: (name: string) => Promise<ApiNode | undefined>;
  /** This machine's, up to a second old. */
  mounts: () => Promise<Mount[]>;
}

type Context = Pick<ReadContext, 'api' | 'signal'>;

interface Queue {
  /** The list that has not been sent yet, and so can still be joined. */
  open?: { values: string[]; pods: Promise<ApiPod[]>; send: () => void };
  last: Promise<unknown>;
}

/** A smaller batch goes one step at a time, each with reads of its own. */
export const FEWEST_IN_BULK = 100;

const MOUNTS_FRESH_MS = 1000;

/** A list of pods is sent once this many have asked for it, or the first has waited this long. */
const GATHER = { values: 8, ms: 40 };

/** `uids`: the objects whose bodies are to be listed ahead. */
export function bulkOf(context: Context & Pick<ReadContext, 'host'>, uids: string[] = []): Bulk {
  let latest: { at: number; mounts: Promise<Mount[]> } | undefined;
  function mounts(): Promise<Mount[]> {
    const at = performance.now();
    if (!latest || at - latest.at > MOUNTS_FRESH_MS) latest = { at, mounts: context.host.mounts() };
    return latest.mounts;
  }
  const nodes = new Map<string, () => Promise<ApiNode | undefined>>();
  function node(name: string): Promise<ApiNode | undefined> {
    const read = nodes.get(name) ?? coalesced(() => readNode(name, context));
    nodes.set(name, read);
    return read();
  }
  return {
    bodies: new Bodies(context, uids),
    remnants: new Remnants(context),
    podLists: new PodLists(context),
    node,
    mounts,
  };
}

export function readNode(name: string, { api, signal }: Context): Promise<ApiNode | undefined> {
  return api().get<ApiNode>(resourcePath('v1', 'nodes', undefined, name), { signal });
}

/**
 * The server answers a label selector by going through every pod of the namespace. So those who ask at about the
 * same time, or while a list is under way, are gathered into one. Nobody gets a list that was sent before they asked.
 */
class PodLists {
  readonly #context: Context;
  readonly #queues = new Map<string, Queue>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** The pods with this label, among others, past the cache. */
  including(namespace: string | undefined, [label, value]: [string, string]): Promise<ApiPod[]> {
    const key = [namespace, label].join(' ');
    const queue = this.#queues.get(key) ?? { last: Promise.resolve() };
    this.#queues.set(key, queue);
    if (!queue.open) {
      const values: string[] = [];
      let send!: () => void;
      const gathered = new Promise<void>((resolve) => setTimeout((send = resolve), GATHER.ms));
      const pods = Promise.all([queue.last, gathered]).then(() => {
        queue.open = undefined;
        const { api, signal } = this.#context;
        const options = { labelSelector: `${label} in (${values.join(',')})`, consistent: true, signal };
        return api().list(resourcePath('v1', 'pods', namespace), options, (pod: ApiPod) => pod);
      });
      queue.open = { values, pods, send };
      queue.last = pods.catch(() => undefined);
    }
    if (queue.open.values.push(value) === GATHER.values) queue.open.send();
    return queue.open.pods;
  }
}
