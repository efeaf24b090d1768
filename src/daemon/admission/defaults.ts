import { parseQuantity } from '../../core/quantity.ts';
import { JOB_SPEC } from '../../lint/cronjob.ts';
import { describePath, listAt, textAt, valueAt, type FieldPath } from '../../lint/fields.ts';
import { memoryVolumesOf, RUNTIME_SHM_BYTES, sizeLimitUnder } from '../../lint/pod-spec.ts';
import { workloadOf } from '../../lint/workload.ts';
import { parseJson } from '../../platform/kube/json.ts';
import type { AdmissionFlags } from '../options.ts';
import { cronJobOwnerOf, type Context } from './context.ts';
import { annotationOf, managersOf, type Addition, type Request, type Verdict } from './review.ts';

const OPT_OUT_ANNOTATION = 'kubebilge.dev/defaults';
const RECORD_ANNOTATION = 'kubebilge.dev/defaulted';
const ADVICE = `To prevent this, write a value of your own or annotate with ${OPT_OUT_ANNOTATION}: "false".`;

interface Default extends Addition {
  value: string | number;
}

export async function setDefaults(request: Request, context: Context, signal: AbortSignal): Promise<Verdict> {
  const { object, operation, kind } = request;
  if (operation !== 'CREATE' || hasOptedOut(object)) return {};
  const defaults = await defaultsFor(request, context, signal);
  const settings = defaults.map(({ path, value }) => `${describePath(path)} to ${value}`);
  const warnings = settings.map((setting) => `set ${setting}, the default here. ${ADVICE}`);

  // The CronJob controller alone sees the warnings about its Jobs, so the author is told now.
  const seconds = kind === 'batch/CronJob' ? deadlineForJobsOf(object, context.flags) : undefined;
  if (defaults.length === 0 && seconds === undefined) return {};
  if (await context.isOutOfReach(request, kind === '/Pod' ? 'volume-defaults' : 'run-defaults', signal)) return {};
  if (seconds !== undefined)
    warnings.push(`its Jobs will get activeDeadlineSeconds: ${seconds}, and be ended after that. ${ADVICE}`);
  return { warnings, additions: defaults.length > 0 ? [...defaults, recordOf(object, settings.join('; '))] : [] };
}

/** In seconds: what the scheduled Jobs of this CronJob get. */
export function deadlineForJobsOf(cronJob: unknown, policy: AdmissionFlags): number | undefined {
  const template = valueAt(cronJob, ...JOB_SPEC.slice(0, -1));
  return hasOptedOut(cronJob) || hasOptedOut(template) ? undefined : deadlineFor(template, policy);
}

/** Anything but "true" opts out: whoever wrote it wanted the object left alone. */
export function hasOptedOut(object: unknown): boolean {
  return (annotationOf(object, OPT_OUT_ANNOTATION) ?? 'true') !== 'true';
}

async function defaultsFor(
  { kind, namespace, object }: Request,
  { readCronJob, flags }: Context,
  signal: AbortSignal,
): Promise<Default[]> {
  const { defaultConcurrencyPolicy: policy, defaultMemorySizeLimit: sizeLimit } = flags;
  if (kind === '/Pod' && sizeLimit !== undefined) return sizeLimitsFor(object, sizeLimit);
  if (kind === 'batch/CronJob' && policy !== undefined && isPolicyUnwritten(object))
    return [{ path: ['spec', 'concurrencyPolicy'], value: policy }];
  if (kind !== 'batch/Job' || !isScheduledRun(object)) return [];
  const seconds = deadlineFor(object, flags);
  if (seconds === undefined) return [];
  const cronJob = await readCronJob(namespace, object, signal);
  return cronJob && !hasOptedOut(cronJob) ? [{ path: ['spec', 'activeDeadlineSeconds'], value: seconds }] : [];
}

/** Only these pile up, and only these are tried again. A migration or a backfill may rightly take days. */
function isScheduledRun(job: unknown): boolean {
  return cronJobOwnerOf(job) !== undefined && annotationOf(job, 'cronjob.kubernetes.io/instantiate') !== 'manual';
}

function deadlineFor(job: unknown, { defaultActiveDeadline }: AdmissionFlags): number | undefined {
  const holders: FieldPath[] = [['spec'], ['spec', 'template', 'spec']];
  const hasOwn = holders.some((holder) => valueAt(job, ...holder, 'activeDeadlineSeconds') !== undefined);
  return hasOwn || defaultActiveDeadline === undefined ? undefined : Math.ceil(defaultActiveDeadline / 1000);
}

function sizeLimitsFor(pod: unknown, standard: string): Default[] {
  const workload = workloadOf(pod);
  // A mirror pod only reports a file on the node, and changing it would make the report untrue.
  if (!workload || annotationOf(pod, 'kubernetes.io/config.mirror') !== undefined) return [];
  return memoryVolumesOf(workload).flatMap(({ path, memoryLimit, isSharedMemory }) => {
    if (valueAt(pod, ...path, 'sizeLimit') !== undefined) return [];
    const isTooLarge = memoryLimit !== undefined && memoryLimit / 2 < (parseQuantity(standard) ?? 0);
    const value = isTooLarge ? sizeLimitUnder(memoryLimit) : standard;
    if (isSharedMemory && (parseQuantity(value) ?? 0) <= RUNTIME_SHM_BYTES) return [];
    return { path: [...path, 'sizeLimit'], value };
  });
}

/** For whoever later wonders where the value came from. */
function recordOf(object: unknown, text: string): Addition {
  const path = ['metadata', 'annotations'];
  return valueAt(object, ...path) === undefined
    ? { path, value: { [RECORD_ANNOTATION]: text } }
    : { path: [...path, RECORD_ANNOTATION], value: text };
}

/**
 * True only where the request shows that its author wrote no policy. The API server has filled in Allow by now, and
 * after a plain create it lists that field among the author's too.
 */
function isPolicyUnwritten(cronJob: unknown): boolean {
  if (textAt(cronJob, 'spec', 'concurrencyPolicy') !== 'Allow') return false;
  const entries = listAt(cronJob, 'metadata', 'managedFields');
  if (entries.length !== 1) return false;
  if (textAt(entries[0], 'operation') === 'Apply') return lacks(valueAt(entries[0], 'fieldsV1', 'f:spec'), 'f:');
  // Any other client may have copied the annotation from an older object, as a restore from a backup does.
  if (managersOf(cronJob)[0] !== 'kubectl-client-side-apply') return false;
  const lastApplied = parseJson(annotationOf(cronJob, 'kubectl.kubernetes.io/last-applied-configuration') ?? '');
  return lacks(valueAt(lastApplied, 'spec'), '');
}

function lacks(spec: unknown, prefix: string): boolean {
  return spec !== undefined && valueAt(spec, `${prefix}concurrencyPolicy`) === undefined;
}
