import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import { readEventsAbout } from '../../evidence/cluster/events.ts';
import { trimCronJob, type ApiCronJob } from '../../evidence/jobs/cronjobs.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { historiesOf, waitsForRun, type History, type LateSchedules } from './history.ts';

/** The controller makes a run within a moment of its tick. */
const PROMPT_MS = 5000;

export async function readLateSchedules(
  context: ReadContext,
  parts: Given<'cronjobs' | 'jobs'>,
): Promise<LateSchedules> {
  const now = context.now();
  const late = historiesOf(parts).filter((history) => history.dueAt <= now - PROMPT_MS && !waitsForRun(history));
  const [events, unsure] = await Promise.all([
    readEventsAbout(
      context,
      late.map(({ cronJob }) => cronJob),
      'involvedObject.kind=CronJob',
    ).catch((error: unknown) => {
      context.signal.throwIfAborted();
      context.note(`Events were not checked: ${messageOf(error)}`, error);
      return undefined;
    }),
    pMap(
      late.filter(({ stale }) => stale.length > 0),
      (history) => ifUnsure(history, context),
      { concurrency: 4 },
    ),
  ]);
  return { events, unsure: unsure.flat() };
}

/**
 * A run may have ended, and been deleted, between the list of CronJobs and that of Jobs. And a dump that lacks a Job does not
 * show that it has gone: asked for it by name, a dump fails.
 */
async function ifUnsure({ cronJob, stale: [entry] }: History, { api, signal, note }: ReadContext): Promise<string[]> {
  const get = <Body>(plural: string, name = ''): Promise<Body | undefined> =>
    api().get<Body>(resourcePath('batch/v1', plural, cronJob.namespace, name), { signal });
  try {
    const [body] = await Promise.all([get<ApiCronJob>('cronjobs', cronJob.name), get('jobs', entry?.name)]);
    return body && trimCronJob(body).active?.some(({ uid }) => uid === entry?.uid) ? [] : [cronJob.uid];
  } catch (error) {
    signal.throwIfAborted();
    note(`CronJobs that list a Job which was not seen were not checked: ${messageOf(error)}`, error);
    return [cronJob.uid];
  }
}
