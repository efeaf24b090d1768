import { resourcePath } from '../../platform/kube/paths.ts';
import type { Given } from '../snapshot.ts';
import type { ReadContext } from '../source.ts';
import type { Collector, NodeLoad, PodCensus } from './census.ts';
import { quickCensus } from './quick-census.ts';
import { addToLoads, Census, podCounter } from './tally.ts';
import type { ApiPod } from './trim-pod.ts';

export async function readCensus(context: ReadContext, { jobs = [] }: Given<never, 'jobs'>): Promise<PodCensus> {
  const starts = await Promise.all(((context.collectors ?? []) as readonly Collector[]).map(({ load }) => load()));
  const listing = { jobs, listedAt: context.now() };
  const start = (): Census => new Census(listing, starts);
  const quick = context.consistent ? undefined : await quickCensus(context, jobs, start());
  const census = quick ?? (await fullCensus(context, start));
  return context.namespace === undefined ? census : { ...census, loads: undefined };
}

async function fullCensus(context: ReadContext, start: () => Census): Promise<PodCensus> {
  const { api, namespace, consistent, signal } = context;
  const { census, loads } = await api().fold(
    resourcePath('v1', 'pods', namespace),
    { consistent, signal },
    () => ({ census: start(), loads: new Map<string, NodeLoad>(), count: podCounter(context) }),
    (tally, pod: ApiPod) => {
      tally.count();
      tally.census.add(pod);
      addToLoads(tally.loads, pod);
    },
  );
  return census.result(loads, 'as added');
}
