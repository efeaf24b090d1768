import type { KubeApi } from '../../platform/kube/api.ts';
import { Absent, Unavailable, type ReadContext } from '../source.ts';
import { LARGE_OBJECT_BYTES } from './database.ts';
import { withoutDeletedKinds } from './served.ts';

export interface ObjectCounts {
  /** By resource, as in `pods` and `jobs.batch`. */
  counts: Record<string, number>;
  /** The largest of the API server's databases, as allocated on disk. */
  databaseBytes?: number;
  /** By resource, how many very large objects this API server has been sent since it started. */
  largeWrites?: Record<string, number>;
}

/** The mean size of an object, by resource. */
export interface ObjectSizes {
  /** As stored. From Kubernetes 1.34, for the kinds that the API server caches. */
  stored: Record<string, number>;
  /** Of the bodies that this API server was sent to create one, since it started. One hot object would skew updates. */
  sent: Record<string, number>;
}

// Each has had three names.
const COUNT = /^(?:apiserver_resource_objects|apiserver_storage_objects|etcd_object_counts)\{(.*)\} (\S+)$/;
const DATABASE =
  /^(?:apiserver_storage_size_bytes|(?:apiserver_storage|etcd)_db_total_size_in_bytes)(?:\{.*\})? (\S+)$/;

const STORED = /^apiserver_resource_size_estimate_bytes\{(.*)\} (\S+)$/;
const sentMetric = (figure: string, lastLabel = ''): RegExp =>
  new RegExp(
    `^apiserver_request_body_size(?:_bytes|s)_${figure}\\{(.*verb="(?:create|update)".*${lastLabel})\\} (\\S+)$`,
  );
const [SENT_BYTES, SENT_BODIES] = [sentMetric('sum'), sentMetric('count')];
const SMALL_BODIES = sentMetric('bucket', `le="${LARGE_OBJECT_BYTES}"`);
/** The mean of fewer says little of a kind. */
const FEWEST_BODIES = 10;

/** Listing a kind that has flooded is what tips an API server over, so its own counts are read instead. */
export async function readObjectCounts({ api, namespace, signal }: ReadContext): Promise<ObjectCounts> {
  if (namespace !== undefined) throw new Absent('the counts are of the whole cluster');
  return countsIn(await readMetrics(api(), [], signal), api(), signal);
}

export async function readCountsAndSizes(api: KubeApi, signal: AbortSignal): Promise<ObjectCounts & ObjectSizes> {
  const lines = await readMetrics(api, [STORED, SENT_BYTES], signal);
  const found = await countsIn(lines, api, signal);
  const creates = lines.filter((line) => line.includes('verb="create"'));
  return {
    ...found,
    stored: means(samplesOf(STORED, lines), Object.entries(found.counts)),
    sent: means(
      samplesOf(SENT_BYTES, creates),
      samplesOf(SENT_BODIES, creates).filter(([, count]) => count >= FEWEST_BODIES),
    ),
  };
}

function readMetrics(api: KubeApi, more: RegExp[], signal: AbortSignal): Promise<string[]> {
  const wanted = [COUNT, DATABASE, SENT_BODIES, SMALL_BODIES, ...more];
  return api.lines('/metrics', (line) => wanted.some((metric) => metric.test(line)), { signal });
}

async function countsIn(lines: string[], api: KubeApi, signal: AbortSignal): Promise<ObjectCounts> {
  const found = parseObjectCounts(lines);
  if (Object.keys(found.counts).length === 0)
    throw new Unavailable("the API server's metrics have no counts of objects");
  // This name came in the release that also drops a deleted kind's count.
  if (lines.some((line) => line.startsWith('apiserver_resource_objects'))) return found;
  return { ...found, counts: await withoutDeletedKinds(found.counts, api, signal) };
}

export function parseObjectCounts(lines: readonly string[]): ObjectCounts {
  const sizes = lines.map((line) => Number(DATABASE.exec(line)?.[1])).filter((size) => size > 0);
  const bodies = summed(samplesOf(SENT_BODIES, lines));
  const large = [...summed(samplesOf(SMALL_BODIES, lines))]
    .map(([resource, small]): Sample => [resource, (bodies.get(resource) ?? 0) - small])
    .filter(([, count]) => count > 0);
  return {
    counts: Object.fromEntries(samplesOf(COUNT, lines)),
    databaseBytes: sizes.length > 0 ? Math.max(...sizes) : undefined,
    largeWrites: large.length > 0 ? Object.fromEntries(large) : undefined,
  };
}

type Sample = [resource: string, value: number];

/** The API server gives -1 for a figure that it failed to take. */
function samplesOf(metric: RegExp, lines: readonly string[]): Sample[] {
  return lines.flatMap((line): Sample[] => {
    const [, labels, value] = metric.exec(line) ?? [];
    if (labels === undefined) return [];
    const name = [/\bresource="([^"]+)"/, /\bgroup="([^"]+)"/]
      .flatMap((label) => label.exec(labels)?.[1] ?? [])
      .join('.');
    return name !== '' && Number(value) >= 0 ? [[name, Number(value)]] : [];
  });
}

function means(totals: Sample[], counts: Sample[]): Record<string, number> {
  const [bytes, objects] = [summed(totals), summed(counts)];
  return Object.fromEntries(
    [...bytes].flatMap(([resource, total]) => {
      const count = objects.get(resource);
      return count && total > 0 ? [[resource, total / count]] : [];
    }),
  );
}

function summed(samples: Sample[]): Map<string, number> {
  const sums = new Map<string, number>();
  for (const [resource, value] of samples) sums.set(resource, (sums.get(resource) ?? 0) + value);
  return sums;
}
