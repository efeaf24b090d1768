import { detached, type Place } from '../../platform/documents/excerpt.ts';
import { piecesOf } from '../../platform/documents/reader.ts';
import type { Problem } from '../../platform/documents/section.ts';
import { textAt, valueAt } from '../fields.ts';
import { headerProblemOf, misfitsOf } from '../validity.ts';
import { workloadsIn, type Repair, type Spec } from '../workload.ts';
import { Unlister, type Written } from './objects.ts';
import { editOf, placeOf } from './places.ts';
import { bracesAt } from './templates.ts';

/** Something that kubectl would refuse, or that kept bilge from reading a document. */
export interface ManifestFault extends Partial<Place> {
  cause: string;
  /** Where only one thing can have been meant. */
  repair?: Repair;
}

export interface Manifest {
  /** Kubernetes objects of any kind. */
  objects: number;
  faults: ManifestFault[];
  /** The line of the first document that is still to be rendered, and of the first value that is to be filled in. */
  templateLine?: number;
  placeholderLine?: number;
}

/** A large file of other data has one for each item. */
const MOST_REFUSALS = 100;
const NESTED = { cause: 'kubectl refuses a List inside a List; move this to the outer one', isWorkload: false };

interface Source {
  file: string;
  /** Whatever cannot be read in it is put down to that. */
  isChartTemplate?: boolean;
}

/** Hands each spec to `take` as it is read, and keeps none. A document that cannot be read stops no other. */
export async function readManifest(
  { file, isChartTemplate = false }: Source,
  texts: AsyncIterable<string> | Iterable<string>,
  take: (spec: Spec) => void,
): Promise<Manifest> {
  const manifest: Manifest = { objects: 0, faults: [] };
  /** These are no faults in a file that proves to hold no objects, and so is not for kubectl. */
  const refusals: ManifestFault[] = [];
  const unlister = new Unlister();
  let ordinal = 0;

  function addProblem(problem: Problem): void {
    const { line, column, code, cause, text } = problem;
    const braces = isChartTemplate ? 'template' : bracesAt(problem);
    if (code === 'refused') refusals.push({ line, column, cause });
    else if (code === 'limit' || !braces) manifest.faults.push({ line, column, cause: detached(cause) });
    else if (braces === 'template') manifest.templateLine ??= line;
    else if (!/\bcontainers\b/.test(text)) manifest.placeholderLine ??= line;
    else manifest.faults.push({ line, column, cause: 'a placeholder keeps this workload from being read; fill it in' });
  }

  function addObject(written: Written, index: number): void {
    const { object } = written;
    const header = headerProblemOf(object) ?? (written.isNested ? NESTED : undefined);
    if (textAt(object, 'apiVersion') && textAt(object, 'kind')) manifest.objects++;
    if (header && (header.isWorkload || refusals.length < MOST_REFUSALS))
      (header.isWorkload ? manifest.faults : refusals).push({ ...placeOf(written, []), cause: detached(header.cause) });

    for (const workload of workloadsIn(object)) {
      const { root = [] } = workload;
      const own = { ...written, object: valueAt(object, ...root) };
      const spec = {
        ...workload,
        written: {
          file,
          placeOf: (path) => placeOf(own, path),
          changeOf: (field, value) => ({
            file,
            ordinal: index,
            field: [...root, ...field],
            value,
            ...editOf(own, field, value),
          }),
        },
      } satisfies Spec;
      for (const { field, cause, meant } of misfitsOf(workload)) {
        const place = placeOf(own, field);
        const repair =
          meant === undefined
            ? undefined
            : { change: spec.written.changeOf(field, meant), subject: spec.subject, labels: spec.labels };
        if (cause === undefined) manifest.placeholderLine ??= place.line;
        else manifest.faults.push(structuredClone({ ...place, cause, repair }));
      }
      take(spec);
    }
  }

  for await (const piece of piecesOf(texts, { hasPlaces: true })) {
    if ('problem' in piece) addProblem(piece.problem);
    for (const written of unlister.add(piece)) addObject(written, ordinal++);
  }
  if (manifest.objects > 0 && !isChartTemplate) manifest.faults = manifest.faults.concat(refusals);
  manifest.faults.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  return manifest;
}
