import { gzipSync } from 'node:zlib';
import { array, enum as oneOf, number, object, record, string, union, unknown } from 'zod';
import { InputError } from '../../core/errors.ts';
import { toJson } from '../../core/json.ts';
import type { SourceStatus } from '../../core/report.ts';
import { redact } from '../../evidence/redact.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';
import type { Source } from '../../evidence/source.ts';
import { saveFile } from './save-file.ts';

const VERSION = 1;
/** In milliseconds. The same dates in seconds lie in January 1970, and those in microseconds far ahead. */
const [EARLIEST_DATE, LATEST_DATE] = [Date.UTC(2014, 0), Date.UTC(2200, 0)];
const TIME_FIELD = /(?:At|^since|Since)$/;
/** The API server's wording of a 403, the kubelet's, and bilge's for a proxy's. */
const DENIAL = /\bforbidden: User "|\bForbidden \(user=| answered 403\b/;

const snapshotSchema = object({
  version: number().int().min(1),
  takenAt: number().min(0),
  origin: object({
    scopes: array(oneOf(['cluster', 'node'])).min(1),
    context: string().optional(),
    server: string().optional(),
    namespace: string().optional(),
  }),
  sources: array(
    object({
      name: string(),
      status: oneOf(['ok', 'absent', 'failed']),
      code: oneOf(['forbidden', 'unavailable', 'error']).optional(),
      detail: string().optional(),
    }),
  ),
  parts: record(string(), union([array(unknown()), record(string(), unknown())])),
});

/** `-` is standard output. */
export async function saveSnapshot(path: string, snapshot: Snapshot, sources: readonly Source[]): Promise<void> {
  // `kind` comes first: a reader tells a snapshot from a dump by how it starts.
  const text = `${toJson({ kind: 'snapshot', version: VERSION, ...redact(snapshot, sources) })}\n`;
  if (path === '-') process.stdout.write(text);
  else await saveFile('snapshot', path, path.endsWith('.gz') ? gzipSync(text) : text);
}

/** `content` is the parsed file. Parts that this release does not know are carried along, and no rule asks for them. */
export function openSnapshot(name: string, content: object): Snapshot {
  if ('version' in content && typeof content.version === 'number' && content.version > VERSION) {
    throw new InputError(
      `${name} is a version ${content.version} snapshot, and this bilge reads version ${VERSION}; upgrade bilge`,
    );
  }
  const result = snapshotSchema.safeParse(content);
  if (!result.success) throw damaged(name, `its ${result.error.issues[0]?.path.join('.') ?? ''} is missing or wrong`);
  const { takenAt, origin, sources, parts } = result.data;
  const field = takenAt > LATEST_DATE ? 'takenAt' : fieldInSeconds({ takenAt, parts });
  if (field !== undefined)
    throw damaged(
      name,
      `its ${field} is not in milliseconds since 1970, as when a tool rewrites times as epoch seconds`,
    );
  return { takenAt, origin, sources: sources.map(withCode), parts };
}

/** A kind of time that is in seconds wherever it is set. One odd time may be a file's, or a clock's that was not set. */
function fieldInSeconds(content: object): string | undefined {
  const isInSeconds = new Map<string, boolean>();
  function visit(holder: object): void {
    for (const [key, value] of Object.entries(holder) as [string, unknown][]) {
      if (typeof value === 'object' && value !== null) visit(value);
      else if (typeof value === 'number' && value > 0 && TIME_FIELD.test(key) && isInSeconds.get(key) !== false)
        isInSeconds.set(key, value * 1000 >= EARLIEST_DATE && value * 1000 <= LATEST_DATE);
    }
  }
  visit(content);
  return [...isInSeconds].find(([, isSo]) => isSo)?.[0];
}

/** The first release saved a failure's words, and no code. */
function withCode(source: SourceStatus): SourceStatus {
  const isDenial = source.status === 'failed' && source.code === undefined && DENIAL.test(source.detail ?? '');
  return isDenial ? { ...source, code: 'forbidden' } : source;
}

export function damaged(name: string, how: string, cause?: unknown): InputError {
  return new InputError(`${name} is damaged: ${how}; copy or take it again`, { cause });
}
