import type { ReadContext } from '../source.ts';
import { byName, type Listing, type NodeLoad, type PodCensus, type Tally } from './census.ts';
import { isUnfinished, type Pod } from './pod.ts';
import { trimPod, type ApiPod } from './trim-pod.ts';

export type Loads = Map<string, NodeLoad>;

const PODS_PER_UPDATE = 500;

/** All that is wanted of pods, but for the nodes' loads. */
export class Census {
  readonly ofJobs: Pod[] = [];
  readonly #unfinishedJobs: Set<string>;
  readonly #tallies: Tally[];

  constructor(listing: Listing, starts: readonly ((listing: Listing) => Tally)[]) {
    this.#unfinishedJobs = new Set(listing.jobs.filter((job) => !job.finished).map((job) => job.uid));
    this.#tallies = starts.map((start) => start(listing));
  }

  add(pod: ApiPod): void {
    const owner = pod.metadata.ownerReferences?.find((reference) => reference.controller);
    if (owner && this.#unfinishedJobs.has(owner.uid)) this.ofJobs.push({ ...trimPod(pod), labels: undefined });
    for (const tally of this.#tallies) tally.add(pod);
  }

  wantsAllOn(node: string): boolean {
    return this.#tallies.some((tally) => tally.wantsAllOn?.(node));
  }

  result(loads: Loads, order: 'as added' | 'sorted'): PodCensus {
    const census = { ofJobs: this.ofJobs, loads: [...loads.values()] };
    if (order === 'sorted') census.ofJobs.sort(byName);
    for (const tally of this.#tallies) {
      const found = tally.result();
      if (order === 'sorted') tally.sort(found);
      Object.assign(census, found);
    }
    return census;
  }
}

export function addLoad(loads: Loads, node: string, pods: number, workloads: number): void {
  const load = loads.get(node) ?? { node, pods: 0, workloads: 0 };
  loads.set(node, load);
  load.pods += pods;
  load.workloads += workloads;
}

export function addToLoads(loads: Loads, { metadata, spec, status = {} }: ApiPod): void {
  if (!spec.nodeName || !isUnfinished(status)) return;
  const kind = metadata.ownerReferences?.find((reference) => reference.controller)?.kind;
  addLoad(loads, spec.nodeName, 1, kind === 'DaemonSet' || kind === 'Node' ? 0 : 1);
}

/** For one pass over the pods: call it for each. */
export function podCounter({ advance }: Pick<ReadContext, 'advance'>): () => void {
  let done = 0;
  return () => {
    if (++done % PODS_PER_UPDATE === 0) advance?.({ done, unit: 'pods' });
  };
}
