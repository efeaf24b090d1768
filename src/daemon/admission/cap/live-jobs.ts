import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { untilAborted } from '../../../platform/kube/abort.ts';
import type { KubeApi } from '../../../platform/kube/api.ts';
import { resourcePath } from '../../../platform/kube/paths.ts';
import { summaryOf, type JobSummary } from './job-summary.ts';

const LIST_GAP_MS = 250;
const LIST_DEADLINE_MS = 8000;
const READS_AT_ONCE = 10;

export interface Census {
  startedAt: number;
  jobs: JobSummary[];
}

/** Consistent reads. A namespace is listed once at a time, with a gap, however many requests wait for it. */
export class LiveJobs {
  readonly #api: KubeApi;
  readonly #listers = new Map<string, { list: () => Promise<Census>; users: number }>();
  #lists = 0;

  constructor(api: KubeApi) {
    this.#api = api;
  }

  get lists(): number {
    return this.#lists;
  }

  /** From a list that began after this call. */
  async in(namespace: string, signal: AbortSignal): Promise<Census> {
    const lister = this.#listers.get(namespace) ?? { list: this.#listerOf(namespace), users: 0 };
    this.#listers.set(namespace, lister);
    lister.users++;
    const census = lister.list();
    const release = (): void => {
      if (--lister.users === 0) this.#listers.delete(namespace);
    };
    void census.catch(() => undefined).then(() => setTimeout(release, LIST_GAP_MS).unref());
    return untilAborted(census, signal);
  }

  /** Those of the named Jobs that exist. */
  async named(namespace: string, names: string[], signal: AbortSignal): Promise<JobSummary[]> {
    const read = (name: string): Promise<unknown> =>
      this.#api.get(resourcePath('batch/v1', 'jobs', namespace, name), { signal });
    const jobs = await pMap(names, read, { concurrency: READS_AT_ONCE });
    return jobs.filter((job) => job !== undefined).map(summaryOf);
  }

  #listerOf(namespace: string): () => Promise<Census> {
    let running: Promise<unknown> = Promise.resolve();
    let next: Promise<Census> | undefined;
    return () =>
      (next ??= running.then(() => {
        next = undefined;
        const census = this.#list(namespace);
        running = census.catch(() => undefined).then(() => sleep(LIST_GAP_MS));
        return census;
      }));
  }

  async #list(namespace: string): Promise<Census> {
    this.#lists++;
    const startedAt = Date.now();
    const options = { consistent: true, signal: AbortSignal.timeout(LIST_DEADLINE_MS) };
    return { startedAt, jobs: await this.#api.list(resourcePath('batch/v1', 'jobs', namespace), options, summaryOf) };
  }
}
