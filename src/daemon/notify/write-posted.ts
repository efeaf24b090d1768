// Keeps what has been posted where the next leader finds it: in an annotation of a Lease that nobody holds.
import { array, number, object, record, string } from 'zod';
import type { KubeApi } from '../../platform/kube/api.ts';
import { parseJson } from '../../platform/kube/json.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Posted } from './news.ts';

const API_VERSION = 'coordination.k8s.io/v1';
const ANNOTATION = 'kubebilge.dev/posted';

const postedSchema = object({ findings: record(string(), number()), actions: array(string()), tried: number() });

export class PostedStore {
  readonly #api: KubeApi;
  readonly #name: string;
  #stored?: string;

  constructor(api: KubeApi, name: string) {
    this.#api = api;
    this.#name = name;
  }

  /** Undefined when nothing has ever been stored. Throws when the API server does not say. */
  async load(signal: AbortSignal): Promise<Posted | undefined> {
    this.#stored = (await this.#get(signal))?.metadata.annotations?.[ANNOTATION];
    return postedSchema.safeParse(parseJson(this.#stored ?? '')).data;
  }

  /** Writes only on change. */
  async save(posted: Posted, signal: AbortSignal): Promise<void> {
    const text = JSON.stringify(posted);
    if (text === this.#stored) return;
    const found = await this.#get(signal);
    const annotations = { ...found?.metadata.annotations, [ANNOTATION]: text };
    const metadata = { name: this.#name, ...found?.metadata, annotations };
    const lease = { ...found, apiVersion: API_VERSION, kind: 'Lease', metadata };
    await this.#api.send(found ? 'PUT' : 'POST', this.#path(found && this.#name), lease, { signal });
    this.#stored = text;
  }

  #get(signal: AbortSignal): Promise<ApiObject | undefined> {
    return this.#api.get<ApiObject>(this.#path(this.#name), { signal });
  }

  #path(name: string | undefined): string {
    return resourcePath(API_VERSION, 'leases', this.#api.namespace, name);
  }
}
