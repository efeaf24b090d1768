import { listAt, textAt, valueAt } from '../../../lint/fields.ts';
import { annotationOf, managersOf } from '../review.ts';

/**
 * True only where the request shows that its author wrote no policy. The API server has filled in Allow by now, and
 * after a plain create it lists that field among the author's too.
 */
export function isPolicyUnwritten(cronJob: unknown): boolean {
  if (textAt(cronJob, 'spec', 'concurrencyPolicy') !== 'Allow') return false;
  const entries = listAt(cronJob, 'metadata', 'managedFields');
  if (entries.length !== 1) return false;
  if (textAt(entries[0], 'operation') === 'Apply') return lacks(valueAt(entries[0], 'fieldsV1', 'f:spec'), 'f:');
  // Any other client may have copied the annotation from an older object, as a restore from a backup does.
  return managersOf(cronJob)[0] === 'kubectl-client-side-apply' && lacks(valueAt(lastAppliedOf(cronJob), 'spec'), '');
}

function lacks(spec: unknown, prefix: string): boolean {
  return spec !== undefined && valueAt(spec, `${prefix}concurrencyPolicy`) === undefined;
}

function lastAppliedOf(object: unknown): unknown {
  try {
    return JSON.parse(annotationOf(object, 'kubectl.kubernetes.io/last-applied-configuration') ?? '');
  } catch {
    return undefined;
  }
}
