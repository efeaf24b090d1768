import type { ActionContext, Measurement, Prepare } from '../../actions/action.ts';
import { preconditionsOf, readAgain, refusalFor } from '../../actions/objects/api-object.ts';
import { pathOf } from '../../actions/objects/path.ts';
import { trimCronJob, type ApiCronJob } from '../../evidence/jobs/cronjobs.ts';
import type { SuspendCronJobStep } from './remedy.ts';
import { stateOnceSuspended, SUSPENDED_ANNOTATION, type SuspensionMark } from './suspension.ts';

export const prepareSuspendCronJob: Prepare<SuspendCronJobStep> = async (step, context) => {
  const body = await readAgain<ApiCronJob>(step.cronJob, context);
  if ('refused' in body) return body;
  const { suspended, deployedBy, template, concurrency } = trimCronJob(body);
  if (suspended) return { refused: 'it is already suspended' };
  if (deployedBy) return { refused: `${deployedBy} owns it, and would undo the change` };
  if (template !== step.template) return { refused: 'its template has changed, so its next run may start' };
  if (concurrency !== 'Allow') return { refused: `its concurrencyPolicy is now ${concurrency}` };

  const { stamp } = context;
  const state = stateOnceSuspended(body.metadata);
  const mark: SuspensionMark | undefined = stamp && { id: stamp.id, by: stamp.by, at: stamp.at, state };
  const annotations = mark && { [SUSPENDED_ANNOTATION]: JSON.stringify(mark) };
  return {
    record: body,
    async perform() {
      const patch = { metadata: { ...preconditionsOf(body), annotations }, spec: { suspend: true } };
      try {
        await context.api().send('PATCH', pathOf(step.cronJob), patch, { signal: context.signal });
      } catch (error) {
        return refusalFor(error);
      }
      return { measure: () => measure(step, context) };
    },
  };
};

async function measure({ cronJob }: SuspendCronJobStep, context: ActionContext): Promise<Measurement> {
  const body = await readAgain<ApiCronJob>(cronJob, context);
  const isActive = !('refused' in body) && body.spec.suspend !== true;
  return { freed: {}, unfinished: isActive ? 'something has resumed the CronJob' : undefined };
}
