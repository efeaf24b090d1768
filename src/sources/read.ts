import { messageOf } from '../model/errors.ts';
import type { Origin, Parts, Snapshot, SourceName, SourceStatus } from '../model/snapshot.ts';
import { Absent, type ReadContext, type Source } from './source.ts';

export type ReadEnvironment = Omit<ReadContext, 'note'>;

/** Reads the named sources and those that they depend on, each once, and side by side where their order allows. */
export async function readSnapshot(
  sources: readonly Source[],
  names: readonly SourceName[],
  environment: ReadEnvironment,
  origin: Origin,
): Promise<Snapshot> {
  const parts: Partial<Parts> = {};
  const readings = new Map<SourceName, Promise<SourceStatus>>();

  function statusOf(name: SourceName): Promise<SourceStatus> {
    const source = sources.find((candidate) => candidate.name === name);
    if (!source) throw new Error(`there is no source named ${name}`);
    const reading = readings.get(name) ?? readSource(source);
    readings.set(name, reading);
    return reading;
  }

  async function readSource(source: Source): Promise<SourceStatus> {
    const { name, needs = [], after = [] } = source;
    const [needed] = await Promise.all([Promise.all(needs.map(statusOf)), Promise.all(after.map(statusOf))]);
    const missing =
      needed.find(({ status }) => status === 'failed') ?? needed.find(({ status }) => status === 'absent');
    if (missing) return { ...missing, name };

    const notes = new Set<string>();
    try {
      const part = await source.read({ ...environment, note: (detail) => void notes.add(detail) }, parts as Parts);
      Object.assign(parts, { [name]: part });
      return { name, status: 'ok', detail: notes.size > 0 ? [...notes].join('; ') : undefined };
    } catch (error) {
      const { aborted, reason } = environment.signal as { aborted: boolean; reason: unknown };
      return {
        name,
        status: error instanceof Absent ? 'absent' : 'failed',
        detail: messageOf(aborted ? reason : error),
      };
    }
  }

  await Promise.all(names.map(statusOf));
  const statuses = await Promise.all(sources.flatMap(({ name }) => readings.get(name) ?? []));
  return { takenAt: environment.now(), origin, sources: statuses, parts };
}
