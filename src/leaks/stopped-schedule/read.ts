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
  const [events, moved] = await Promise.all([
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
      (history) => ifMoved(history, context),
      { concurrency: 4 },
    ),
  ]);
  return { events, moved: moved.flat() };
}

/** A run may have ended, and been deleted, between the list of CronJobs and that of Jobs. */
async function ifMoved({ cronJob, stale }: History, { api, signal }: ReadContext): Promise<string[]> {
  const path = resourcePath('batch/v1', 'cronjobs', cronJob.namespace, cronJob.name);
  const body = await api().get<ApiCronJob>(path, { signal });
  const isStale = body && trimCronJob(body).active?.some(({ uid }) => uid === stale[0]?.uid);
  return isStale ? [] : [cronJob.uid];
}
