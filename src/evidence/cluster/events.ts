import pMap from 'p-map';
import type { Meta } from '../../core/object.ts';
import { timeOf, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Warning } from '../jobs/job-run.ts';
import { shortMessage } from '../pods/pod.ts';
import type { ReadContext } from '../source.ts';

interface ApiEvent extends ApiObject {
  involvedObject: { uid?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  series?: { lastObservedTime?: string };
}

/** Past this, one list of the whole cluster's costs less. */
const MOST_NAMESPACES = 10;

/** The latest Event of each reason about each of these objects, the newest first. `cut` shortens a message. */
export async function readEventsAbout(
  { api, signal }: ReadContext,
  objects: Pick<Meta, 'namespace' | 'uid'>[],
  fieldSelector: string,
  cut = shortMessage,
): Promise<Warning[]> {
  const uids = new Set(objects.map(({ uid }) => uid));
  // That is where the Events about an object with no namespace go.
  const namespaces = new Set(objects.map(({ namespace = 'default' }) => namespace));
  const read = (namespace: string | undefined): Promise<Map<string, Warning>> =>
    api().fold(
      resourcePath('v1', 'events', namespace),
      // The API server keeps no cache of Events, so they may as well be read in pages.
      { fieldSelector, consistent: true, signal },
      () => new Map<string, Warning>(),
      (latest, { metadata, involvedObject: { uid = '' }, reason = '', message = '', ...times }: ApiEvent) => {
        if (!uids.has(uid)) return;
        const at = timeOf(times.series?.lastObservedTime ?? times.lastTimestamp ?? metadata.creationTimestamp) ?? 0;
        const key = `${uid} ${reason}`;
        if (at >= (latest.get(key)?.at ?? 0)) latest.set(key, { uid, reason, message: cut(message), at });
      },
    );
  const lists = await pMap(namespaces.size > MOST_NAMESPACES ? [undefined] : [...namespaces], read, { concurrency: 4 });
  return lists.flatMap((latest) => [...latest.values()]).sort((a, b) => b.at - a.at);
}
