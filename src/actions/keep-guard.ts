import { messageOf } from '../core/errors.ts';
import { KEEP_ANNOTATION, whyKept, whyMayBeKept, type KeepBearer } from '../core/keep.ts';
import { describeObject, type ObjectRef } from '../core/object.ts';
import type { Step } from '../core/step.ts';
import { listKeepers } from '../evidence/node/vanished-pods.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import { groupPath, resourcePath } from '../platform/kube/paths.ts';
import type { ActionContext } from './action.ts';
import type { ResourceList } from './dependents/index.ts';

type Guarded = Pick<Step, 'keep'> & Partial<Pick<Step, 'risk'>>;
type ReadOwn = (ref: ObjectRef) => Promise<ApiObject | undefined>;

/** The steps of one finding share their owners, which need not be read again for each. */
const FRESH_MS = 1000;

/**
 * Returns a check that says why a step is out of reach. What cannot be read may carry the annotation, so it keeps.
 * `readOwn` reads the step's own object, for a caller that needs it too.
 */
export function keepGuard({
  api,
  signal,
  now,
}: Pick<ActionContext, 'api' | 'signal' | 'now'>): (step: Guarded, readOwn?: ReadOwn) => Promise<string | undefined> {
  const recent = new Map<string, Promise<unknown>>();

  function recently<Result>(key: string, read: () => Promise<Result>): Promise<Result> {
    if (!recent.has(key)) {
      recent.set(key, read());
      setTimeout(() => recent.delete(key), FRESH_MS).unref();
    }
    return recent.get(key) as Promise<Result>;
  }

  function get<Body>(path: string, metadataOnly: boolean): Promise<Body | undefined> {
    return recently(path, () => api().get<Body>(path, { signal, metadataOnly }));
  }

  async function fetchObject({ apiVersion, kind, namespace, name }: ObjectRef): Promise<ApiObject | undefined> {
    const served = await get<ResourceList>(groupPath(apiVersion), false);
    const resource = served?.resources.find((candidate) => candidate.kind === kind && !candidate.name.includes('/'));
    if (!resource) throw new Error(`the API server does not serve ${kind} in ${apiVersion}`);
    return get<ApiObject>(
      resourcePath(apiVersion, resource.name, resource.namespaced ? namespace : undefined, name),
      true,
    );
  }

  async function bearersOf({ object, namespace }: Step['keep'], readOwn: ReadOwn): Promise<KeepBearer[]> {
    const bearers: KeepBearer[] = [];
    // A Map visits what is added while it is walked, and each UID once.
    const lineage = new Map(object ? [[object.uid, object]] : []);
    for (const ref of lineage.values()) {
      const found = await (ref === object ? readOwn(ref) : fetchObject(ref));
      const metadata = found?.metadata.uid === ref.uid ? found.metadata : undefined;
      bearers.push({ what: describeObject(ref), keep: metadata?.annotations?.[KEEP_ANNOTATION] });
      for (const owner of metadata?.ownerReferences ?? [])
        lineage.set(owner.uid, { ...owner, namespace: ref.namespace });
    }
    const name = namespace ?? object?.namespace;
    if (name === undefined) return bearers;
    const found = await get<ApiObject>(resourcePath('v1', 'namespaces', undefined, name), true);
    return [...bearers, { what: `Namespace ${name}`, keep: found?.metadata.annotations?.[KEEP_ANNOTATION] }];
  }

  return async ({ keep, risk }, readOwn = fetchObject) => {
    try {
      // Which namespace it was cannot be told, so only `--allow` gets such a step past one that keeps.
      if (keep.vanished && keep.namespace === undefined && risk === 'safe') {
        const keepers = await recently('keepers', () => listKeepers({ api, signal, consistent: true }));
        return whyMayBeKept(keepers, keep.since, now());
      }
      return whyKept(await bearersOf(keep, readOwn), keep.since, now());
    } catch (error) {
      return `cannot tell whether ${KEEP_ANNOTATION} protects it: ${messageOf(error)}`;
    }
  };
}
