import { codeOf, messageOf } from '../core/errors.ts';
import { namespacesIn } from '../core/namespaces.ts';
import type { Extent, OnProgress } from '../core/progress.ts';
import { listed } from '../core/prose.ts';
import type { SourceStatus } from '../core/report.ts';
import { acrossNamespaces } from '../platform/kube/across-namespaces.ts';
import { ApiError, ProxyError, type KubeApi } from '../platform/kube/api.ts';
import type { ObjectCounts } from './objects/counts.ts';
import type { Origin, Snapshot } from './snapshot.ts';
import { Absent, Unavailable, withDependencies, type ReadContext, type Source } from './source.ts';

export type ReadEnvironment = Omit<ReadContext, 'note'> & {
  /** Gets the names of the sources that are being read, and how far the reading has come. */
  onSources?: (underWay: string[], extent: Extent) => void;
};

/** For `onSources`. */
export function sourceProgress(text: string, progress: OnProgress): ReadEnvironment['onSources'] {
  return (underWay, extent) => progress(`${text}: ${listed(underWay)}`, extent);
}

/**
 * Reads the sources and those that they depend on, each once, and side by side where their order allows. A stand-in is
 * read in place of the source of its name.
 */
export async function readSnapshot(
  wanted: readonly Source[],
  environment: ReadEnvironment,
  origin: Origin,
  standIns?: readonly Source[],
): Promise<Snapshot> {
  const sources = withDependencies(wanted, standIns);
  const resources = sources.filter(({ role }) => role === 'resource');
  const parts: Snapshot['parts'] & { 'object-counts'?: ObjectCounts } = {};
  const readings = new Map<string, Promise<SourceStatus>>();
  const underWay = new Map<string, Extent>();
  let done = 0;

  /** Sources differ too much for their number to give the time left. That comes from a long list, or from the last
   * wait, once all are waiting. */
  function tell(): void {
    if (underWay.size === 0) return;
    const extents = [...underWay.values()];
    const list = extents.find((each) => each.done !== undefined);
    const totals = environment.namespace === undefined ? parts['object-counts']?.counts : undefined;
    const until = Math.max(...extents.map((each) => each.until ?? Infinity));
    environment.onSources?.(
      [...underWay.keys()],
      list
        ? { ...list, total: totals?.[list.unit ?? ''] }
        : { done, total: sources.length, unit: 'sources', isUneven: true, until: until < Infinity ? until : undefined },
    );
  }

  function statusOf(asked: Source): Promise<SourceStatus> {
    const reading = readings.get(asked.name) ?? readSource(sources.find(({ name }) => name === asked.name) ?? asked);
    readings.set(asked.name, reading);
    return reading;
  }

  async function readNeeds(source: Source): Promise<SourceStatus[]> {
    const needed = await Promise.all((source.needs ?? []).map(statusOf));
    const mayBegin = !environment.consistent && needed.every(({ status }) => status === 'ok');
    if (mayBegin) await source.begin?.(environment, parts);
    return needed;
  }

  async function readSource(source: Source): Promise<SourceStatus> {
    const { name, role, after = [] } = source;
    const earlier = role === 'owner' ? [...after, ...resources] : after;
    const [needed] = await Promise.all([readNeeds(source), Promise.all(earlier.map(statusOf))]);
    const failed = needed.filter(({ status }) => status === 'failed');
    const missing =
      failed.find(({ code }) => code === 'error') ?? failed[0] ?? needed.find(({ status }) => status === 'absent');
    if (missing) {
      done++;
      return { ...missing, name };
    }

    const notes = new Set<string>();
    let code: SourceStatus['code'];
    const note: ReadContext['note'] = (detail, cause) => {
      notes.add(detail);
      if (cause !== undefined && code !== 'error') code = failureCodeOf(cause);
    };
    // A dump has no list for a namespace that has none of a kind.
    const mayLack = (error: unknown): boolean => {
      if (error instanceof Unavailable) note(error.message, error);
      return error instanceof Unavailable;
    };
    const isSeveral = namespacesIn(environment.namespace).length > 1;
    const api = isSeveral ? (): KubeApi => acrossNamespaces(environment.api(), mayLack) : environment.api;
    const advance = (extent: Extent): void => {
      // A list that was given up may yet take an item.
      if (underWay.has(name)) underWay.set(name, extent);
      tell();
    };
    underWay.set(name, {});
    tell();
    try {
      const part = await source.read({ ...environment, api, note, advance, collectors: source.collectors }, parts);
      Object.assign(parts, { [name]: part });
      return { name, status: 'ok', detail: notes.size > 0 ? [...notes].join('; ') : undefined, code };
    } catch (error) {
      const { aborted, reason } = environment.signal as { aborted: boolean; reason: unknown };
      const detail = messageOf(aborted ? reason : error);
      return error instanceof Absent
        ? { name, status: 'absent', detail }
        : { name, status: 'failed', detail, code: failureCodeOf(error) };
    } finally {
      underWay.delete(name);
      done++;
      tell();
    }
  }

  const statuses = await Promise.all(sources.map(statusOf));
  return { takenAt: environment.now(), origin, sources: statuses, parts };
}

export function failureCodeOf(error: unknown): NonNullable<SourceStatus['code']> {
  if (error instanceof Unavailable || error instanceof Absent) return 'unavailable';
  // It is an optional package.
  if (codeOf(error) === 'NO_KOFFI') return 'unavailable';
  const status = error instanceof ApiError || error instanceof ProxyError ? error.status : undefined;
  if (status === 403) return 'forbidden';
  // Not every server, or proxy in front of one, serves every path.
  if (status !== undefined) return status === 404 ? 'unavailable' : 'error';
  // On a hung or stale mount, root too can be denied.
  if (['EACCES', 'EPERM'].includes(codeOf(error) ?? '') && process.geteuid?.() !== 0) return 'forbidden';
  return error instanceof Error && error.cause !== undefined ? failureCodeOf(error.cause) : 'error';
}
