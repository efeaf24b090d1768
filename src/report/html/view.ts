// Which part of a report the dashboard shows, and its address.
export const TABS = ['overview', 'why', 'history'] as const;
export type Tab = (typeof TABS)[number];

export const LISTS = ['findings', 'limits', 'healthy', 'nodes', 'actions'] as const;
export type List = (typeof LISTS)[number];

/** The dashboard's query. A file has none, and so no link, no button and no attribute that comes from the cluster. */
export interface View {
  /** Unset: the overview. */
  tab?: Tab;
  search: string;
  node?: string;
  /** Counted from 1. */
  pages: Partial<Record<List, number>>;
  /** No part of the address: the flags with which a command reaches the cluster that is shown. */
  flags?: string[];
}

/** Relative, since the page's own path is its secret. */
export function addressOf({ tab = 'overview', search = '', node, pages = {} }: Partial<View>): string {
  const query = new URLSearchParams();
  if (tab !== 'overview') query.set('page', tab);
  if (node !== undefined) query.set('node', node);
  if (search !== '') query.set('q', search);
  for (const list of LISTS) if ((pages[list] ?? 1) > 1) query.set(list, String(pages[list]));
  return query.size > 0 ? `./?${query.toString()}` : './';
}
