import type { Subject } from '../core/finding.ts';
import type { SourceStatus } from '../core/report.ts';
import { describePath, isMapping, listAt, textAt, textsAt, valueAt, wordsAt, type FieldPath } from './fields.ts';

export const IGNORE_ANNOTATION = 'kubebilge.dev/ignore';

/** By a kind that has it there. Most kinds, custom ones too, have it where a Job does. */
const POD_SPECS = {
  CronJob: ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
  Job: ['spec', 'template', 'spec'],
  ScaledJob: ['spec', 'jobTargetRef', 'template', 'spec'],
  PodTemplate: ['template', 'spec'],
};

/** A pod, or one pod template of an object. */
export interface Workload {
  object: unknown;
  /** Where the object is, if it is written inside another. */
  root?: FieldPath;
  subject: Subject;
  labels: Record<string, string>;
  /** Set for Kubernetes' own Job and CronJob, and not for another group's kind of that name. */
  batchKind?: 'Job' | 'CronJob';
  podSpec: FieldPath;
  /** For one that is not in the usual place: its path, by names where a list's items have them. */
  template?: string;
  /** The checks that its annotations turn off. */
  ignored: string[];
}

export interface Place {
  line: number;
  column: number;
}

export type Scalar = string | number | boolean;

export interface Edit {
  /** `text` takes the place of `length` characters. A column of Infinity is the line's end. */
  splice: Place & { length: number; text: string };
  /** The same for a person, if the field gets a line to itself. `indent` is what stands before its name, a dash too. */
  advice?: { action: 'add after' | 'replace'; line: number; indent: string };
}

/** The setting of one field, and where it can be told, the edit that sets it. */
export interface Change extends Partial<Edit> {
  file: string;
  /** Which of the file's objects, from 0. */
  ordinal: number;
  field: FieldPath;
  value: Scalar;
}

/** A workload, and where it is written if it came from a file. */
export interface Spec extends Workload {
  written?: {
    file: string;
    placeOf: (path: FieldPath) => Place;
    changeOf: (field: FieldPath, value: Scalar) => Change;
  };
}

/** The edit that mends a value which the API server would refuse, and whose it is. */
export interface Repair extends Pick<Workload, 'subject' | 'labels'> {
  change: Change;
}

export interface Reading {
  sources: SourceStatus[];
  notes: string[];
  /** How many files held Kubernetes objects. */
  files: number;
  /** Unrendered templates, placeholders and partial specs, if there are any. */
  skipped?: number;
  /** The real paths of the files that were read. Unset if anything came from elsewhere. */
  realPaths?: ReadonlySet<string>;
  repairs?: ReadonlyMap<SourceStatus, Repair>;
  cluster?: { context?: string; server: string };
}

/** As YAML, in `quote` if it is text. */
export function spelt(value: Scalar, quote?: string): string {
  if (typeof value !== 'string') return String(value);
  const isPlain = /^[\w/.-]+$/.test(value);
  if (isPlain && quote !== '"') return `${quote ?? ''}${value}${quote ?? ''}`;
  return JSON.stringify(value);
}

/** The object's pod template in the usual place, which is the only one that Kubernetes' own kinds have. */
export function workloadOf(object: unknown): Workload | undefined {
  const [apiVersion, kind] = [textAt(object, 'apiVersion'), textAt(object, 'kind')];
  if (apiVersion === undefined || kind === undefined) return undefined;
  const batchKind = apiVersion.startsWith('batch/') && (kind === 'Job' || kind === 'CronJob') ? kind : undefined;
  const paths = kind === 'Pod' ? [['spec']] : Object.values(POD_SPECS);
  const podSpec = batchKind ? POD_SPECS[batchKind] : paths.find((path) => valueAt(object, ...path) !== undefined);
  if (!podSpec || (!batchKind && valueAt(object, ...podSpec, 'containers') === undefined)) return undefined;
  return { ...workloadAt(object, podSpec), batchKind };
}

