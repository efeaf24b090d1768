// Nothing is written until it has been read back, and found to mean the old file with just the intended fields set.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../core/collections.ts';
import { piecesOf } from '../../platform/documents/reader.ts';
import { decoded } from '../../platform/text-file.ts';
import { valueAt } from '../fields.ts';
import { Unlister } from '../input/objects.ts';
import type { Change, Edit } from '../workload.ts';
import { spliced } from './splice.ts';

export type Spliced = Change & Pick<Edit, 'splice'>;

const CHUNK_BYTES = 64 * 1024;
/** Of one file, in the search for the edits that are sound. Those that are still in doubt by then are left. */
const MOST_REREAD_BYTES = 128 * 2 ** 20;

interface Meaning {
  /** Each as JSON, in which nothing is shared. */
  objects: string[];
  problems: string[];
}

/** The changes that do what they should and no more, and the bytes with those made. */
export async function soundChanges(bytes: Buffer, changes: Spliced[]): Promise<{ sound: Spliced[]; fixed: Buffer }> {
  const before = await meaningOf(bytes);
  const edited = (groups: Spliced[][]): Buffer =>
    spliced(
      bytes,
      groups.flatMap(([first]) => first?.splice ?? []),
    );
  let reread = 0;

  /** Halves the groups until the unsound ones stand alone. `accepted` are tried with them, so the last yes is for all. */
  async function accept(accepted: Spliced[][], groups: Spliced[][]): Promise<Spliced[][]> {
    if (groups.length === 0 || reread > MOST_REREAD_BYTES) return accepted;
    reread += bytes.length;
    const all = [...accepted, ...groups];
    if (isAsIntended(before, all.flat(), await meaningOf(edited(all)))) return all;
    if (groups.length === 1) return accepted;
    const half = groups.length >> 1;
    return accept(await accept(accepted, groups.slice(0, half)), groups.slice(half));
  }

  // One edit under an anchor is sound if every place that shares it asks for that edit.
  const alike = groupBy(changes, ({ splice }) => JSON.stringify(splice));
  const accepted = await accept([], [...alike.values()]);
  return { sound: accepted.flat(), fixed: edited(accepted) };
}

function isAsIntended(before: Meaning, changes: Change[], after: Meaning): boolean {
  const byObject = groupBy(changes, ({ ordinal }) => ordinal);
  if (after.objects.length !== before.objects.length || !isDeepStrictEqual(after.problems, before.problems))
    return false;
  return before.objects.every((json, ordinal) => {
    const own = byObject.get(ordinal);
    if (!own) return json === after.objects[ordinal];
    const intended: unknown = JSON.parse(json);
    for (const { field, value } of own)
      Object.assign(valueAt(intended, ...field.slice(0, -1)) ?? {}, { [String(field.at(-1))]: value });
    return isDeepStrictEqual(intended, JSON.parse(after.objects[ordinal] ?? 'null'));
  });
}

async function meaningOf(bytes: Buffer): Promise<Meaning> {
  const meaning: Meaning = { objects: [], problems: [] };
  const unlister = new Unlister();
  for await (const piece of piecesOf(textsOf(bytes), { hasPlaces: true })) {
    if ('problem' in piece) meaning.problems.push(piece.problem.cause);
    for (const { object } of unlister.add(piece)) meaning.objects.push(JSON.stringify(object));
  }
  return meaning;
}

/** As they would come from a file. */
export function textsOf(bytes: Buffer): AsyncGenerator<string> {
  const chunks = Array.from({ length: Math.ceil(bytes.length / CHUNK_BYTES) }, (_, index) =>
    bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES),
  );
  return decoded({ head: bytes, bytes: chunks });
}
