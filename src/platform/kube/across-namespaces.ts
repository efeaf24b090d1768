import pMap from 'p-map';
import { namespacesIn } from '../../core/namespaces.ts';
import { listBy, type KubeApi, type ListOptions } from './api.ts';

const SEVERAL = /^(.*\/namespaces\/)([^/]*%2C[^/]*)(\/[^/]+)$/;
const SIDE_BY_SIDE = { concurrency: 8 };
const MOST_TRIES = 4;

/** Whether a list may go on without the namespace that failed so. */
type MayLack = (error: unknown) => boolean;

/**
 * An API in which a list's path may name several namespaces. Each is asked for by itself, so rights in those alone are
 * enough. One that fails, fails the list: what is missing from it would be taken for gone.
 */
export function acrossNamespaces(api: KubeApi, mayLack: MayLack = () => false): KubeApi {
  async function fold<Item, Tally>(
    path: string,
    options: ListOptions,
    start: () => Tally,
    add: (tally: Tally, item: Item) => void,
  ): Promise<Tally> {
    const paths = pathsOf(path);
    if (!paths) return api.fold(path, options, start, add);
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const tally = start();
      const counts = paths.map((each) => ({ each, added: 0, isSpoilt: false }));
      const errors: unknown[] = [];
      await pMap(
        counts,
        async (count) => {
          // A list that begins again would put its first items in the shared tally twice.
          const begin = (): void => void (count.isSpoilt ||= count.added > 0);
          const take = (_: unknown, item: Item): void => {
            count.added++;
            if (!count.isSpoilt) add(tally, item);
          };
          await api.fold(count.each, options, begin, take).catch((error: unknown) => errors.push(error));
        },
        SIDE_BY_SIDE,
      );
      for (const error of errors) if (errors.length === paths.length || !mayLack(error)) throw error;
      if (!counts.some(({ isSpoilt }) => isSpoilt)) return tally;
    }
    throw new Error(`the lists of ${decodeURIComponent(path)} broke off ${MOST_TRIES} times`);
  }

  // A table's rows name no namespace, so every closer look at one would be a request to each.
  const table: KubeApi['table'] = async (path, ...rest) => (pathsOf(path) ? undefined : api.table?.(path, ...rest));
  const own: Partial<KubeApi> = { fold, list: listBy(fold), table };
  return new Proxy(api, {
    get(target, key) {
      const member: unknown = Reflect.get(key in own ? own : target, key);
      return typeof member === 'function' ? (member.bind(target) as unknown) : member;
    },
  });
}

function pathsOf(path: string): string[] | undefined {
  const [, head, names, tail = ''] = SEVERAL.exec(path) ?? [];
  if (head === undefined || names === undefined) return undefined;
  return namespacesIn(decodeURIComponent(names)).map((name) => head + encodeURIComponent(name) + tail);
}
