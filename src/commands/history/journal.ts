// Puts each action together from its lines in this machine's journals.
import { join } from 'node:path';
import { discriminatedUnion, iso, literal, object, string, unknown, type output } from 'zod';
import { messageOf } from '../../core/errors.ts';
import { ACTION_ID } from '../../core/past.ts';
import { counted, formatCount } from '../../core/prose.ts';
import { parseJson } from '../../platform/kube/json.ts';
import { actionSchema } from '../../report/schema.ts';
import { derivedId, type Entry } from './entry.ts';
import { JournalFiles, type Gap, type JournalPlaces } from './journal-files.ts';

export interface JournalQuery extends JournalPlaces {
  /** Asked once of each action, before its outcome is known. */
  isWanted: (entry: Entry) => boolean;
  /** The id of the one action whose body is kept. */
  withRecordOf?: string;
  most?: number;
}

const MOST_ACTIONS = 50_000;
const UNFINISHED = 'its run recorded no outcome, so the change may or may not have been made';

const text = string().optional();
const time = iso.datetime({ offset: true });
const id = string().regex(ACTION_ID);
const cluster = object({ context: text, server: string(), uid: text }).optional();
const intent = actionSchema
  .pick({ finding: true, rule: true, namespace: true, action: true, risk: true, target: true, detail: true })
  .extend({ identity: string() });
const outcome = actionSchema
  .pick({ outcome: true, reason: true, freed: true, remains: true, reading: true })
  .extend(intent.shape);
const stamp = object({
  id,
  at: time,
  by: string(),
  node: text,
  namespace: text,
  about: text,
  why: text,
  undoes: text,
  cluster,
});
const common = { version: literal(1), time, run: string() };

const lineSchema = discriminatedUnion('event', [
  object({ ...common, event: literal('before'), intent, stamp: stamp.optional(), record: unknown().optional() }),
  object({ ...common, event: literal(['after', 'measured']), outcome }),
  object({
    ...common,
    event: literal('relayed'),
    action: actionSchema.extend({ id, at: time, by: string() }),
    cluster,
  }),
]);
const laterEvent = object({ version: literal(1), event: string().regex(/^(?!(before|after|measured|relayed)$)/) });

type JournalLine = output<typeof lineSchema>;

/** The newest of those that are wanted, in no order. Never rejects. */
export async function readJournals(
  query: JournalQuery,
  signal: AbortSignal,
): Promise<{ entries: Entry[]; gaps: Gap[] }> {
  const { most = MOST_ACTIONS } = query;
  const files = new JournalFiles(query);
  const { gaps } = files;
  const entries = new Map<string, Entry>();
  let isCut = false;
  try {
    for (const [name, folders] of await files.list()) {
      if (isCut) break;
      signal.throwIfAborted();
      const run = new RunReader(query, most - entries.size);
      for (const folder of folders) gaps.push(...(await readFile(files, folder, name, run, signal)));
      for (const entry of run.entries()) {
        const key = `${entry.witness} ${entry.action.id}`;
        if (!entries.has(key)) entries.set(key, entry);
      }
      isCut = run.isCut;
    }
  } catch (error) {
    gaps.push({ code: 'error', detail: `not every journal was read: ${messageOf(error)}` });
  } finally {
    files.close();
  }
  const advice = '--since, -n, --rule and --node reach further';
  if (isCut) gaps.push({ detail: `only the latest ${formatCount(most)} actions are listed; ${advice}` });
  return { entries: [...entries.values()], gaps };
}

async function readFile(
  files: JournalFiles,
  folder: string,
  name: string,
  run: RunReader,
  signal: AbortSignal,
): Promise<Gap[]> {
  const path = join(folder, name);
  const gaps: Gap[] = [];
  let damaged = 0;
  for await (const lines of files.lines(folder, name, signal)) {
    for (const { text: written, isUnended } of lines) {
      const json = parseJson(written ?? '');
      const line = lineSchema.safeParse(json).data;
      if (line) run.add(line);
      // A change follows its `before` line only once that is whole, so no action is lost with a torn one.
      else if (isUnended && written !== undefined) gaps.push({ detail: `${path} ends in the middle of a line` });
      else if (!laterEvent.safeParse(json).success) damaged++;
    }
  }
  if (damaged === 0) return gaps;
  return [...gaps, { code: 'error', detail: `${counted(damaged, 'line')} of ${path} could not be understood` }];
}

/** One run's lines, in the order in which they were written. */
class RunReader {
  isCut = false;
  readonly #query: JournalQuery;
  readonly #room: number;
  #kept: Entry[] = [];
  /** The steps that may have more lines to come. One that is not wanted is null. */
  readonly #open = new Map<string, Entry | null>();

  constructor(query: JournalQuery, room: number) {
    this.#query = query;
    this.#room = room;
  }

  add(line: JournalLine): void {
    const endedAt = Date.parse(line.time);
    if (line.event === 'relayed') {
      this.#keep({ action: line.action, witness: 'node', endedAt, cluster: line.cluster });
      return;
    }
    const { identity, ...step } = line.event === 'before' ? line.intent : line.outcome;
    const key = `${line.run} ${step.finding} ${step.action} ${identity}`;
    // An outcome stands alone where its first line went to a folder that has since been emptied.
    if (line.event === 'before' || !this.#open.has(key)) this.#open.set(key, this.#keep(this.#begin(line, key)));
    const entry = this.#open.get(key);
    if (entry && line.event !== 'before') {
      const { outcome: result, reason, detail, freed, remains, reading } = line.outcome;
      Object.assign(entry.action, { outcome: result, reason, detail, freed, remains, reading });
      entry.endedAt = endedAt;
    }
    if (line.event === 'measured') this.#open.delete(key);
  }

  entries(): Entry[] {
    this.#trim();
    return this.#kept;
  }

  #begin(line: Exclude<JournalLine, { event: 'relayed' }>, key: string): Entry {
    const { stamp: stamped, record } = line.event === 'before' ? line : {};
    const { finding, rule, action, risk, target, detail, namespace } =
      line.event === 'before' ? line.intent : line.outcome;
    const { cluster: where, ...known } = stamped ?? { id: derivedId(key, line.time), at: line.time, by: 'unknown' };
    const ofBody = (record as { metadata?: { namespace?: unknown } } | null | undefined)?.metadata?.namespace;
    return {
      action: {
        ...{ finding, rule, action, risk, target, detail, outcome: 'failed', reason: UNFINISHED },
        namespace: namespace ?? (typeof ofBody === 'string' ? ofBody : undefined),
        ...known,
      },
      witness: 'journal',
      endedAt: Date.parse(line.time),
      cluster: where,
      isUnstamped: !stamped,
      hasRecord: record !== undefined,
      record: known.id === this.#query.withRecordOf ? record : undefined,
    };
  }

  #keep(entry: Entry): Entry | null {
    if (!this.#query.isWanted(entry)) return null;
    if (this.#kept.push(entry) > 2 * this.#room + 1000) this.#trim();
    return entry;
  }

  #trim(): void {
    if (this.#kept.length <= this.#room) return;
    this.#kept = this.#kept.slice(this.#kept.length - this.#room);
    this.isCut = true;
  }
}
