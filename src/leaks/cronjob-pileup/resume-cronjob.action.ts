import type { ActionContext, PlanReverse, Prepare, ReverseStep } from '../../actions/action.ts';
import { preconditionsOf, readAgain, refusalFor } from '../../actions/objects/api-object.ts';
import { pathOf } from '../../actions/objects/path.ts';
import { describeObject, refOf, type ObjectRef } from '../../core/object.ts';
import type { PastAction } from '../../core/report.ts';
import type { ApiCronJob } from '../../evidence/jobs/cronjobs.ts';
import { trimMetadata, type ApiMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { markOf, stateOf, stateOnceSuspended, SUSPENDED_ANNOTATION } from './suspension.ts';

export interface ResumeCronJobStep extends ReverseStep {
  action: 'resume-cronjob';
  cronJob: ObjectRef;
  /** As the suspension left it. */
  state?: string;
}

export const planResumeCronJob: PlanReverse<ResumeCronJobStep> = async ({ action, record }, context) => {
  const before = (record as Partial<ApiObject> | undefined)?.metadata;
  const metadata = before ?? (await findMarked(action, context));
  if (!metadata)
    return { refused: `the CronJob has gone, or its annotation ${SUSPENDED_ANNOTATION} does not name this action` };
  const meta = trimMetadata(metadata);
  const cronJob = refOf('batch/v1', 'CronJob', meta);
  return {
    action: 'resume-cronjob',
    risk: 'disruptive',
    target: describeObject(cronJob),
    identity: cronJob.uid,
    detail: 'it makes Jobs again, and may start the run that it last missed at once',
    keep: { object: cronJob, since: meta.createdAt },
    subject: cronJob,
    cronJob,
    state: before ? stateOnceSuspended(before) : markOf(metadata).state,
  };
};

/** A report object only says where to look. The CronJob itself must say that this action suspended it. */
async function findMarked(
  { id, target }: PastAction,
  { api, signal }: ActionContext,
): Promise<ApiMetadata | undefined> {
  const [, namespace, name] = /^CronJob ([a-z0-9-]+)\/([a-z0-9][a-z0-9.-]*)$/.exec(target) ?? [];
  const path = resourcePath('batch/v1', 'cronjobs', namespace, name);
  const found = name === undefined ? undefined : await api().get<ApiObject>(path, { signal });
  return found && markOf(found.metadata).id === id ? found.metadata : undefined;
}

export const prepareResumeCronJob: Prepare<ResumeCronJobStep> = async ({ cronJob, state }, context) => {
  const body = await readAgain<ApiCronJob>(cronJob, context);
  if ('refused' in body) return body;
  if (body.spec.suspend !== true) return { refused: 'it has already been resumed' };
  if (stateOf(body.metadata) !== state)
    return { refused: 'it has changed since it was suspended; to resume it as it is now, set spec.suspend to false' };

  const metadata = { ...preconditionsOf(body), annotations: { [SUSPENDED_ANNOTATION]: null } };
  return {
    record: body,
    perform: () =>
      context
        .api()
        .send('PATCH', pathOf(cronJob), { metadata, spec: { suspend: false } }, { signal: context.signal })
        .then(() => ({ measure }), refusalFor),
  };

  async function measure(): Promise<{ freed: object; unfinished?: string }> {
    const after = await readAgain<ApiCronJob>(cronJob, context);
    const isSuspended = !('refused' in after) && after.spec.suspend === true;
    return { freed: {}, unfinished: isSuspended ? 'something has suspended it again' : undefined };
  }
};
