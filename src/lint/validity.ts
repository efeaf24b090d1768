// What the API server would refuse, among the fields that the checks read. A wrong value there must not turn a check off.
import { parseQuantity } from '../core/quantity.ts';
import { CONCURRENCY_POLICIES, JOB_SPEC } from './cronjob.ts';
import { choiceAt, describePath, flagAt, isMapping, listAt, numberAt, textAt, valueAt } from './fields.ts';
import type { FieldPath } from './fields.ts';
import { PROPAGATIONS } from './pod-spec.ts';
import { podSpecsIn, type Scalar, type Workload } from './workload.ts';

interface Misfit {
  field: FieldPath;
  /** Unset for a placeholder, which will be filled in before the API server sees it. */
  cause?: string;
  /** The one thing that can have been meant. */
  meant?: Scalar;
}

interface Type {
  what: string;
  fits: (value: unknown) => boolean;
  meant?: (value: unknown) => Scalar | undefined;
}

/** By API group and kind: where each of Kubernetes' own has its pod's spec. */
const BUILT_IN = new Map([
  ['v1 Pod', 'spec'],
  ['v1 PodTemplate', 'template.spec'],
  ['batch CronJob', 'spec.jobTemplate.spec.template.spec'],
  ...[
    'v1 ReplicationController',
    'batch Job',
    'apps Deployment',
    'apps DaemonSet',
    'apps StatefulSet',
    'apps ReplicaSet',
  ].map((kind) => [kind, 'spec.template.spec'] as const),
]);

