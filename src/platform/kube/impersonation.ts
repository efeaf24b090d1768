/** Whom to act as, by kubectl's names for it. */
export interface Impersonation {
  as?: string;
  asUid?: string;
  asGroup?: string[];
}

/** Undefined if it names a UID, groups or extras, and no user. */
export function impersonationHeaders(
  { as, asUid, asGroup = [] }: Impersonation,
  extra: Record<string, string[]> = {},
): Record<string, string[]> | undefined {
  const wanted: [string, string[]][] = [
    ['Impersonate-User', as ? [as] : []],
    ['Impersonate-Uid', asUid ? [asUid] : []],
    ['Impersonate-Group', asGroup],
    ...Object.entries(extra).map(([key, values]): [string, string[]] => [
      `Impersonate-Extra-${encodeURIComponent(key)}`,
      values,
    ]),
  ];
  const headers = wanted.filter(([, values]) => values.length > 0);
  if (headers.length > 0 && !as) return undefined;
  // Node writes a header's characters as single bytes, and the server reads UTF-8.
  return Object.fromEntries(
    headers.map(([name, values]) => [name, values.map((value) => Buffer.from(value).toString('latin1'))]),
  );
}
