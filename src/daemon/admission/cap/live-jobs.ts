import pMap from 'p-map';
import type { KubeApi } from '../../../platform/kube/api.ts';
import { resourcePath } from '../../../platform/kube/paths.ts';
import { sharedReads, type Read } from '../shared-reads.ts';
import { summaryOf, type JobSummary } from './job-summary.ts';

const LIST_GAP_MS = 250;
/** Each listens to the request's signal, and past ten listeners Node prints a warning. */
const READS_AT_ONCE = 8;

interface Census {
  startedAt: number;
  jobs: JobSummary[];
}

/** Consistent reads, which begin after they are asked for. */
export class LiveJobs {
  readonly #list: Read<Census>;
  readonly #get: Read<unknown>;
  #lists = 0;

  constructor(api: KubeApi) {
    this.#get = sharedReads((path, signal) => api.get(path, { signal }));
    this.#list = sharedReads(async (path, signal) => {
      this.#lists++;
      const startedAt = Date.now();
      return { startedAt, jobs: await api.list(path, { consistent: true, signal }, summaryOf) };
    }, LIST_GAP_MS);
  }

  get lists(): number {
    return this.#lists;
  }

  in(namespace: string, signal: AbortSignal): Promise<Census> {
    return this.#list(resourcePath('batch/v1', 'jobs', namespace), signal);
  }

  /** Those of the named Jobs that exist. */
  async named(namespace: string, names: string[], signal: AbortSignal): Promise<JobSummary[]> {
    const paths = names.map((name) => resourcePath('batch/v1', 'jobs', namespace, name));
    const jobs = await pMap(paths, (path) => this.#get(path, signal), { concurrency: READS_AT_ONCE });
    return jobs.filter((job) => job !== undefined).map(summaryOf);
  }
}
