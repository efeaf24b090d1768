import { Absent, Unavailable, type ReadContext } from '../source.ts';
import { withoutDeletedKinds } from './served.ts';

export interface ObjectCounts {
  /** By resource, as in `pods` and `jobs.batch`. */
  counts: Record<string, number>;
  /** The largest of the API server's databases, as allocated on disk. */
  databaseBytes?: number;
}

// Each has had three names.
const COUNT = /^(?:apiserver_resource_objects|apiserver_storage_objects|etcd_object_counts)\{(.*)\} (\S+)$/;
const DATABASE =
  /^(?:apiserver_storage_size_bytes|(?:apiserver_storage|etcd)_db_total_size_in_bytes)(?:\{.*\})? (\S+)$/;

/** Listing a kind that has flooded is what tips an API server over, so its own counts are read instead. */
export async function readObjectCounts({ api, namespace, signal }: ReadContext): Promise<ObjectCounts> {
  if (namespace !== undefined) throw new Absent('the counts are of the whole cluster');
  const isCountMetric = (line: string): boolean => COUNT.test(line) || DATABASE.test(line);
  const lines = await api().lines('/metrics', isCountMetric, { signal });
  const found = parseObjectCounts(lines);
  if (Object.keys(found.counts).length === 0)
    throw new Unavailable("the API server's metrics have no counts of objects");
  // This name came in the release that also drops a deleted kind's count.
  if (lines.some((line) => line.startsWith('apiserver_resource_objects'))) return found;
  return { ...found, counts: await withoutDeletedKinds(found.counts, api(), signal) };
}

/** From the API server's metrics. It gives -1 for a count that it failed to take. */
export function parseObjectCounts(lines: readonly string[]): ObjectCounts {
  const counts = lines.flatMap((line): [string, number][] => {
    const [, labels = '', value] = COUNT.exec(line) ?? [];
    const name = ['resource', 'group']
      .flatMap((label) => new RegExp(`\\b${label}="([^"]+)"`).exec(labels)?.[1] ?? [])
      .join('.');
    return name !== '' && Number(value) >= 0 ? [[name, Number(value)]] : [];
  });
  const sizes = lines.map((line) => Number(DATABASE.exec(line)?.[1])).filter((size) => size > 0);
  return { counts: Object.fromEntries(counts), databaseBytes: sizes.length > 0 ? Math.max(...sizes) : undefined };
}