/** Every pod template of an object, at any depth, and those of the objects that are written inside it. */
export function workloadsIn(object: unknown, root: FieldPath = []): Workload[] {
  if (!isObject(object)) return [];
  const usual = workloadOf(object);
  const workloads: Workload[] = usual ? [{ ...usual, root }] : [];
  const inner: FieldPath[] = [];
  for (const podSpec of podSpecsIn(object, inner)) {
    if (usual && describePath(podSpec) === describePath(usual.podSpec)) continue;
    const workload = { ...workloadAt(object, podSpec), root, template: nameOf(object, podSpec) };
    // A policy's pattern has containers too, and so has an operator's list of sidecars.
    if (!isFragment(workload) || listAt(object, ...podSpec, 'volumes').length > 0) workloads.push(workload);
  }
  return [...workloads, ...inner.flatMap((path) => workloadsIn(valueAt(object, ...path), [...root, ...path]))];
}

/** The paths of the mappings that have a list of containers. With `inner`, named objects go there, unsearched. */
export function podSpecsIn(object: unknown, inner?: FieldPath[]): FieldPath[] {
  const found: FieldPath[] = [];
  const path: (string | number)[] = [];
  function search(value: unknown): void {
    if (typeof value !== 'object' || value === null) return;
    if (inner && path.length > 0 && isNamedObject(value)) inner.push([...path]);
    else if (path.length > 0 && isMapping(listAt(value, 'containers')[0])) found.push([...path]);
    else {
      for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
        // A status, like a ControllerRevision's data, only repeats what was asked for.
        if (path.length === 0 && (key === 'status' || key === 'data' || key === 'metadata')) continue;
        path.push(key);
        search(child);
        path.pop();
      }
    }
  }
  search(object);
  return found;
}

function isObject(value: unknown): boolean {
  return textAt(value, 'apiVersion') !== undefined && textAt(value, 'kind') !== undefined;
}

function isNamedObject(value: unknown): boolean {
  return isObject(value) && textAt(value, 'metadata', 'name') !== undefined;
}

/** "spec.workerGroupSpecs[gpu].template.spec", which stays when the list is put in another order. */
function nameOf(object: unknown, podSpec: FieldPath): string {
  const names = podSpec.map((key, index) => {
    if (typeof key === 'string') return `.${key}`;
    const item = valueAt(object, ...podSpec.slice(0, index + 1));
    return `[${textAt(item, 'name') ?? textAt(item, 'groupName') ?? key}]`;
  });
  return names.join('').slice(1);
}

function workloadAt(object: unknown, podSpec: FieldPath): Workload {
  const metadata = valueAt(object, 'metadata');
  return {
    object,
    subject: {
      kind: textAt(object, 'kind') ?? '',
      namespace: textAt(metadata, 'namespace'),
      name: textAt(metadata, 'name') ?? textAt(metadata, 'generateName') ?? '(unnamed)',
      uid: textAt(metadata, 'uid'),
    },
    labels: textsAt(metadata, 'labels'),
    podSpec,
    ignored: [[], podSpec.slice(0, -1)].flatMap((holder) =>
      wordsAt(object, ...holder, 'metadata', 'annotations', IGNORE_ANNOTATION),
    ),
  };
}

/** A patch: what it lacks may well be in its base. */
export function isFragment({ object, podSpec, batchKind }: Workload): boolean {
  if (batchKind === 'CronJob' && valueAt(object, 'spec', 'schedule') === undefined) return true;
  return listAt(object, ...podSpec, 'containers').every((container) => valueAt(container, 'image') === undefined);
}

export function controllerKindOf(object: unknown): string | undefined {
  const owners = listAt(object, 'metadata', 'ownerReferences');
  return textAt(
    owners.find((owner) => valueAt(owner, 'controller') === true),
    'kind',
  );
}
