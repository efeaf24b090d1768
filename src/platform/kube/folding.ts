import type { KubeApi, ListOptions } from './api.ts';

/** `list`, for an API that has `fold`. */
export function listBy(fold: KubeApi['fold']): KubeApi['list'] {
  return <Item, Kept>(path: string, options: ListOptions, trim: (item: Item) => Kept | undefined) =>
    fold(
      path,
      options,
      (): Kept[] => [],
      (all, item: Item) => {
        const kept = trim(item);
        if (kept !== undefined) all.push(kept);
      },
    );
}