const PLACEHOLDER = /\$[{(A-Z_]|\{\{|^(<.+>|__.+__|%.+%|@.+@)$/;

const number: Type = { what: 'a whole number', fits: Number.isInteger, meant: numberAt };
const flag: Type = { what: 'true or false', fits: (value) => typeof value === 'boolean', meant: flagAt };
const text: Type = { what: 'text', fits: (value) => typeof value === 'string' };
const mapping: Type = { what: 'a mapping', fits: isMapping };
const list: Type = {
  what: 'a list of mappings',
  fits: (value) => Array.isArray(value) && value.every((item) => item === null || isMapping(item)),
};
const quantity: Type = {
  what: 'a quantity such as 512Mi',
  fits: (value) =>
    typeof value === 'number' || (typeof value === 'string' && parseQuantity(value.trim()) !== undefined),
};
const oneOf = (choices: readonly string[], mayBeEmpty = false): Type => ({
  what: `one of ${choices.join(', ')}`,
  fits: (value) => (mayBeEmpty && value === '') || choices.includes(value as string),
  meant: (value) => choiceAt(choices, value),
});
/** The API server takes any, and the kubelet then cannot start the pod. */
const medium: Type = {
  what: 'Memory or HugePages',
  fits: (value) => typeof value === 'string' && /^(Memory|HugePages(-.+)?)?$/.test(value),
  meant: (value) => choiceAt(['Memory'], value),
};

type Fields = { names: string[]; type: Type }[];

/** By path, in which `*` stands for each item of a list. */
const fieldsOf = (types: Record<string, Type>): Fields =>
  Object.entries(types).map(([path, type]) => ({ names: path.split('.'), type }));

const JOB = fieldsOf({
  activeDeadlineSeconds: number,
  ttlSecondsAfterFinished: number,
  parallelism: number,
  completions: number,
});
const CRONJOB = fieldsOf({
  schedule: text,
  concurrencyPolicy: oneOf(CONCURRENCY_POLICIES, true),
  suspend: flag,
  successfulJobsHistoryLimit: number,
  failedJobsHistoryLimit: number,
});
const RESOURCES = {
  resources: mapping,
  'resources.limits': mapping,
  'resources.limits.memory': quantity,
  'resources.requests.memory': quantity,
};
const CONTAINER = fieldsOf({
  ...RESOURCES,
  volumeMounts: list,
  'volumeMounts.*.readOnly': flag,
  'volumeMounts.*.mountPropagation': oneOf(PROPAGATIONS),
});
const POD = fieldsOf({
  ...RESOURCES,
  activeDeadlineSeconds: number,
  volumes: list,
  'volumes.*.emptyDir': mapping,
  'volumes.*.emptyDir.medium': medium,
  'volumes.*.emptyDir.sizeLimit': quantity,
  'volumes.*.hostPath': mapping,
  containers: list,
  initContainers: list,
});

export function misfitsOf({ object, batchKind, podSpec }: Workload): Misfit[] {
  const misfits: Misfit[] = [];
  // A custom kind may have a shape of its own under the same names.
  const hasOwnShape = placeOfPods(object) === undefined;
  function look(holder: FieldPath, fields: Fields): void {
    const root = valueAt(object, ...holder);
    for (const { names, type } of fields)
      if (valueAt(root, names[0] ?? '') !== undefined && (!hasOwnShape || (type !== list && type !== mapping)))
        visit(root, holder, names, type);
  }
  function visit(value: unknown, field: FieldPath, [name, ...rest]: string[], type: Type): void {
    if (value === undefined) return;
    if (name === '*') listAt(value).forEach((item, index) => visit(item ?? undefined, [...field, index], rest, type));
    else if (name !== undefined) visit(valueAt(value, name), [...field, name], rest, type);
    else if (!type.fits(value) && !(hasOwnShape && isPattern(value))) misfits.push(misfitOf(field, value, type));
  }

  if (batchKind === 'CronJob') look(['spec'], CRONJOB);
  if (batchKind) look(batchKind === 'CronJob' ? JOB_SPEC : ['spec'], JOB);
  look(podSpec, POD);
  for (const name of ['initContainers', 'containers'])
    for (const index of listAt(object, ...podSpec, name).keys()) look([...podSpec, name, index], CONTAINER);
  return misfits;
}

/** As in a policy's `memory: "?*"`. */
function isPattern(value: unknown): boolean {
  return typeof value === 'string' && /[*?<>!|]/.test(value);
}

function misfitOf(field: FieldPath, value: unknown, type: Type): Misfit {
  if (typeof value === 'string' && PLACEHOLDER.test(value)) return { field };
  const meant = type.meant?.(value);
  const quotes = typeof meant === 'string' ? '' : ' without quotes';
  const advice = meant === undefined ? '' : `; write ${String(meant)}${quotes}, as --fix would`;
  return { field, meant, cause: `${describePath(field)} must be ${type.what}${advice}` };
}

/** Why kubectl would not take a document for an object, or would not find its pods where they are written. */
export function headerProblemOf(object: unknown): { cause: string; isWorkload: boolean } | undefined {
  const [apiVersion, kind] = [textAt(object, 'apiVersion'), textAt(object, 'kind')];
  if (apiVersion === undefined && kind === undefined)
    return { cause: 'this has no apiVersion and no kind', isWorkload: false };
  const paths = podSpecsIn(object).map(describePath);
  // A chart's values may have a kind, and containers somewhere.
  const isWorkload = paths.some((path) => /^(spec|template)\b/.test(path));
  if (apiVersion === undefined) return { cause: `this ${kind ?? ''} has no apiVersion`, isWorkload };
  if (kind === undefined) return { cause: `this object of ${apiVersion} has no kind`, isWorkload };

  const place = placeOfPods(object);
  const stray = paths.find((path) => path !== place);
  if (stray === undefined) return undefined;
  if (place !== undefined)
    return { cause: `a ${kind} has its containers in ${place}, not in ${stray}`, isWorkload: true };
  const isMisspelt = apiVersion.startsWith('batch/');
  return isMisspelt
    ? { cause: `${apiVersion} has no kind ${kind}; write Job or CronJob`, isWorkload: true }
    : undefined;
}

/** Undefined for a custom kind. */
function placeOfPods(object: unknown): string | undefined {
  return BUILT_IN.get(`${textAt(object, 'apiVersion')?.split('/')[0] ?? ''} ${textAt(object, 'kind') ?? ''}`);
}
