import { setTimeout as sleep } from 'node:timers/promises';
import type { Meta, ObjectRef } from '../../core/object.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { timeOf, type ApiMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import type { ActionContext, Refusal } from '../action.ts';
import { pathOf } from './path.ts';

type Reader = Pick<ActionContext, 'api' | 'signal' | 'bulk'>;
type Named = Pick<Meta, 'namespace' | 'name' | 'uid'>;

const POLL_MS = 250;

export const HAS_CHANGED = 'it changed while it was being checked';

/** The object as it is now, unless it has gone or another has taken its name. */
export async function readAgain<Body extends ApiObject>(
  ref: ObjectRef,
  { api, signal, body: known }: ActionContext,
): Promise<Body | Refusal> {
  const body = known?.metadata.uid === ref.uid ? (known as Body) : await api().get<Body>(pathOf(ref), { signal });
  if (!body) return { refused: 'it no longer exists' };
  return body.metadata.uid === ref.uid ? body : { refused: `another ${ref.kind} has taken its name` };
}

export function preconditionsOf({ metadata: { uid, resourceVersion } }: ApiObject): Record<string, string> {
  return { uid, resourceVersion };
}

/** Turns a denial, or a precondition that no longer holds, into a refusal, and throws anything else. */
export function refusalFor(error: unknown): Refusal {
  if (error instanceof ApiError && error.isDenial) return { refused: `the API server refused it: ${error.message}` };
  if (error instanceof ApiError && error.status === 409) return { refused: HAS_CHANGED };
  if (error instanceof ApiError && error.status === 404) return { refused: 'it no longer exists' };
  throw error;
}

export async function sendDelete(
  ref: ObjectRef,
  options: { propagationPolicy: 'Background' | 'Orphan'; preconditions: Record<string, string> },
  { api, signal }: ActionContext,
  dryRun = false,
): Promise<Refusal | undefined> {
  try {
    // When a delete has a body, the server reads no option from its query.
    await api().send('DELETE', pathOf(ref), dryRun ? { ...options, dryRun: ['All'] } : options, { dryRun, signal });
    return undefined;
  } catch (error) {
    return refusalFor(error);
  }
}

/** Undefined once it has gone. */
export async function readMetadata(ref: ObjectRef, { api, signal }: Reader): Promise<ApiMetadata | undefined> {
  const found = await api().get<ApiObject>(pathOf(ref), { metadataOnly: true, signal });
  return found?.metadata.uid === ref.uid ? found.metadata : undefined;
}

export function awaitsOrphaning({ finalizers = [] }: ApiMetadata): boolean {
  return finalizers.includes('orphan');
}

/** Waits for objects of one kind to go, and describes those that are still there at `settleBy`. */
export async function remnantsOf(
  { apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>,
  objects: Named[],
  settleBy: number,
  context: Reader,
): Promise<(ObjectRef & { deletedAt?: number; finalizers: string[] })[]> {
  const left = [];
  for (const { namespace, name, uid } of objects) {
    const ref = { apiVersion, kind, namespace, name, uid };
    const found = await (context.bulk
      ? context.bulk.remnants.remains(pathOf({ apiVersion, kind, namespace }), uid, settleBy)
      : remains(ref, settleBy, context));
    if (found) left.push({ ...ref, deletedAt: timeOf(found.deletionTimestamp), finalizers: found.finalizers ?? [] });
  }
  return left;
}

async function remains(ref: ObjectRef, settleBy: number, context: Reader): Promise<ApiMetadata | undefined> {
  for (;;) {
    const metadata = await readMetadata(ref, context);
    if (!metadata || performance.now() >= settleBy) return metadata;
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}
