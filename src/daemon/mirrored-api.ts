import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { KubeApi, ListOptions, RequestOptions } from '../platform/kube/api.ts';
import { listBy } from '../platform/kube/folding.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import type { Mirror } from './mirror.ts';

type Readable = Pick<Mirror<unknown>, 'covers' | 'whyBehind' | 'items'>;

/** A webhook or a Lease's renewal waits no longer than this for a fold. */
const SLICE_MS = 10;

const NAMESPACED = /^(\/api\/[^/]+|\/apis\/[^/]+\/[^/]+)\/namespaces\/([^/]+)(\/[^/]+)$/;

/**
 * Answers from the mirrors what they cover, and passes on the rest. A `get` cannot ask to be consistent, so the
 * executor must have the client itself. A mirror's `keep` must leave each object's name and namespace.
 */
export function mirroredApi(client: KubeApi, mirrors: readonly Readable[]): KubeApi {
  const find = (path: string, options: ListOptions): Readable | undefined =>
    mirrors.find(
      ({ covers }) =>
        covers.path === path &&
        covers.fieldSelector === options.fieldSelector &&
        covers.labelSelector === options.labelSelector &&
        (options.metadataOnly === true || !covers.metadataOnly),
    );

  async function fold<Item, Tally>(
    path: string,
    options: ListOptions,
    start: () => Tally,
    add: (tally: Tally, item: Item) => void,
  ): Promise<Tally> {
    const [, group = '', namespace, plural = ''] = NAMESPACED.exec(path) ?? [];
    const mirror = find(path, options) ?? find(group + plural, options);
    if (!mirror || options.consistent) return client.fold(path, options, start, add);

    assertCurrent(mirror, options);
    const tally = start();
    let sliceEnd = performance.now() + SLICE_MS;
    for (const item of mirror.items()) {
      if (namespace === undefined || (item as ApiObject).metadata.namespace === namespace) add(tally, item as Item);
      if (performance.now() < sliceEnd) continue;
      await yieldToEvents();
      assertCurrent(mirror, options);
      sliceEnd = performance.now() + SLICE_MS;
    }
    return tally;
  }

  return {
    context: client.context,
    server: client.server,
    namespace: client.namespace,
    fold,
    list: listBy(fold),
    async get<Body>(path: string, options: RequestOptions & { metadataOnly?: boolean } = {}) {
      const [, list = '', name = ''] = /^(.*)\/([^/]+)$/.exec(path) ?? [];
      const mirror = find(list, { ...options, fieldSelector: `metadata.name=${decodeURIComponent(name)}` });
      if (!mirror) return client.get<Body>(path, options);
      assertCurrent(mirror, options);
      const [item] = mirror.items();
      return item as Body | undefined;
    },
    lines: (...args) => client.lines(...args),
    // eslint-disable-next-line bilge/no-api-writes -- only passed on: the rule still holds for whoever calls it
    send: (...args) => client.send(...args),
    close: () => client.close(),
  };
}

function assertCurrent(mirror: Readable, { signal }: RequestOptions): void {
  signal?.throwIfAborted();
  const reason = mirror.whyBehind();
  if (reason) throw new Error(reason);
}
